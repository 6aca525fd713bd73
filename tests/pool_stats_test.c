/* A pool's counts are exact when it is quiet. */
#include "pool_support.h"

#include <string.h>

TEST(a_new_pool_has_counted_nothing) {
    bobbin_pool *pool = POOL(.cpus = 3);
    bobbin_stats stats;
    memset(&stats, 0xff, sizeof stats);
    CHECK_OK(bobbin_pool_stats(pool, &stats));
    CHECK_EQ(stats.cpus, 3);
    CHECK_EQ(stats.threads | stats.running | stats.blocked | stats.peak_threads, 0);
    CHECK_EQ(stats.queued | stats.submitted | stats.completed | stats.failed | stats.cancelled, 0);
    CHECK_EQ(stats.rejected | stats.dropped | stats.steals | stats.busy_ns | stats.wait_p99_ns, 0);
    for (int i = 0; i < LENGTH(stats.reserved); i++) CHECK_EQ(stats.reserved[i], 0);
    bobbin_pool_destroy(pool);
}

TEST(each_ending_is_counted_under_its_own_name) {
    bobbin_pool *pool = POOL(.max_threads = 1, .capacity = 10, .overflow = BOBBIN_REJECT, .on_error = ignore_error);
    plug busy = PLUG;
    plug_in(pool, &busy);
    POST_MANY(pool, 5, return_task, NULL, 0);
    POST_MANY(pool, 3, return_task, AS_ARG(9), 0);
    POST_MANY(pool, 2, return_task, AS_ARG(BOBBIN_CANCELLED), 0);
    for (int i = 0; i < 6; i++) CHECK_EQ(bobbin_post(pool, return_task, NULL), BOBBIN_FULL);
    CHECK_EQ(bobbin_post(pool, NULL, NULL), BOBBIN_INVALID);
    POST_MANY(pool, 4, return_task, NULL, .overflow = BOBBIN_DROP_OLDEST);
    POST(pool, return_task, NULL, .overflow = BOBBIN_CALLER_RUNS);
    CHECK_EQ(stats_of(pool).queued, 10);
    plug_pull(&busy);
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
    CHECK_EQ(bobbin_post(pool, return_task, NULL), BOBBIN_CLOSED);

    bobbin_stats stats = balanced_stats(pool);
    CHECK_EQ(stats.submitted, 16);
    CHECK_EQ(stats.completed, 7);
    CHECK_EQ(stats.failed, 3);
    CHECK_EQ(stats.cancelled, 2);
    CHECK_EQ(stats.dropped, 4);
    CHECK_EQ(stats.rejected, 7);
    CHECK_EQ(stats.peak_threads, 1);
    bobbin_pool_destroy(pool);
}

TEST(tasks_that_are_not_ready_count_as_queued) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *promise = new_promise(pool);
    bobbin_task *delayed = SUBMIT(pool, return_task, NULL, .delay_ns = HOUR_NS);
    POST(pool, return_task, NULL, .after = &promise, .after_count = 1);
    CHECK_EQ(balanced_stats(pool).queued, 2);
    CHECK(bobbin_cancel(delayed));
    CHECK_EQ(wait_and_release(delayed), BOBBIN_CANCELLED);
    CHECK_OK(bobbin_resolve(promise, 0));
    settle(pool);
    bobbin_stats stats = balanced_stats(pool);
    CHECK_EQ(stats.submitted, 2);
    CHECK_EQ(stats.cancelled, 1);
    CHECK_EQ(stats.completed, 1);
    bobbin_release(promise);
    bobbin_pool_destroy(pool);
}

static int fail_on_third_run(void *runs) {
    return ++*(int *)runs == 3;
}

TEST(arms_are_not_tasks_and_a_periodic_task_counts_once) {
    bobbin_pool *pool = POOL(.cpus = 2);
    int runs = 0;
    CHECK_OK(join_stolen(pool, return_task, NULL));
    CHECK_EQ(wait_and_release(SUBMIT(pool, fail_on_third_run, &runs, .period_ns = BOBBIN_MS(1))), 1);
    settle(pool);
    CHECK_EQ(balanced_stats(pool).submitted, 1);
    CHECK_EQ(stats_of(pool).failed, 1);
    bobbin_pool_destroy(pool);
}

static int post_one_more(void *unused) {
    return bobbin_post(NULL, return_task, unused);
}

static void *post_and_read_stats(void *pool) {
    for (int i = 0; i < 50; i++) {
        POST_MANY(pool, 100, post_one_more, NULL, 0);
        /* A count read on the move may be stale, but must not have wrapped below zero. */
        CHECK(stats_of(pool).queued <= 40000);
    }
    return NULL;
}

TEST(counts_outlive_the_threads_that_made_them) {
    bobbin_pool *pool = POOL(.cpus = 4, .keep_alive_ns = BOBBIN_MS(1));
    on_threads(4, post_and_read_stats, pool);
    settle(pool);
    CHECK_EQ(balanced_stats(pool).completed, 40000);
    EVENTUALLY(stats_of(pool).threads == 0);
    CHECK_EQ(balanced_stats(pool).completed, 40000);
    CHECK_EQ(stats_of(pool).queued, 0);
    bobbin_pool_destroy(pool);
}

TEST(running_and_blocked_workers_are_told_apart) {
    bobbin_pool *pool = POOL(.cpus = 2);
    bobbin_task *promise = new_promise(pool);
    atomic_int stop = 0;
    latch gate = LATCH(1);
    post(pool, spin_task, &stop);
    post(pool, await_handle_task, promise);
    POST(pool, await_latch_task, &gate, .lane = BOBBIN_LANE_IO);
    EVENTUALLY(stats_of(pool).running == 1 && stats_of(pool).blocked == 2);
    CHECK_THAT(stats_of(pool).threads, >=, 3);
    stop = 1;
    latch_count_down(&gate);
    CHECK_OK(bobbin_resolve(promise, 0));
    settle(pool);
    EVENTUALLY(stats_of(pool).running == 0 && stats_of(pool).blocked == 0);
    bobbin_release(promise);
    bobbin_pool_destroy(pool);
}

static int post_and_await_a_thief(void *done) {
    post(NULL, count_down_task, done);
    return await_latch_task(done);
}

TEST(steals_and_busy_time_are_counted) {
    uint64_t start = now_ns();
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    latch done = LATCH(1);
    CHECK_OK(run_on(pool, post_and_await_a_thief, &done));
    CHECK_OK(run_on(pool, burn_task, AS_ARG(5000)));
    EVENTUALLY(stats_of(pool).busy_ns >= BOBBIN_MS(5));
    bobbin_stats stats = stats_of(pool);
    CHECK_THAT(stats.steals, >=, 1);
    CHECK_THAT(stats.busy_ns, <=, 2 * (now_ns() - start));
    bobbin_pool_destroy(pool);
}
