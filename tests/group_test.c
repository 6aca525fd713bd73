/* Groups: waiting, failing, cancelling, helping and lifetimes. */
#include "pool_support.h"

static void add(bobbin_group *group, bobbin_fn *fn, void *arg) {
    CHECK_OK(bobbin_group_post(group, fn, arg));
}

static void destroy_both(bobbin_group *group, bobbin_pool *pool) {
    bobbin_group_destroy(group);
    bobbin_pool_destroy(pool);
}

static int await_group_task(void *group) {
    return bobbin_group_wait(group);
}

TEST(bad_arguments_are_refused) {
    bobbin_pool *pool = POOL(0);
    bobbin_group *group = (bobbin_group *)&group;
    CHECK_EQ(bobbin_group_create(pool, 2, &group), BOBBIN_INVALID);
    CHECK(group == NULL);
    CHECK_EQ(bobbin_group_create(pool, 0, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_group_post(NULL, return_task, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_group_wait(NULL), BOBBIN_INVALID);
    CHECK(!bobbin_group_ready(NULL, 0));
    bobbin_group_cancel(NULL);
    bobbin_group_destroy(NULL);

    group = new_group(NULL, 0);
    CHECK_EQ(bobbin_group_post(group, NULL, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_submit(pool, return_task, NULL, &(bobbin_task_options){.group = group}, NULL), BOBBIN_INVALID);
    CHECK(bobbin_group_ready(group, 0));
    CHECK_OK(bobbin_group_wait(group));
    destroy_both(group, pool);
}

TEST(a_null_pool_means_the_groups) {
    bobbin_pool *pool = POOL(0);
    bobbin_group *group = new_group(pool, 0);
    bobbin_pool *seen = NULL;
    POST(NULL, note_pool_task, &seen, .group = group);
    CHECK_OK(bobbin_group_wait(group));
    CHECK(seen == pool);
    destroy_both(group, pool);
}

typedef struct {
    bobbin_group *group;
    atomic_int to_add, runs;
} family;

static int add_two_more(void *arg) {
    family *self = arg;
    for (int i = 0; i < 2; i++)
        if (self->to_add-- > 0) add(self->group, add_two_more, self);
    return count_task(&self->runs);
}

TEST(wait_covers_members_that_members_add) {
    bobbin_pool *pool = POOL(.cpus = 4);
    bobbin_group *group = new_group(pool, 0);
    for (int round = 0; round < 1000; round++) {
        family self = {.group = group, .to_add = round};
        add(group, add_two_more, &self);
        CHECK_OK(round % 2 ? bobbin_group_wait(group) : run_on(pool, await_group_task, group));
        CHECK_EQ(self.runs, round + 1);
    }
    destroy_both(group, pool);
}

TEST(wait_is_not_held_up_by_what_follows_a_member) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_group *group = new_group(pool, 0);
    plug before = PLUG;
    latch after = LATCH(1);
    plug_in(pool, &before);
    for (int i = 0; i < 10; i++) add(group, return_task, NULL);
    post(pool, await_latch_task, &after);
    plug_pull(&before);
    CHECK_OK(bobbin_group_wait(group));
    latch_count_down(&after);
    destroy_both(group, pool);
}

static void *add_and_wait(void *group) {
    for (int round = 0; round < 200; round++) {
        int stamps[10] = {0};
        for (int i = 0; i < LENGTH(stamps); i++) add(group, stamp_task, &stamps[i]);
        CHECK_OK(bobbin_group_wait(group));
        for (int i = 0; i < LENGTH(stamps); i++) CHECK(stamps[i]);
    }
    return NULL;
}

TEST(many_threads_add_and_wait_at_once) {
    bobbin_pool *pool = POOL(.cpus = 2);
    bobbin_group *group = new_group(pool, 0);
    on_threads(4, add_and_wait, group);
    destroy_both(group, pool);
}

/* ---- Failure and cancellation ---- */

TEST(wait_returns_the_first_real_failure_and_clears_it) {
    error_log log = {0};
    bobbin_pool *pool = POOL(.max_threads = 1, LOGGING_TO(&log));
    bobbin_group *group = new_group(pool, 0);
    atomic_int later = 0;
    static const int codes[] = {0, BOBBIN_CANCELLED, 5, 6, BOBBIN_CANCELLED};
    for (int i = 0; i < LENGTH(codes); i++) add(group, return_task, AS_ARG(codes[i]));
    add(group, count_task, &later);
    CHECK(bobbin_group_ready(group, BOBBIN_FOREVER));
    CHECK_EQ(bobbin_group_wait(group), 5);
    CHECK_EQ(later, 1);
    CHECK_OK(bobbin_group_wait(group));
    destroy_both(group, pool);
    CHECK_EQ(log.count, 0);
}

TEST(fail_fast_cancels_running_and_unstarted_members) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    bobbin_group *group = new_group(pool, BOBBIN_FAIL_FAST);
    latch started = LATCH(1);
    plug busy = PLUG;
    atomic_int runs = 0;
    add(group, await_cancel_task, &started);
    latch_wait(&started);
    plug_in(pool, &busy);
    add(group, return_task, AS_ARG(5));
    for (int i = 0; i < 100; i++) add(group, count_task, &runs);
    plug_pull(&busy);
    CHECK_EQ(bobbin_group_wait(group), 5);
    CHECK_EQ(runs, 0);

    add(group, count_task, &runs);
    CHECK_OK(bobbin_group_wait(group));
    CHECK_EQ(runs, 1);
    destroy_both(group, pool);
}

TEST(cancel_lasts_until_the_next_wait) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_group *group = new_group(pool, 0);
    latch started = LATCH(1);
    fate early = {0};
    fate late = {0};
    atomic_int runs = 0;
    add(group, await_cancel_task, &started);
    add(group, count_task, &runs);
    POST(pool, fate_task, &early, .group = group, .cleanup = fate_cleanup);
    latch_wait(&started);
    bobbin_group_cancel(group);
    CHECK(bobbin_group_ready(group, BOBBIN_FOREVER));
    add(group, count_task, &runs);
    POST(pool, fate_task, &late, .group = group, .cleanup = fate_cleanup);
    CHECK_EQ(bobbin_group_wait(group), BOBBIN_CANCELLED);
    CHECK_FATE(early, 0, BOBBIN_CANCELLED);
    CHECK_FATE(late, 0, BOBBIN_CANCELLED);
    CHECK_EQ(runs, 0);

    add(group, count_task, &runs);
    CHECK_OK(bobbin_group_wait(group));
    CHECK_EQ(runs, 1);
    destroy_both(group, pool);
}

TEST(cancel_does_not_wait_for_members_to_become_ready) {
    bobbin_pool *pool = POOL(0);
    bobbin_group *group = new_group(pool, 0);
    bobbin_task *never = new_promise(pool);
    POST(pool, return_task, AS_ARG(1), .group = group, .delay_ns = HOUR_NS);
    POST(pool, return_task, AS_ARG(2), .group = group, .after = &never, .after_count = 1);
    CHECK(!bobbin_group_ready(group, BOBBIN_MS(1)));
    bobbin_group_cancel(group);
    CHECK_EQ(bobbin_group_wait(group), BOBBIN_CANCELLED);
    CHECK_OK(bobbin_resolve(never, 0));
    bobbin_release(never);
    destroy_both(group, pool);
}

/* ---- Waiting inside a task ---- */

static int fib_by_group(void *number) {
    int *n = number;
    if (*n < 2) return 0;
    int parts[2] = {*n - 1, *n - 2};
    bobbin_group *group = new_group(NULL, 0);
    for (int i = 0; i < 2; i++) add(group, fib_by_group, &parts[i]);
    int code = bobbin_group_wait(group);
    bobbin_group_destroy(group);
    *n = parts[0] + parts[1];
    return code;
}

TEST(nested_groups_finish_on_any_number_of_threads) {
    for (unsigned threads = 1; threads <= 8; threads *= 2) {
        bobbin_pool *pool = POOL(.cpus = threads, .max_threads = threads, .on_error = ignore_error);
        int number = 20;
        CHECK_OK(run_on(pool, fib_by_group, &number));
        CHECK_EQ(number, 6765);
        bobbin_pool_destroy(pool);
    }
}

static int wait_among_strangers(void *strangers) {
    bobbin_group *group = new_group(NULL, 0);
    atomic_int members = 0;
    for (int i = 0; i < 100; i++) {
        add(group, count_task, &members);
        post(NULL, count_task, strangers);
    }
    CHECK(!bobbin_group_ready(group, BOBBIN_MS(1)));
    CHECK_EQ(members, 0);
    CHECK_OK(bobbin_group_wait(group));
    CHECK_EQ(members, 100);
    bobbin_group_destroy(group);
    return *(atomic_int *)strangers;
}

TEST(a_waiting_worker_runs_members_and_nothing_else) {
    bobbin_pool *pool = POOL(.max_threads = 1, .on_error = ignore_error);
    atomic_int strangers = 0;
    CHECK_EQ(run_on(pool, wait_among_strangers, &strangers), 0);
    bobbin_pool_destroy(pool);
    CHECK_EQ(strangers, 100);
}

TEST(the_only_worker_finds_members_added_from_outside) {
    for (int lane = BOBBIN_LANE_AUTO; lane <= BOBBIN_LANE_IO; lane++) {
        bobbin_pool *pool = POOL(.max_threads = 1, .on_error = ignore_error);
        bobbin_group *group = new_group(pool, 0);
        plug busy = PLUG;
        atomic_int runs = 0;
        plug_in(pool, &busy);
        bobbin_task *waiter = SUBMIT(pool, await_group_task, group, 0);
        for (int i = 0; i < 300; i++) {
            post(pool, return_task, NULL);
            add(group, count_task, &runs);
            POST(pool, count_task, &runs, .group = group, .lane = (bobbin_lane)lane);
        }
        plug_pull(&busy);
        CHECK_OK(wait_and_release(waiter));
        CHECK_EQ(runs, 600);
        destroy_both(group, pool);
    }
}

static int check_thread_task(void *expected) {
    CHECK(pthread_equal(pthread_self(), ((fate *)expected)->ran_on));
    return 0;
}

static int use_foreign_group(void *pool) {
    fate its_worker = {0};
    CHECK_OK(run_on(pool, fate_task, &its_worker));
    bobbin_group *group = new_group(pool, 0);
    for (int i = 0; i < 1000; i++) add(group, check_thread_task, &its_worker);
    int code = bobbin_group_wait(group);
    bobbin_group_destroy(group);
    return code;
}

TEST(another_pools_worker_runs_no_members) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    CHECK_OK(run_on(NULL, use_foreign_group, pool));
    bobbin_pool_destroy(pool);
}

static int nest_deeply(void *depth) {
    volatile char frame[2048] = {0};
    if (!depth) return 0;
    bobbin_group *group = new_group(NULL, 0);
    add(group, nest_deeply, AS_ARG((intptr_t)depth - 1));
    int code = bobbin_group_wait(group);
    bobbin_group_destroy(group);
    return code + frame[(size_t)depth % sizeof frame];
}

TEST(helping_does_not_overflow_the_stack) {
    bobbin_pool *pool = POOL(.cpus = 1, .stack_size = (size_t)256 * 1024);
    CHECK_OK(run_on(pool, nest_deeply, AS_ARG(2000)));
    bobbin_pool_destroy(pool);
}

static int await_group_in_child(void *group) {
    POST(NULL, await_group_task, group, .child = true);
    return 0;
}

static int await_group_in_arm(void *group) {
    return join_stolen(NULL, await_group_task, group);
}

TEST(waiting_for_ones_own_group_is_refused) {
    bobbin_pool *pool = POOL(.cpus = 2);
    bobbin_group *group = new_group(pool, 0);
    static bobbin_fn *const ways[] = {await_group_task, await_group_in_child, await_group_in_arm};
    for (int i = 0; i < LENGTH(ways); i++) {
        add(group, ways[i], group);
        CHECK_EQ(bobbin_group_wait(group), BOBBIN_DEADLOCK);
    }
    destroy_both(group, pool);
}

/* ---- Lifetimes ---- */

TEST(destroy_waits_and_reports_a_failure_that_no_wait_returned) {
    error_log log = {0};
    bobbin_pool *pool = POOL(LOGGING_TO(&log));
    bobbin_group *group = new_group(pool, 0);
    atomic_int runs = 0;
    add(group, return_task, AS_ARG(5));
    POST(pool, count_task, &runs, .group = group, .delay_ns = BOBBIN_MS(5));
    bobbin_group_destroy(group);
    CHECK_EQ(runs, 1);
    bobbin_pool_destroy(pool);
    CHECK_ERRORS(log, 1, 5);
}

static int destroy_group_task(void *group) {
    bobbin_group_destroy(group);
    return 0;
}

TEST(a_member_may_destroy_its_group) {
    error_log log = {0};
    bobbin_pool *pool = POOL(.max_threads = 1, LOGGING_TO(&log));
    bobbin_group *group = new_group(pool, 0);
    plug busy = PLUG;
    plug_in(pool, &busy);
    add(group, destroy_group_task, group);
    add(group, return_task, AS_ARG(5));
    plug_pull(&busy);
    bobbin_pool_destroy(pool);
    CHECK_ERRORS(log, 1, 5);
}

TEST(a_group_may_be_freed_the_moment_its_wait_returns) {
    bobbin_pool *pool = POOL(.cpus = 2);
    for (int round = 0; round < 5000; round++) {
        bobbin_group *group = new_group(pool, 0);
        int stamp = 0;
        add(group, stamp_task, &stamp);
        bobbin_group_destroy(group);
        CHECK(stamp);
    }
    bobbin_pool_destroy(pool);
}

TEST(a_group_outlives_its_pool) {
    bobbin_pool *pool = POOL(0);
    bobbin_group *group = new_group(pool, 0);
    add(group, return_task, AS_ARG(5));
    bobbin_pool_destroy(pool);
    CHECK_EQ(bobbin_group_post(group, return_task, NULL), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_group_wait(group), 5);
    bobbin_group_cancel(group);
    bobbin_group_destroy(group);
}
