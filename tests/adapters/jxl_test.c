#include "jxl_work.h"
#include "settings.h"

#define SIDE 300 /* four of libjxl's groups */
#define EFFORT 4

/* The decoder hands the borders between groups from thread to thread through atomics of its own, which ThreadSanitizer
 * cannot see in a packaged libjxl. So that build shares out only the encoding. */
#ifdef __SANITIZE_THREAD__
#define SHARES_DECODING 0
#elif defined(__has_feature)
#define SHARES_DECODING (!__has_feature(thread_sanitizer))
#else
#define SHARES_DECODING 1
#endif

static bytes original, file, decoded;

static void check_round_trip(bobbin_pool *pool) {
    runner ours = {bobbin_jxl_runner, pool};
    check_same_and_free(picture_encode(ours, original, SIDE, EFFORT), file);
    if (SHARES_DECODING) check_same_and_free(picture_decode(ours, file), decoded);
}

TEST(same_bytes_as_one_thread) {
    runner serial = {NULL, NULL};
    original = picture_make(SIDE);
    file = picture_encode(serial, original, SIDE, EFFORT);
    decoded = picture_decode(serial, file);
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
