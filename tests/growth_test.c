/* How many threads a pool has: growth, its limits, shrinking and resizing. */
#include "pool_support.h"

enum { DEFAULT_GROWTH_LIMIT = 512, SMALL_STACK = 256 * 1024 };

/* ---- Growth ---- */

TEST(min_threads_start_at_once_and_stay) {
    gauge workers = {0};
    bobbin_pool *pool = POOL(.cpus = 1, .min_threads = 3, .keep_alive_ns = BOBBIN_MS(1), WATCHED_BY(&workers));
    EVENTUALLY(workers.inside == 3);
    linger();
    CHECK_EQ(workers.entries, 3);
    meet_on(pool, 8, BOBBIN_LANE_IO);
    EVENTUALLY(workers.inside == 3);
    linger();
    CHECK_EQ(stats_of(pool).threads, 3);
    bobbin_pool_destroy(pool);
}

TEST(light_work_does_not_start_a_thread_for_every_core) {
    bobbin_pool *pool = POOL(.cpus = 64);
    for (int i = 0; i < 100; i++) {
        post(pool, return_task, NULL);
        settle(pool);
    }
    CHECK_THAT(stats_of(pool).peak_threads, <, 16);
    bobbin_pool_destroy(pool);
}

TEST(a_cpu_bound_backlog_adds_no_threads) {
    bobbin_pool *pool = POOL(.cpus = 2);
    POST_MANY(pool, 40, burn_task, AS_ARG(5000), 0);
    settle(pool);
    /* One more may serve short work, and one may stand in for a worker that slept in a page fault. */
    CHECK_THAT(stats_of(pool).peak_threads, <=, 4);
    bobbin_pool_destroy(pool);
}

static int hold_mutex(void *mutex) {
    CHECK_OK(pthread_mutex_lock(mutex));
    burn_us(100);
    return pthread_mutex_unlock(mutex);
}

TEST(a_mutex_convoy_adds_few_threads) {
    bobbin_pool *pool = POOL(.cpus = 2);
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    POST_MANY(pool, 3000, hold_mutex, &mutex, 0);
    settle(pool);
    /* On a loaded machine the holder can be held up for so long that the pool rightly tries one step more. */
    CHECK_THAT(stats_of(pool).peak_threads, <, 128);
    bobbin_pool_destroy(pool);
}

TEST(growth_goes_on_beside_a_long_task_after_one_blocked_task_ends) {
    bobbin_pool *pool = POOL(.cpus = 1);
    atomic_int stop = 0;
    plug blocked[12];
    POST(pool, spin_task, &stop, .lane = BOBBIN_LANE_BATCH);
    EVENTUALLY(stats_of(pool).queued == 0);
    for (int i = 0; i < LENGTH(blocked); i++) {
        blocked[i] = (plug)PLUG;
        post(pool, plug_task, &blocked[i]);
    }
    latch_wait(&blocked[4].started); /* the first that the ceiling holds back */
    linger();
    plug_pull(&blocked[0]);
    for (int i = 0; i < LENGTH(blocked); i++) latch_wait(&blocked[i].started);
    for (int i = 1; i < LENGTH(blocked); i++) plug_pull(&blocked[i]);
    stop = 1;
    bobbin_pool_destroy(pool);
}

static int plug_second_thread(void *slow, unsigned index) {
    return index == 1 ? plug_task(slow) : 0;
}

TEST(work_does_not_wait_for_a_slow_start_hook_while_a_worker_sleeps) {
    for (int lane = BOBBIN_LANE_AUTO; lane <= BOBBIN_LANE_IO; lane++) {
        plug slow = PLUG;
        plug busy = PLUG;
        bobbin_pool *pool = POOL(.cpus = 2, .on_thread_start = plug_second_thread, .user = &slow);
        plug_in(pool, &busy);
        latch done = LATCH(1);
        POST(pool, count_down_task, &done, .lane = (bobbin_lane)lane);
        latch_wait(&slow.started);
        plug_pull(&busy);
        latch_wait(&done);
        linger();
        CHECK_OK(wait_and_release(SUBMIT(pool, return_task, NULL, .lane = (bobbin_lane)lane)));
        plug_pull(&slow);
        bobbin_pool_destroy(pool);
    }
}

/* ---- Limits ---- */

static int sleep_announced(void *us) {
    bobbin_blocking_begin();
    return sleep_task(us);
}

TEST(max_threads_holds_under_every_kind_of_demand) {
    for (unsigned limit = 1; limit <= 9; limit *= 3) {
        gauge workers = {0};
        bobbin_pool *pool = POOL(.cpus = 2, .max_threads = limit, .keep_alive_ns = 1, WATCHED_BY(&workers));
        for (int round = 0; round < 10; round++) {
            POST_MANY(pool, 3, sleep_task, AS_ARG(1500), 0);
            POST_MANY(pool, 10, sleep_announced, AS_ARG(100), 0);
            POST_MANY(pool, 10, sleep_task, AS_ARG(100), .lane = BOBBIN_LANE_IO);
            POST_MANY(pool, 2, burn_task, AS_ARG(1500), .lane = BOBBIN_LANE_BATCH);
            POST_MANY(pool, 2, return_task, NULL, .lane = BOBBIN_LANE_IMMEDIATE);
            settle(pool);
        }
        CHECK_THAT(stats_of(pool).peak_threads, <=, limit);
        bobbin_pool_destroy(pool);
        CHECK_THAT(workers.peak, <=, limit);
    }
}

static void resolve_and_settle(bobbin_pool *pool, bobbin_task *promise) {
    CHECK_OK(bobbin_resolve(promise, 0));
    settle(pool);
    bobbin_release(promise);
}

TEST(a_stall_at_max_threads_is_reported_once_and_no_wait_fails) {
    error_log log = {0};
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 8, LOGGING_TO(&log));
    bobbin_task *promise = new_promise(pool);
    POST_MANY(pool, 100, await_handle_task, promise, 0);
    EVENTUALLY(log.count);
    linger();
    CHECK_EQ(stats_of(pool).blocked, 8);
    resolve_and_settle(pool, promise);
    CHECK_EQ(stats_of(pool).completed, 100);
    CHECK_EQ(stats_of(pool).peak_threads, 8);
    bobbin_pool_destroy(pool);
    CHECK_ERRORS(log, 1, BOBBIN_STALLED);
}

static int await_latch_announced(void *gate) {
    bobbin_blocking_begin();
    return await_latch_task(gate);
}

TEST(default_growth_for_blocked_tasks_stops_at_its_limit) {
    static const struct { unsigned cpus, limit; } cases[] = {{2, DEFAULT_GROWTH_LIMIT}, {140, 4 * 140}};
    for (int i = 0; i < LENGTH(cases); i++) {
        bobbin_pool *pool = POOL(.cpus = cases[i].cpus, .stack_size = SMALL_STACK);
        latch gate = LATCH(1);
        POST_MANY(pool, 600, await_latch_announced, &gate, 0);
        EVENTUALLY(stats_of(pool).blocked >= cases[i].limit);
        linger();
        latch_count_down(&gate);
        settle(pool);
        CHECK_EQ(stats_of(pool).peak_threads, cases[i].limit);
        bobbin_pool_destroy(pool);
    }
}

TEST(default_growth_goes_on_while_every_worker_is_in_a_wait) {
    error_log log = {0};
    bobbin_pool *pool = POOL(.cpus = 2, .stack_size = SMALL_STACK, LOGGING_TO(&log));
    bobbin_task *promise = new_promise(pool);
    POST_MANY(pool, 600, await_handle_task, promise, 0);
    EVENTUALLY(stats_of(pool).blocked == 600);
    resolve_and_settle(pool, promise);
    bobbin_pool_destroy(pool);
    CHECK_EQ(log.count, 0);
}

/* ---- Shrinking ---- */

TEST(io_tasks_meet_and_then_the_pool_shrinks) {
    bobbin_pool *pool = POOL(.cpus = 2, .keep_alive_ns = BOBBIN_MS(5));
    for (int round = 0; round < 3; round++) {
        meet_on(pool, 8, BOBBIN_LANE_IO);
        EVENTUALLY(stats_of(pool).threads == 0);
    }
    CHECK_THAT(stats_of(pool).peak_threads, >=, 8);
    bobbin_pool_destroy(pool);
}

TEST(a_trickle_of_work_does_not_keep_a_bursts_threads) {
    bobbin_pool *pool = POOL(.cpus = 2, .keep_alive_ns = BOBBIN_MS(20));
    meet_on(pool, 32, BOBBIN_LANE_IO);
    EVENTUALLY(run_on(pool, return_task, NULL) == 0 && stats_of(pool).threads <= 4);
    bobbin_pool_destroy(pool);
}

TEST(a_pulsing_load_reuses_its_threads) {
    static const uint64_t keep_alives[] = {0, BOBBIN_FOREVER - 1, BOBBIN_FOREVER};
    for (int i = 0; i < LENGTH(keep_alives); i++) {
        gauge workers = {0};
        bobbin_pool *pool = POOL(.cpus = 2, .keep_alive_ns = keep_alives[i], WATCHED_BY(&workers));
        for (int pulse = 0; pulse < 20; pulse++) {
            meet_on(pool, 8, BOBBIN_LANE_IO);
            sleep_us(1000);
        }
        CHECK_THAT(workers.entries, <=, 20);
        int entries = workers.entries;
        CHECK_THAT(workers.inside, >=, entries - 1);
        bobbin_pool_destroy(pool);
    }
}

TEST(a_post_that_meets_a_retiring_worker_still_runs) {
    uint64_t seed = 3;
    for (unsigned limit = 1; limit <= 2; limit++) {
        bobbin_pool *pool = POOL(.max_threads = limit, .keep_alive_ns = BOBBIN_MS(0.02));
        for (int round = 0; round < 500; round++) {
            CHECK_OK(run_on(pool, return_task, NULL));
            burn_us((long)(random_next(&seed) % 300));
        }
        bobbin_pool_destroy(pool);
    }
}

/* ---- Resizing ---- */

TEST(resize_checks_its_arguments_and_zero_means_the_default) {
    bobbin_pool *pool = POOL(0);
    unsigned default_cpus = stats_of(pool).cpus;
    CHECK_OK(bobbin_pool_resize(pool, 100, 0, 70));
    CHECK_EQ(bobbin_pool_resize(pool, 1, 3, 2), BOBBIN_INVALID);
    CHECK_EQ(bobbin_pool_resize(pool, BOBBIN_THREAD_LIMIT + 1, 0, 0), BOBBIN_INVALID);
    CHECK_EQ(bobbin_pool_resize(pool, 1, BOBBIN_THREAD_LIMIT + 1, 0), BOBBIN_INVALID);
    CHECK_EQ(bobbin_pool_resize(pool, 1, 0, BOBBIN_THREAD_LIMIT + 1), BOBBIN_INVALID);
    CHECK_EQ(stats_of(pool).cpus, 70);
    CHECK_OK(bobbin_pool_resize(pool, 0, 0, 0));
    CHECK_EQ(stats_of(pool).cpus, default_cpus);
    bobbin_pool_destroy(pool);
}

TEST(raising_max_threads_starts_waiting_work) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    latch barrier = LATCH(4);
    POST_MANY(pool, 4, meet_task, &barrier, 0);
    linger();
    CHECK_OK(bobbin_pool_resize(pool, 1, 0, 4));
    bobbin_pool_destroy(pool);
}

TEST(raising_cpus_starts_waiting_work) {
    bobbin_pool *pool = POOL(.cpus = 1);
    atomic_int stop = 0;
    POST_MANY(pool, 2, spin_task, &stop, .lane = BOBBIN_LANE_BATCH);
    POST(pool, count_task, &stop, .lane = BOBBIN_LANE_BATCH);
    EVENTUALLY(stats_of(pool).running);
    CHECK_OK(bobbin_pool_resize(pool, 3, 0, 0));
    bobbin_pool_destroy(pool);
}

TEST(lowering_max_threads_ends_idle_workers_now_and_busy_ones_later) {
    bobbin_pool *pool = POOL(.cpus = 8, .min_threads = 8, .keep_alive_ns = BOBBIN_FOREVER);
    plug busy[3] = {PLUG, PLUG, PLUG};
    for (int i = 0; i < LENGTH(busy); i++) plug_in(pool, &busy[i]);
    CHECK_OK(bobbin_pool_resize(pool, 1, 0, 1));
    EVENTUALLY(stats_of(pool).threads == 3);
    for (int i = 0; i < LENGTH(busy); i++) plug_pull(&busy[i]);
    EVENTUALLY(stats_of(pool).threads <= 1);
    CHECK_OK(run_on(pool, return_task, NULL));
    bobbin_pool_destroy(pool);
}

TEST(threads_that_were_ordered_before_a_resize_obey_its_limit) {
    bobbin_pool *pool = POOL(.cpus = 1);
    CHECK_OK(bobbin_pool_resize(pool, 1, 200, 200));
    CHECK_OK(bobbin_pool_resize(pool, 1, 0, 2));
    unsigned peak = stats_of(pool).peak_threads;
    settle(pool);
    CHECK_THAT(stats_of(pool).peak_threads, <=, peak > 2 ? peak : 2);
    CHECK_OK(run_on(pool, idle_task, NULL));
    bobbin_pool_destroy(pool);
}

TEST(workers_that_never_run_dry_obey_a_lower_limit) {
    bobbin_pool *pool = POOL(.cpus = 4);
    reposter forever = {0};
    POST_MANY(pool, 16, repost_task, &forever, 0);
    EVENTUALLY(stats_of(pool).running >= 4);
    CHECK_OK(bobbin_pool_resize(pool, 2, 0, 0));
    EVENTUALLY(stats_of(pool).running <= 2);
    CHECK_OK(bobbin_pool_resize(pool, 0, 0, 1));
    EVENTUALLY(stats_of(pool).threads == 1);
    forever.stop = 1;
    settle(pool);
    CHECK_EQ(balanced_stats(pool).completed, forever.runs);
    bobbin_pool_destroy(pool);
}

static int fan_out(void *runs) {
    int number = 12;
    POST_MANY(NULL, 20, count_task, runs, 0);
    CHECK_OK(fib_by_join(&number));
    CHECK_EQ(number, 144);
    return run_on(NULL, count_task, runs);
}

TEST(resizing_under_load_loses_nothing) {
    uint64_t seed = 4;
    atomic_int runs = 0;
    bobbin_pool *pool = POOL(.keep_alive_ns = BOBBIN_MS(1), .on_error = ignore_error);
    for (int round = 0; round < 400; round++) {
        POST_MANY(pool, 10, fan_out, &runs, .lane = (bobbin_lane)(round % 4));
        unsigned limit = (unsigned)(random_next(&seed) % 9);
        CHECK_OK(bobbin_pool_resize(pool, (unsigned)(random_next(&seed) % 9), limit / 2, limit));
        if (round % 4 == 0) sleep_us(200);
    }
    bobbin_pool_destroy(pool);
    CHECK_EQ(runs, 400 * 10 * 21);
}
