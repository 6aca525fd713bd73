/* Assertions and a list of cases. CTest runs each case as a process of its own, with a time limit. */
#ifndef BOBBIN_TESTS_CHECK_H
#define BOBBIN_TESTS_CHECK_H

#ifdef __cplusplus
extern "C" {
#endif

void check_register(const char *name, void (*run)(void));
__attribute__((noreturn)) void check_fail(const char *file, int line, const char *text, long long left,
                                          long long right);

/* Defines a case. CMake finds cases by this macro at the start of a line. */
#define TEST(name)                                                                                                     \
    static void test_##name(void);                                                                                     \
    __attribute__((constructor)) static void register_##name(void) {                                                   \
        check_register(#name, test_##name);                                                                            \
    }                                                                                                                  \
    static void test_##name(void)

/* Any thread may check. A failure prints both sides and ends the process. */
#define CHECK_THAT(left, relation, right)                                                                              \
    do {                                                                                                               \
        long long check_left = (long long)(left);                                                                      \
        long long check_right = (long long)(right);                                                                    \
        if (!(check_left relation check_right))                                                                        \
            check_fail(__FILE__, __LINE__, #left " " #relation " " #right, check_left, check_right);                   \
    } while (0)
#define CHECK_EQ(left, right) CHECK_THAT(left, ==, right)
#define CHECK_OK(code) CHECK_THAT(code, ==, 0)
#define CHECK(condition) CHECK_THAT(!!(condition), ==, 1)

#ifdef __cplusplus
}
#endif
#endif
