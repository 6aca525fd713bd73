/* What a waiting task runs on its own stack, and what it leaves alone. */
#include "task_support.h"

#include <string.h>

/* Runs `fn` as a task of each lane, on a pool of its own. */
static void run_in_every_lane(bobbin_fn *fn, unsigned max_threads) {
    for (bobbin_lane lane = BOBBIN_LANE_AUTO; lane <= BOBBIN_LANE_IO; lane++) {
        bobbin_pool *pool = POOL(.cpus = 1, .max_threads = max_threads);
        CHECK_OK(RUN(pool, fn, &lane, .lane = lane));
        if (max_threads) CHECK_THAT(stats_of(pool).peak_threads, <=, max_threads);
        bobbin_pool_destroy(pool);
    }
}

typedef struct {
    int n, result;
    bobbin_task_options options;
} fib_call;

static int fib_task(void *arg) {
    fib_call *call = arg;
    call->result = call->n;
    if (call->n < 2) return 0;
    fib_call left = {call->n - 1, 0, call->options}, right = {call->n - 2, 0, call->options};
    bobbin_task *first = submit_with(NULL, fib_task, &left, call->options);
    bobbin_task *second = submit_with(NULL, fib_task, &right, call->options);
    CHECK_OK(wait_and_release(first));
    CHECK_OK(wait_and_release(second));
    call->result = left.result + right.result;
    return 0;
}

static int fib_20_task(void *lane) {
    const bobbin_task_options ways[] = {{.lane = *(bobbin_lane *)lane}, {.child = true}, {.priority = -3}};
    for (int i = 0; i < LENGTH(ways); i++) {
        fib_call call = {SANITIZED ? 15 : 20, 0, ways[i]};
        CHECK_OK(fib_task(&call));
        CHECK_EQ(call.result, SANITIZED ? 610 : 6765);
    }
    return 0;
}

TEST(nested_waits_finish_on_one_thread) {
    run_in_every_lane(fib_20_task, 1);
}

TEST(nested_waits_finish_on_a_few_threads) {
    bobbin_pool *pool = POOL(.cpus = 3, .max_threads = 3);
    for (bobbin_lane lane = BOBBIN_LANE_AUTO; lane <= BOBBIN_LANE_IO; lane++)
        CHECK_OK(RUN(pool, fib_20_task, &lane, .lane = lane));
    bobbin_pool_destroy(pool);
}

static int branch_task(void *depth) {
    int below = *(int *)depth - 1;
    for (int i = 0; below > 0 && i < 2; i++)
        POST(NULL, branch_task, &below, .copy = sizeof below, .child = true, .priority = i);
    return below ? 0 : FAILURE;
}

static int await_descendants_task(void *lane) {
    int depth = 5;
    CHECK_EQ(RUN(NULL, branch_task, &depth, .lane = *(bobbin_lane *)lane), FAILURE);
    bobbin_group *group = new_group(NULL, 0);
    for (bobbin_lane other = BOBBIN_LANE_AUTO; other <= BOBBIN_LANE_IO; other++)
        POST(NULL, branch_task, &depth, .group = group, .lane = other);
    CHECK_EQ(wait_and_destroy(group), FAILURE);
    return 0;
}

TEST(a_lone_waiter_runs_the_descendants_of_tasks_and_members) {
    run_in_every_lane(await_descendants_task, 1);
}

static int await_delayed_task(void *lane) {
    uint64_t before = now_ns();
    CHECK_OK(RUN(NULL, succeed_task, NULL, .delay_ns = MOMENT, .lane = *(bobbin_lane *)lane));
    CHECK_THAT(now_ns() - before, >=, MOMENT);
    return 0;
}

TEST(a_lone_waiter_runs_a_delayed_task_once_it_is_due) {
    run_in_every_lane(await_delayed_task, 1);
}

static int await_cancelled_task(void *lane) {
    atomic_int cleanups = 0;
    bobbin_task *task = SUBMIT(NULL, forbidden_task, &cleanups, .cleanup = count_cleanup, .lane = *(bobbin_lane *)lane);
    CHECK(bobbin_cancel(task));
    CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
    CHECK_EQ(RUN(NULL, forbidden_task, &cleanups, .cleanup = count_cleanup, .delay_ns = HOUR_NS, .timeout_ns = MOMENT),
             BOBBIN_TIMEOUT);
    CHECK_EQ(cleanups, 2);
    return 0;
}

TEST(a_lone_waiter_runs_the_cleanup_of_an_unrun_task) {
    run_in_every_lane(await_cancelled_task, 1);
}

static int await_queue_head_task(void *lane) {
    bobbin_queue *queue = QUEUE(NULL, 0);
    int turn = 0;
    bobbin_task *tasks[3];
    for (int i = 0; i < 3; i++) tasks[i] = SUBMIT_IN_TURN(NULL, &turn, i, .queue = queue, .lane = *(bobbin_lane *)lane);
    for (int i = 0; i < 3; i++) CHECK_OK(wait_and_release(tasks[i]));
    bobbin_queue_destroy(queue);
    return 0;
}

TEST(a_lone_waiter_runs_the_head_of_a_queue) {
    run_in_every_lane(await_queue_head_task, 1);
}

TEST(a_lone_waiter_runs_a_dependant_once_it_is_ready) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_task *gate = new_promise(pool);
    bobbin_task *dependant = SUBMIT(pool, fail_task, NULL, AFTER(gate));
    bobbin_task *waiter = SUBMIT(pool, await_handle_task, dependant, 0);
    EVENTUALLY(stats_of(pool).blocked == 1);
    CHECK(!bobbin_started(dependant));
    resolve_and_release(gate, 0);
    CHECK_EQ(wait_and_release(waiter), FAILURE);
    bobbin_release(dependant);
    bobbin_pool_destroy(pool);
}

static int await_queue_tail_task(void *lane) {
    bobbin_queue *queue = QUEUE(NULL, 0);
    int turn = 0;
    for (int i = 0; i < 100; i++) POST_IN_TURN(NULL, &turn, i, .queue = queue, .lane = *(bobbin_lane *)lane);
    CHECK_OK(wait_and_release(SUBMIT_IN_TURN(NULL, &turn, 100, .queue = queue)));
    bobbin_queue_destroy(queue);
    return 0;
}

TEST(a_waiter_does_not_jump_a_queue) {
    run_in_every_lane(await_queue_tail_task, 0);
}

TEST(a_waiter_leaves_a_manual_task_alone) {
    bobbin_pool *pool = POOL(0);
    bobbin_queue *queue = QUEUE(pool, .manual = true);
    pthread_t self = pthread_self();
    bobbin_task *manual = SUBMIT(pool, on_thread_task, &self, .queue = queue);
    bobbin_task *waiter = SUBMIT(pool, await_handle_task, manual, 0);
    EVENTUALLY(stats_of(pool).blocked == 1);
    CHECK_EQ(bobbin_queue_run(queue, SIZE_MAX), 1);
    CHECK_OK(wait_and_release(waiter));
    bobbin_release(manual);
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

static int await_elsewhere_task(void *pool) {
    pthread_t self = pthread_self();
    for (int i = 0; i < 200; i++) CHECK_OK(RUN(pool, off_thread_task, &self, 0));
    return 0;
}

TEST(only_the_pools_own_workers_help) {
    bobbin_pool *pool = POOL(0), *other = POOL(0);
    CHECK_OK(await_elsewhere_task(pool));
    CHECK_OK(RUN(other, await_elsewhere_task, pool, 0));
    bobbin_pool_destroy(other);
    bobbin_pool_destroy(pool);
}

static int poll_task(void *lane) {
    bobbin_group *group = new_group(NULL, 0);
    bobbin_task *task = SUBMIT(NULL, succeed_task, NULL, .group = group, .lane = *(bobbin_lane *)lane);
    CHECK(!bobbin_ready(task, MOMENT));
    CHECK_EQ(bobbin_wait_any(&task, 1, MOMENT, NULL), BOBBIN_TIMEOUT);
    CHECK(!bobbin_group_ready(group, MOMENT));
    CHECK(!bobbin_started(task));
    CHECK_OK(wait_and_release(task));
    return wait_and_destroy(group);
}

TEST(timed_waits_and_wait_any_run_nothing) {
    run_in_every_lane(poll_task, 1);
}

static int hand_over_task(void *lane) {
    pthread_t self = pthread_self();
    bobbin_task *first = SUBMIT(NULL, off_thread_task, &self, .lane = *(bobbin_lane *)lane);
    CHECK(bobbin_ready(first, BOBBIN_FOREVER));
    bobbin_task *second = SUBMIT(NULL, off_thread_task, &self, .lane = *(bobbin_lane *)lane);
    CHECK_OK(bobbin_wait_any(&second, 1, BOBBIN_FOREVER, NULL));
    CHECK_OK(wait_and_release(first));
    return wait_and_release(second);
}

TEST(a_waiter_that_runs_nothing_gives_up_its_core) {
    run_in_every_lane(hand_over_task, 0);
}

/* The bystanders block until the wait has returned, so a waiter that ran one would never return. */
static int await_among_bystanders_task(void *lane) {
    for (int child_starts_first = 0; child_starts_first < 2; child_starts_first++) {
        bobbin_task_options options = {.lane = *(bobbin_lane *)lane};
        latch wait_returned = LATCH(3);
        bobbin_task *older = submit_with(NULL, meet_task, &wait_returned, options);
        bobbin_task *child = SUBMIT(NULL, sleep_task, AS_ARG(5000), .child = true);
        if (child_starts_first) EVENTUALLY(bobbin_started(child));
        bobbin_task *newer = submit_with(NULL, meet_task, &wait_returned, options);
        CHECK_OK(wait_and_release(child));
        latch_count_down(&wait_returned);
        CHECK_OK(wait_and_release(older));
        CHECK_OK(wait_and_release(newer));
    }
    return 0;
}

TEST(a_waiter_runs_no_unrelated_task) {
    run_in_every_lane(await_among_bystanders_task, 0);
}

TEST(an_awaited_task_goes_ahead_of_its_betters) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    plug busy = PLUG;
    plug_in(pool, &busy);
    static bobbin_task *others[10000];
    for (int i = 0; i < LENGTH(others); i++) others[i] = SUBMIT(pool, succeed_task, NULL, .priority = -8);
    plug inside = PLUG;
    bobbin_task *lowly = SUBMIT(pool, plug_task, &inside, .priority = -8);
    bobbin_task *urgent = SUBMIT(pool, await_handle_task, lowly, .priority = 7, .lane = BOBBIN_LANE_IMMEDIATE);
    plug_pull(&busy);
    latch_wait(&inside.started);
    int ahead = 0;
    for (int i = 0; i < LENGTH(others); i++) {
        ahead += bobbin_started(others[i]);
        bobbin_release(others[i]);
    }
    CHECK_THAT(ahead, <=, 1); /* The guard against starvation may let one through. */
    plug_pull(&inside);
    CHECK_OK(wait_and_release(urgent));
    bobbin_release(lowly);
    bobbin_pool_destroy(pool);
}

static int descend_task(void *depth) {
    char frame[4096];
    memset(frame, 1, sizeof frame);
    int below = *(int *)depth - 1;
    bobbin_task *user_of_frame = SUBMIT(NULL, succeed_task, frame, 0);
    int code = below ? RUN(NULL, descend_task, &below, 0) : FAILURE;
    CHECK_OK(wait_and_release(user_of_frame));
    return code;
}

TEST(deep_waits_move_to_fresh_stacks) {
    bobbin_pool *pool = POOL(.cpus = 1, .stack_size = (size_t)256 << 10);
    int depth = 1000;
    CHECK_EQ(RUN(pool, descend_task, &depth, 0), FAILURE);
    bobbin_pool_destroy(pool);
}

static int stranger_task(void *handler_calls) {
    CHECK(!bobbin_cancelled());
    CHECK_EQ(bobbin_slot(), 0);
    bobbin_on_cancel(count_call, handler_calls);
    return 0;
}

static int cancelled_host_task(void *busy) {
    atomic_int handler_calls = 0;
    plug_task(busy);
    CHECK(bobbin_cancelled());
    CHECK_OK(RUN(NULL, stranger_task, &handler_calls, 0));
    CHECK(bobbin_cancelled());
    return handler_calls;
}

TEST(a_helped_task_does_not_share_the_waiters_cancellation) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    plug busy = PLUG;
    bobbin_task *host = SUBMIT(pool, cancelled_host_task, &busy, 0);
    latch_wait(&busy.started);
    CHECK(!bobbin_cancel(host));
    plug_pull(&busy);
    CHECK_OK(wait_and_release(host));
    bobbin_pool_destroy(pool);
}
