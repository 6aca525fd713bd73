/* What the system sees of a pool's memory. */
#include "host.h"

enum { SLACK_KIB = 4096 };

TEST(a_flood_from_outside_takes_flat_memory_under_each_policy) {
    long before_kib = process_status("VmHWM:");
    for (int policy = BOBBIN_BLOCK; policy <= BOBBIN_DROP_OLDEST; policy++) {
        bobbin_pool *pool =
            POOL(.cpus = 2, .capacity = 100, .overflow = (bobbin_overflow)policy, .on_error = ignore_error);
        for (int i = 0; i < 500000; i++) {
            int code = bobbin_post(pool, return_task, NULL);
            CHECK(code == 0 || code == BOBBIN_FULL);
        }
        bobbin_pool_destroy(pool);
        CHECK_THAT(process_status("VmHWM:") - before_kib, <, SLACK_KIB);
    }
}

TEST(dropping_takes_flat_memory_while_no_worker_moves) {
    bobbin_pool *pool =
        POOL(.max_threads = 1, .capacity = 100, .overflow = BOBBIN_DROP_OLDEST, .on_error = ignore_error);
    plug busy = PLUG;
    plug_in(pool, &busy);
    long before_kib = process_status("VmRSS:");
    POST_MANY(pool, 500000, return_task, NULL, 0);
    POST_MANY(pool, 200000, return_task, NULL, .lane = BOBBIN_LANE_BATCH);
    CHECK_THAT(process_status("VmRSS:") - before_kib, <, SLACK_KIB);
    plug_pull(&busy);
    bobbin_pool_destroy(pool);
}

static int burst(void *pool) {
    POST_MANY(pool, 700000, return_task, NULL, 0);
    POST_MANY(pool, 200000, return_task, NULL, .lane = BOBBIN_LANE_BATCH);
    return 0;
}

TEST(a_bursts_memory_goes_back_after_the_keep_alive) {
    for (unsigned kept = 0; kept <= 1; kept++) {
        bobbin_pool *pool = POOL(.min_threads = kept, .max_threads = 1, .keep_alive_ns = BOBBIN_MS(10));
        long before_kib = process_status("VmRSS:");
        plug busy = PLUG;
        plug_in(pool, &busy);
        burst(pool);
        post(pool, burst, pool);
        CHECK_THAT(process_status("VmRSS:") - before_kib, >, 2 * SLACK_KIB);
        plug_pull(&busy);
        settle(pool);
        EVENTUALLY(process_status("VmRSS:") - before_kib < SLACK_KIB);
        bobbin_pool_destroy(pool);
    }
}

static void *submit_twice(void *pool) {
    post(pool, return_task, NULL);
    CHECK_OK(run_on(pool, return_task, NULL));
    return NULL;
}

TEST(submitting_threads_in_turn_take_flat_memory) {
    bobbin_pool *pool = POOL(.cpus = 2);
    long before_kib = process_status("VmRSS:");
    for (int i = 0; i < 10000 / 8; i++) on_threads(8, submit_twice, pool);
    CHECK_THAT(process_status("VmRSS:") - before_kib, <, SLACK_KIB);
    bobbin_pool_destroy(pool);
}

TEST(pools_in_turn_take_flat_memory) {
    long before_kib = process_status("VmRSS:");
    for (int i = 0; i < 1000; i++) {
        bobbin_pool *pool = POOL(.cpus = 1);
        submit_twice(pool);
        bobbin_pool_destroy(pool);
    }
    CHECK_THAT(process_status("VmRSS:") - before_kib, <, SLACK_KIB);
}
