#include "jxl_work.h"
#include "settings.h"

#define SIDE 300 /* four of libjxl's groups */
#define EFFORT 4

/* libjxl orders its copies with atomics that ThreadSanitizer cannot see, so it reports libjxl's own threads too. */
const char *__tsan_default_suppressions(void) { /* NOLINT(bugprone-reserved-identifier) */
    return "called_from_lib:libjxl.so";
}

static bytes original, file, decoded;

static void check_round_trip(bobbin_pool *pool) {
    runner ours = {bobbin_jxl_runner, pool};
    check_same_and_free(picture_encode(ours, original, SIDE, EFFORT), file);
    check_same_and_free(picture_decode(ours, file), decoded);
}

TEST(same_bytes_as_its_own_threads) {
    runner own = {JxlThreadParallelRunner, JxlThreadParallelRunnerCreate(NULL, 3)};
    original = picture_make(SIDE);
    file = picture_encode(own, original, SIDE, EFFORT);
    decoded = picture_decode(own, file);
    JxlThreadParallelRunnerDestroy(own.opaque);
    in_each_setting(check_round_trip);
}

typedef struct {
    pthread_t caller;
    JxlParallelRetCode init_code;
    size_t threads;
    unsigned char visits[100];
} contract;

static JxlParallelRetCode note_init(void *arg, size_t threads) {
    contract *self = arg;
    CHECK(pthread_equal(pthread_self(), self->caller));
    CHECK(self->threads == 0 && threads > 0);
    self->threads = threads;
    return self->init_code;
}

static void note_value(void *arg, uint32_t value, size_t thread) {
    contract *self = arg;
    CHECK_THAT(thread, <, self->threads);
    self->visits[UINT32_MAX - 1 - value]++;
    sleep_us(10);
}

static void check_contract(bobbin_pool *pool) {
    for (uint32_t count = 0; count < 100; count = 3 * count + 1) {
        for (JxlParallelRetCode code = 0; code <= FAILURE; code += FAILURE) {
            contract run = {.caller = pthread_self(), .init_code = code};
            CHECK_EQ(bobbin_jxl_runner(pool, &run, note_init, note_value, UINT32_MAX - count, UINT32_MAX), code);
            CHECK(run.threads != 0);
            for (uint32_t i = 0; i < 100; i++) CHECK_EQ(run.visits[i], i < count && !code);
        }
    }
}

TEST(keeps_the_runner_contract) {
    in_each_setting(check_contract);
}
