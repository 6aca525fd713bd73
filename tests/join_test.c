/* bobbin_join() and bobbin_should_fork(). */
#include "pool_support.h"

/* Calls fn(arg) from outside, from a task, and at the leaves of a tree so fine that its joins become plain calls. */
typedef struct {
    bobbin_fn *fn;
    void *arg;
    int depth;
} tree;

static int at_the_leaves(void *arg) {
    tree below = *(tree *)arg;
    if (below.depth-- == 0) return below.fn(below.arg);
    return bobbin_join(NULL, at_the_leaves, &below, at_the_leaves, &below);
}

static void everywhere(bobbin_pool *pool, bobbin_fn *fn) {
    tree fine = {fn, pool, 12};
    CHECK_OK(fn(pool));
    CHECK_OK(run_on(pool, fn, pool));
    CHECK_OK(run_on(pool, at_the_leaves, &fine));
    CHECK_OK(bobbin_join(pool, at_the_leaves, &fine, idle_task, NULL));
}

static int check_codes(void *pool) {
    atomic_int runs = 0;
    CHECK_EQ(bobbin_join(pool, return_task, AS_ARG(1), return_task, AS_ARG(2)), 1);
    CHECK_EQ(bobbin_join(pool, count_task, &runs, return_task, AS_ARG(2)), 2);
    CHECK_EQ(bobbin_join(pool, return_task, AS_ARG(1), count_task, &runs), 1);
    CHECK_EQ((bobbin_join)(pool, return_task, AS_ARG(BOBBIN_CANCELLED), return_task, AS_ARG(2)), BOBBIN_CANCELLED);
    CHECK_EQ(bobbin_join(pool, NULL, NULL, count_task, &runs), BOBBIN_INVALID);
    CHECK_EQ(bobbin_join(pool, count_task, &runs, NULL, NULL), BOBBIN_INVALID);
    CHECK_EQ(runs, 2);
    return 0;
}

TEST(both_arms_run_and_the_first_code_wins) {
    error_log log = {0};
    bobbin_pool *pool = POOL(.cpus = 2, LOGGING_TO(&log));
    everywhere(pool, check_codes);
    CHECK_EQ(join_stolen(pool, return_task, AS_ARG(3)), 3);
    bobbin_pool_destroy(pool);
    CHECK_EQ(log.count, 0);
}

static int check_arms_pool(void *pool) {
    bobbin_pool *before = bobbin_current_pool();
    bobbin_pool *seen[2] = {0};
    CHECK_OK(bobbin_join(pool, note_pool_task, &seen[0], note_pool_task, &seen[1]));
    CHECK(seen[0] == pool && seen[1] == pool);
    CHECK(bobbin_current_pool() == before);
    return 0;
}

TEST(arms_belong_to_the_pool_that_was_named) {
    bobbin_pool *pool = POOL(.cpus = 2);
    everywhere(pool, check_arms_pool);
    tree in_another_pool = {check_arms_pool, pool, 10};
    CHECK_OK(run_on(NULL, at_the_leaves, &in_another_pool));
    bobbin_pool *seen = NULL;
    CHECK_OK(join_stolen(pool, note_pool_task, &seen));
    CHECK(seen == pool);
    bobbin_pool_destroy(pool);
}

static int fib_while_it_pays(void *number);

static int fib(int n) {
    if (n < 2) return n;
    if (!bobbin_should_fork()) return fib(n - 1) + fib(n - 2);
    int a = n - 1;
    int b = n - 2;
    CHECK_OK(bobbin_join(NULL, fib_while_it_pays, &a, fib_while_it_pays, &b));
    return a + b;
}

static int fib_while_it_pays(void *number) {
    *(int *)number = fib(*(int *)number);
    return 0;
}

static void *check_fib(void *pool) {
    for (int round = 0; round < 5; round++) {
        int numbers[4] = {23, 23, 23, 23};
        CHECK_OK(run_on(pool, fib_by_join, &numbers[0]));
        CHECK_OK(run_on(pool, fib_while_it_pays, &numbers[1]));
        CHECK_OK(bobbin_join(pool, fib_by_join, &numbers[2], fib_while_it_pays, &numbers[3]));
        for (int i = 0; i < LENGTH(numbers); i++) CHECK_EQ(numbers[i], 28657);
    }
    return NULL;
}

TEST(recursion_gives_the_same_result_on_any_pool) {
    static const bobbin_pool_options sizes[] = {{.max_threads = 1}, {.cpus = 1}, {.cpus = 2}, {.cpus = 16}};
    for (int i = 0; i < LENGTH(sizes); i++) {
        bobbin_pool *pool = make_pool(sizes[i]);
        check_fib(pool);
        bobbin_pool_destroy(pool);
    }
    check_fib(NULL);
}

TEST(many_outside_threads_join_at_once) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2, .on_error = ignore_error);
    on_threads(8, check_fib, pool);
    bobbin_pool_destroy(pool);
}

static int count_refusals(void *refusals) {
    if (!bobbin_should_fork()) count_task(refusals);
    return 0;
}

TEST(should_fork_turns_false_in_fine_work_and_true_again_after_it) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    atomic_int refusals = 0;
    tree fine = {count_refusals, &refusals, 16};
    while (refusals < 1 << 15) {
        refusals = 0;
        CHECK_OK(bobbin_join(pool, at_the_leaves, &fine, idle_task, NULL));
    }
    CHECK(bobbin_should_fork());
    CHECK((bobbin_should_fork)());
    refusals = 0;
    POST_MANY(pool, 100, count_refusals, &refusals, 0);
    bobbin_pool_destroy(pool);
    CHECK_EQ(refusals, 0);
}

static int join_stolen_task(void *unused) {
    return join_stolen(NULL, idle_task, unused);
}

/* A chain: the work is at the bottom, and each level's other arm is empty. */
static int descend(void *depth) {
    if (!depth) return join_stolen_task(NULL);
    return bobbin_join(NULL, descend, AS_ARG((intptr_t)depth - 1), idle_task, NULL);
}

static int coarse_after_fine(void *unused) {
    int number = 22;
    CHECK_OK(fib_by_join(&number));
    return join_stolen_task(unused);
}

TEST(coarse_work_is_shared_at_any_depth_and_after_fine_work) {
    bobbin_pool *pool = POOL(.cpus = 2);
    CHECK_OK(run_on(pool, descend, AS_ARG(1000)));
    CHECK_OK(bobbin_join(pool, descend, AS_ARG(1000), idle_task, NULL));
    CHECK_OK(run_on(pool, coarse_after_fine, NULL));
    bobbin_pool_destroy(pool);
}

TEST(a_join_needs_no_free_worker_and_no_open_pool) {
    bobbin_pool *pool = POOL(.max_threads = 1, .capacity = 1);
    plug busy = PLUG;
    plug_in(pool, &busy);
    post(pool, return_task, NULL);
    check_codes(pool);
    plug_pull(&busy);
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DISCARD, BOBBIN_FOREVER));
    check_codes(pool);
    bobbin_pool_destroy(pool);
}

static int await_cancel_in_arm(void *started) {
    CHECK_EQ(join_stolen(NULL, await_cancel_task, started), BOBBIN_CANCELLED);
    return check_codes(NULL);
}

TEST(arms_inherit_cancellation_and_still_run) {
    bobbin_pool *pool = POOL(.cpus = 2);
    latch started = LATCH(1);
    bobbin_task *task = SUBMIT(pool, await_cancel_in_arm, &started, 0);
    latch_wait(&started);
    CHECK(!bobbin_cancel(task));
    CHECK_OK(wait_and_release(task));
    bobbin_pool_destroy(pool);
}

static _Thread_local bool joining;

static int stranger_task(void *unused) {
    CHECK(!joining);
    return sleep_task(unused);
}

static int post_strangers(void *unused) {
    POST_MANY(NULL, 20, stranger_task, unused, 0);
    return sleep_task(AS_ARG(2000));
}

static int join_among_strangers(void *pool) {
    joining = true;
    CHECK_OK(bobbin_join(pool, post_strangers, NULL, post_strangers, NULL));
    CHECK_OK(join_stolen(pool, post_strangers, NULL));
    joining = false;
    return 0;
}

TEST(a_joiner_runs_no_unrelated_work) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2, .on_error = ignore_error);
    CHECK_OK(run_on(pool, join_among_strangers, pool));
    CHECK_OK(join_among_strangers(pool));
    bobbin_pool_destroy(pool);
}

static int join_under_lock(void *mutex) {
    int number = 15;
    CHECK_OK(pthread_mutex_lock(mutex));
    CHECK_OK(fib_by_join(&number));
    CHECK_OK(join_stolen_task(NULL));
    return pthread_mutex_unlock(mutex);
}

TEST(a_lock_may_be_held_across_a_join) {
    bobbin_pool *pool = POOL(.cpus = 4);
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    tree outer = {join_under_lock, &mutex, 4};
    CHECK_OK(run_on(pool, at_the_leaves, &outer));
    bobbin_pool_destroy(pool);
}
