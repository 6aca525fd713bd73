/* A thread that exits or is cancelled inside bobbin's work: every task on its stack ends BOBBIN_ABORTED, and the
 * pool goes on. */
#include "host.h"

static int cancel_self_task(void *unused) {
    CHECK_OK(pthread_cancel(pthread_self()));
    pthread_testcancel();
    return return_task(unused);
}

static bobbin_fn *const endings[] = {exit_task, cancel_self_task};

static void check_recovered(bobbin_pool *pool) {
    check_pool_works(pool);
    settle(pool);
    CHECK_EQ(balanced_stats(pool).queued, 0);
    EVENTUALLY(stats_of(pool).running + stats_of(pool).blocked == 0);
    bobbin_pool_destroy(pool);
}

TEST(the_task_is_aborted_and_the_worker_replaced) {
    gauge workers = {0};
    bobbin_pool *pool = POOL(.max_threads = 1, WATCHED_BY(&workers));
    for (int round = 0; round < 24; round++) {
        fate self = {0};
        bobbin_lane lane = (bobbin_lane)(round / 2 % 4);
        bobbin_task *task = SUBMIT(pool, endings[round % 2], &self, .cleanup = fate_cleanup, .lane = lane);
        CHECK_EQ(wait_and_release(task), BOBBIN_ABORTED);
        CHECK_FATE(self, 0, BOBBIN_ABORTED);
    }
    check_recovered(pool);
    CHECK_EQ(workers.entries, 25);
    CHECK_EQ(workers.peak, 1);
    CHECK_EQ(workers.inside, 0);
}

static int post_then_exit(void *runs) {
    POST_MANY(NULL, 10, count_task, runs, 0);
    bobbin_blocking_begin();
    return exit_task(NULL);
}

TEST(a_posted_task_is_reported_and_its_workers_other_tasks_run) {
    error_log log = {0};
    atomic_int runs = 0;
    bobbin_pool *pool = POOL(.max_threads = 1, LOGGING_TO(&log));
    plug busy = PLUG;
    plug_in(pool, &busy);
    for (int i = 0; i < 100; i++) post(pool, i % 10 ? count_task : post_then_exit, &runs);
    plug_pull(&busy);
    bobbin_pool_destroy(pool);
    CHECK_EQ(runs, 190);
    CHECK_ERRORS(log, 10, BOBBIN_ABORTED);
    CHECK(log.last_arg == &runs);
}

static int start_only_one_worker(void *user, unsigned index) {
    static atomic_int starts;
    (void)user, (void)index;
    return starts++;
}

static int leave_a_task_behind(void *unrun) {
    POST(NULL, fate_task, unrun, .cleanup = fate_cleanup);
    return exit_task(NULL);
}

TEST(a_discard_ends_the_tasks_of_a_worker_that_cannot_be_replaced) {
    bobbin_pool *pool = POOL(.max_threads = 1, .on_thread_start = start_only_one_worker, .on_error = ignore_error);
    fate unrun = {0};
    CHECK_EQ(run_on(pool, leave_a_task_behind, &unrun), BOBBIN_ABORTED);
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DISCARD, BOBBIN_FOREVER));
    CHECK_FATE(unrun, 0, BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

TEST(a_group_and_a_queue_go_on) {
    bobbin_pool *pool = POOL(.cpus = 2);
    bobbin_group *group = new_group(pool, 0);
    bobbin_queue *queue = new_queue(pool, false);
    atomic_int runs = 0;
    CHECK_OK(bobbin_group_post(group, exit_task, NULL));
    POST(pool, exit_task, NULL, .group = group, .queue = queue);
    POST(pool, exit_task, NULL, .group = group, .period_ns = BOBBIN_MS(1));
    POST(pool, count_task, &runs, .group = group, .queue = queue);
    CHECK_EQ(bobbin_group_wait(group), BOBBIN_ABORTED);
    CHECK_EQ(runs, 1);
    bobbin_queue_destroy(queue);
    bobbin_group_destroy(group);
    check_recovered(pool);
}

static int note_thread_then_block(void *arg) {
    latch started = LATCH(1);
    fate_task(arg);
    return stuck_task(&started);
}

TEST(a_blocked_task_may_be_cancelled_by_another_thread) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    fate self = {0};
    bobbin_task *task = SUBMIT(pool, note_thread_then_block, &self, 0);
    EVENTUALLY(self.runs);
    CHECK_OK(pthread_cancel(self.ran_on));
    CHECK_EQ(wait_and_release(task), BOBBIN_ABORTED);
    check_recovered(pool);
}

enum { DEPTH = 5 };
static bobbin_task *nested[DEPTH];

static int nest(void *depth) {
    intptr_t level = (intptr_t)depth;
    if (level == DEPTH) return exit_task(NULL);
    nested[level] = SUBMIT(NULL, nest, AS_ARG(level + 1), .child = level % 2);
    bobbin_wait(nested[level]);
    return 0;
}

TEST(every_task_on_the_stack_is_aborted) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    CHECK_EQ(run_on(pool, nest, AS_ARG(0)), BOBBIN_ABORTED);
    for (int i = 0; i < DEPTH; i++) CHECK_EQ(wait_and_release(nested[i]), BOBBIN_ABORTED);
    check_recovered(pool);
}

/* ---- Join arms ---- */

TEST(a_stolen_arm_aborts_its_join) {
    bobbin_pool *pool = POOL(.cpus = 2);
    for (int i = 0; i < LENGTH(endings); i++) CHECK_EQ(join_stolen(pool, endings[i], NULL), BOBBIN_ABORTED);
    check_recovered(pool);
}

/* One side exits while the other still uses the exiting thread's stack. */
static atomic_int helpers_inside;
static pthread_t owner;

static int linger_if_helper(void *stack) {
    if (pthread_equal(pthread_self(), owner)) return 0;
    helpers_inside++;
    linger();
    count_task(stack);
    helpers_inside--;
    return 0;
}

static int exit_once_helped(void *unused) {
    for (int i = 0; i < 50; i++) helpers_inside ? exit_task(NULL) : sleep_task(AS_ARG(100));
    return return_task(unused);
}

static int exit_under_a_thief(void *pool) {
    atomic_int on_stack = 0;
    owner = pthread_self();
    for (;;) CHECK_OK(bobbin_join(pool, exit_once_helped, NULL, linger_if_helper, &on_stack));
    return 0;
}

typedef struct {
    bobbin_fn *fn;
    bobbin_pool *pool;
} outsider;

static void *call_from_outside(void *arg) {
    outsider *self = arg;
    self->fn(self->pool);
    return NULL;
}

static void check_exit_waits_for_helpers(bobbin_fn *fn) {
    bobbin_pool *pool = POOL(.cpus = 2);
    CHECK_EQ(run_on(pool, fn, pool), BOBBIN_ABORTED);
    CHECK_EQ(helpers_inside, 0);
    on_threads(1, call_from_outside, &(outsider){fn, pool});
    CHECK_EQ(helpers_inside, 0);
    check_recovered(pool);
}

TEST(an_exiting_joiner_waits_for_its_thief) {
    check_exit_waits_for_helpers(exit_under_a_thief);
}

typedef struct {
    latch offered, exiting;
} errand;

static int exit_on_errand(void *self) {
    latch_count_down(&((errand *)self)->exiting);
    return exit_task(NULL);
}

static int outlast_errand(void *arg) {
    errand *self = arg;
    latch_count_down(&self->offered);
    latch_wait(&self->exiting);
    return 0;
}

static int offer_errand(void *self) {
    helpers_inside++;
    CHECK_EQ(bobbin_join(NULL, outlast_errand, self, exit_on_errand, self), BOBBIN_ABORTED);
    linger();
    helpers_inside--;
    return 0;
}

static int exit_while_helping_the_thief(void *pool) {
    errand self = {LATCH(1), LATCH(1)};
    return bobbin_join(pool, await_latch_task, &self.offered, offer_errand, &self);
}

TEST(a_joiner_that_exits_in_its_thiefs_arm_waits_for_the_thief) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    CHECK_EQ(run_on(pool, exit_while_helping_the_thief, pool), BOBBIN_ABORTED);
    CHECK_EQ(helpers_inside, 0);
    check_recovered(pool);
}

static int exit_deep_in_joins(void *depth) {
    if (!depth) return exit_task(NULL);
    return bobbin_join(NULL, exit_deep_in_joins, AS_ARG((intptr_t)depth - 1), return_task, NULL);
}

TEST(unstolen_arms_do_not_outlive_their_stack) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    for (int depth = 1; depth < 50; depth++) CHECK_EQ(run_on(pool, exit_deep_in_joins, AS_ARG(depth)), BOBBIN_ABORTED);
    check_recovered(pool);
}

/* ---- Loop ranges ---- */

static const bobbin_loop_options one_by_one = {.grain = 1};

static int helper_exits(void *unused, size_t begin, size_t end, unsigned slot) {
    (void)begin, (void)end, (void)slot;
    return pthread_equal(pthread_self(), owner) ? sleep_task(AS_ARG(1000)) : exit_task(unused);
}

TEST(a_helpers_range_aborts_its_loop) {
    bobbin_pool *pool = POOL(.cpus = 2);
    int code;
    owner = pthread_self();
    while (!(code = bobbin_for(pool, 1000, helper_exits, NULL, &one_by_one))) continue;
    CHECK_EQ(code, BOBBIN_ABORTED);
    check_recovered(pool);
}

static int owner_exits(void *stack, size_t begin, size_t end, unsigned slot) {
    (void)begin, (void)end, (void)slot;
    return pthread_equal(pthread_self(), owner) ? exit_once_helped(NULL) : linger_if_helper(stack);
}

static int exit_under_a_helper(void *pool) {
    atomic_int on_stack = 0;
    owner = pthread_self();
    for (;;) CHECK_OK(bobbin_for(pool, 1000, owner_exits, &on_stack, &one_by_one));
    return 0;
}

TEST(an_exiting_loop_caller_waits_for_its_helpers) {
    check_exit_waits_for_helpers(exit_under_a_helper);
}

/* ---- Outside threads ---- */

static int exit_as_caller(void *pool) {
    POST(pool, exit_task, NULL, .overflow = BOBBIN_CALLER_RUNS);
    return 0;
}

TEST(a_task_that_its_caller_runs_is_aborted) {
    error_log log = {0};
    bobbin_pool *pool = POOL(.max_threads = 1, .capacity = 1, LOGGING_TO(&log));
    plug busy = PLUG;
    plug_in(pool, &busy);
    post(pool, return_task, NULL);
    on_threads(1, call_from_outside, &(outsider){exit_as_caller, pool});
    plug_pull(&busy);
    check_recovered(pool);
    CHECK_ERRORS(log, 1, BOBBIN_ABORTED);
}

static atomic_int calls_done;

static int use_with_cancel_pending(void *unused) {
    CHECK_OK(pthread_cancel(pthread_self()));
    bobbin_pool *pool = POOL(.capacity = 1);
    POST_MANY(pool, 5, sleep_task, AS_ARG(1000), 0);
    check_pool_works(pool);
    settle(pool);
    bobbin_pool_destroy(pool);
    calls_done++;
    return return_task(unused);
}

TEST(no_call_is_a_cancellation_point) {
    on_threads(1, call_from_outside, &(outsider){use_with_cancel_pending, NULL});
    CHECK_EQ(calls_done, 1);
}
