/* Cancellation, its handlers, and groups that fail fast. */
#include "task_support.h"

TEST(a_queued_task_ends_without_a_worker) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    plug busy = PLUG;
    plug_in(pool, &busy);
    for (bobbin_lane lane = BOBBIN_LANE_AUTO; lane <= BOBBIN_LANE_IO; lane++) {
        bobbin_task *task = SUBMIT(pool, forbidden_task, NULL, .lane = lane);
        CHECK(bobbin_cancel(task));
        CHECK(bobbin_cancel(task));
        CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
    }
    plug_pull(&busy);
    bobbin_pool_destroy(pool);
}

TEST(cancelling_a_dependant_leaves_its_input_and_siblings) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *gate = new_promise(pool);
    bobbin_task *cancelled = SUBMIT(pool, forbidden_task, NULL, AFTER(gate), .always = true);
    bobbin_task *sibling = SUBMIT(pool, succeed_task, NULL, AFTER(gate));
    CHECK(bobbin_cancel(cancelled));
    CHECK_EQ(wait_and_release(cancelled), BOBBIN_CANCELLED);
    resolve_and_release(gate, 0);
    CHECK_OK(wait_and_release(sibling));
    bobbin_pool_destroy(pool);
}

static int defiant_task(void *started) {
    await_cancel_task(started);
    return 0;
}

TEST(a_running_or_finished_task_keeps_its_own_code) {
    bobbin_pool *pool = POOL(0);
    latch started = LATCH(1);
    bobbin_task *task = SUBMIT(pool, defiant_task, &started, 0);
    latch_wait(&started);
    CHECK(!bobbin_cancel(task));
    CHECK_OK(bobbin_wait(task));
    CHECK(!bobbin_cancel(task));
    CHECK_OK(wait_and_release(task));
    bobbin_pool_destroy(pool);
}

static void cleanup_off_thread(void *thread, int code) {
    CHECK_EQ(code, BOBBIN_CANCELLED);
    off_thread_task(thread);
}

TEST(the_cleanup_of_an_unrun_task_is_left_to_a_worker) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    plug busy = PLUG;
    plug_in(pool, &busy);
    pthread_t self = pthread_self();
    bobbin_task *task = SUBMIT(pool, forbidden_task, &self, .cleanup = cleanup_off_thread);
    CHECK(bobbin_cancel(task));
    CHECK(!bobbin_ready(task, MOMENT));
    plug_pull(&busy);
    CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

TEST(a_cancel_that_races_with_the_start_tells_the_truth) {
    bobbin_pool *pool = POOL(.cpus = 2);
    for (int round = 0; round < 5000; round++) {
        atomic_int calls = 0;
        bobbin_task *task = SUBMIT(pool, count_task, &calls, .cleanup = round % 2 ? count_cleanup : NULL);
        for (int spin = round % 500; spin > 0 && !bobbin_started(task);) spin--;
        bool prevented = bobbin_cancel(task);
        CHECK_EQ(bobbin_wait(task), prevented ? BOBBIN_CANCELLED : 0);
        CHECK_EQ(bobbin_started(task), !prevented);
        CHECK_EQ(calls, !prevented + round % 2);
        bobbin_release(task);
    }
    bobbin_pool_destroy(pool);
}

/* ---- Handlers ---- */

typedef struct {
    plug busy;
    pthread_t canceller;
    atomic_int calls, stale_calls;
} watch;

static void watch_handler(void *arg) {
    watch *self = arg;
    on_thread_task(&self->canceller);
    self->calls++;
}

static int watched_task(void *arg) {
    watch *self = arg;
    bobbin_on_cancel(count_call, &self->stale_calls);
    bobbin_on_cancel(watch_handler, self);
    return plug_task(&self->busy);
}

static int watched_parent_task(void *arg) {
    POST(NULL, watched_task, arg, .child = true);
    return 0;
}

TEST(the_latest_handler_runs_once_inside_the_cancel) {
    bobbin_pool *pool = POOL(0);
    for (int way = 0; way < 6; way++) {
        bobbin_fn *fn = way % 2 ? watched_parent_task : watched_task;
        watch self = {.busy = PLUG, .canceller = pthread_self()};
        bobbin_group *group = new_group(pool, 0);
        bobbin_task *task = NULL;
        if (way < 4) task = SUBMIT(pool, fn, &self, .group = group);
        if (way >= 4) CHECK_OK(bobbin_group_post(group, fn, &self));
        latch_wait(&self.busy.started);
        for (int again = 0; again < 2; again++) {
            if (way < 2) bobbin_cancel(task);
            if (way >= 2) bobbin_group_cancel(group);
            CHECK_EQ(self.calls, 1);
        }
        plug_pull(&self.busy);
        bobbin_release(task);
        bobbin_group_destroy(group);
        CHECK_EQ(self.calls, 1);
        CHECK_EQ(self.stale_calls, 0);
    }
    bobbin_pool_destroy(pool);
}

TEST(a_cancel_calls_no_other_tasks_handler) {
    bobbin_pool *pool = POOL(.cpus = 3);
    watch each[3];
    bobbin_task *tasks[3];
    for (int i = 0; i < 3; i++) {
        each[i] = (watch){.busy = PLUG, .canceller = pthread_self()};
        tasks[i] = SUBMIT(pool, watched_task, &each[i], 0);
        latch_wait(&each[i].busy.started);
    }
    CHECK(!bobbin_cancel(tasks[1]));
    for (int i = 0; i < 3; i++) {
        plug_pull(&each[i].busy);
        CHECK_OK(wait_and_release(tasks[i]));
        CHECK_EQ(each[i].calls, i == 1);
    }
    bobbin_pool_destroy(pool);
}

static void unregister_handler(void *calls) {
    bobbin_on_cancel(NULL, NULL);
    count_task(calls);
}

static int cancel_own_group_task(void *group) {
    atomic_int calls = 0;
    bobbin_on_cancel(unregister_handler, &calls);
    bobbin_group_cancel(group);
    return calls;
}

TEST(a_handler_that_unregisters_does_not_wait_for_itself) {
    bobbin_pool *pool = POOL(0);
    bobbin_group *group = new_group(pool, 0);
    CHECK_OK(bobbin_group_post(group, cancel_own_group_task, group));
    CHECK_EQ(wait_and_destroy(group), 1);
    bobbin_pool_destroy(pool);
}

static void pull_handler(void *busy) {
    plug_pull(busy);
}

static int block_or_fail_range(void *arg, size_t begin, size_t end, unsigned slot) {
    plug *busy = arg;
    (void)end, (void)slot;
    if (begin) {
        latch_wait(&busy->started);
        return FAILURE;
    }
    bobbin_on_cancel(pull_handler, busy);
    return plug_task(busy);
}

TEST(a_failed_range_interrupts_another_outside_any_task) {
    bobbin_pool *pool = POOL(.cpus = 2);
    plug busy = PLUG;
    CHECK_EQ(bobbin_for(pool, 2, block_or_fail_range, &busy, &(bobbin_loop_options){.grain = 1}), FAILURE);
    bobbin_pool_destroy(pool);
}

static int register_late_task(void *arg) {
    watch *self = arg;
    bobbin_on_cancel(count_call, &self->stale_calls);
    bobbin_on_cancel(NULL, NULL);
    plug_task(&self->busy);
    self->canceller = pthread_self();
    bobbin_on_cancel(watch_handler, self);
    CHECK_EQ(self->calls, 1);
    return 0;
}

TEST(a_removed_handler_never_runs_and_a_late_one_runs_at_once) {
    bobbin_pool *pool = POOL(0);
    watch self = {.busy = PLUG};
    bobbin_task *task = SUBMIT(pool, register_late_task, &self, 0);
    latch_wait(&self.busy.started);
    bobbin_cancel(task);
    plug_pull(&self.busy);
    CHECK_OK(wait_and_release(task));
    CHECK_EQ(self.stale_calls, 0);
    bobbin_pool_destroy(pool);
}

typedef struct {
    plug busy;
    bool unregisters, handler_returned;
} slow_handler;

static void pull_then_linger(void *arg) {
    slow_handler *self = arg;
    plug_pull(&self->busy);
    sleep_us(5000);
    self->handler_returned = true;
}

static void check_handler_returned(void *arg, int code) {
    CHECK_OK(code);
    CHECK(((slow_handler *)arg)->handler_returned);
}

static int outrun_handler_task(void *arg) {
    slow_handler *self = arg;
    bobbin_on_cancel(pull_then_linger, self);
    plug_task(&self->busy);
    if (!self->unregisters) return 0;
    bobbin_on_cancel(NULL, NULL);
    return self->handler_returned ? 0 : FAILURE;
}

TEST(unregistering_and_returning_wait_for_a_call_in_progress) {
    bobbin_pool *pool = POOL(0);
    for (int unregisters = 0; unregisters < 2; unregisters++) {
        slow_handler self = {.busy = PLUG, .unregisters = unregisters};
        bobbin_task *task = SUBMIT(pool, outrun_handler_task, &self, .cleanup = check_handler_returned);
        latch_wait(&self.busy.started);
        bobbin_cancel(task);
        CHECK_OK(wait_and_release(task));
    }
    bobbin_pool_destroy(pool);
}

static int register_and_return_task(void *calls) {
    bobbin_on_cancel(count_call, calls);
    return 0;
}

TEST(a_handler_ends_with_its_task_and_is_ignored_outside_one) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    atomic_int calls = 0;
    register_and_return_task(&calls);
    CHECK(!bobbin_cancelled());
    bobbin_task *finished = SUBMIT(pool, register_and_return_task, &calls, 0);
    CHECK_OK(bobbin_wait(finished));
    bobbin_task *next = START_CANCELLABLE(pool, 0);
    bobbin_cancel(finished);
    bobbin_cancel(next);
    CHECK_EQ(wait_and_release(next), BOBBIN_CANCELLED);
    CHECK_EQ(calls, 0);
    bobbin_release(finished);
    bobbin_pool_destroy(pool);
}

static void cancel_handler(void *task) {
    bobbin_cancel(task);
}

static int pass_cancellation_on_task(void *started) {
    bobbin_task *other = START_CANCELLABLE(NULL, 0);
    bobbin_on_cancel(cancel_handler, other);
    latch_count_down(started);
    int code = bobbin_wait(other);
    bobbin_on_cancel(NULL, NULL);
    bobbin_release(other);
    return code;
}

TEST(a_handler_may_call_the_library) {
    bobbin_pool *pool = POOL(.cpus = 2);
    latch started = LATCH(1);
    bobbin_task *task = SUBMIT(pool, pass_cancellation_on_task, &started, 0);
    latch_wait(&started);
    bobbin_cancel(task);
    CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

static void open_latch(void *gate) {
    latch_count_down(gate);
}

static int sleep_until_handler_task(void *unused) {
    (void)unused;
    latch interrupted = LATCH(1);
    bobbin_on_cancel(open_latch, &interrupted);
    latch_wait(&interrupted);
    bobbin_on_cancel(NULL, NULL);
    CHECK_EQ(interrupted.count, 0);
    CHECK(bobbin_cancelled());
    return BOBBIN_CANCELLED;
}

TEST(a_cancel_that_races_with_the_registration_is_never_lost) {
    bobbin_pool *pool = POOL(.cpus = 2);
    for (int round = 0; round < 3000; round++) {
        bobbin_task *task = SUBMIT(pool, sleep_until_handler_task, NULL, 0);
        for (int spin = round * 4; spin > 0 && !bobbin_started(task);) spin--;
        bobbin_cancel(task);
        CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
    }
    bobbin_pool_destroy(pool);
}

static int cancellable_arms_task(void *started) {
    return bobbin_join(NULL, await_cancel_task, started, sleep_until_handler_task, NULL);
}

TEST(cancellation_reaches_both_arms_of_a_join) {
    bobbin_pool *pool = POOL(.cpus = 2);
    latch started = LATCH(1);
    bobbin_task *task = SUBMIT(pool, cancellable_arms_task, &started, 0);
    latch_wait(&started);
    CHECK(!bobbin_ready(task, MOMENT));
    bobbin_cancel(task);
    CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

/* ---- Groups ---- */

TEST(the_first_failure_cancels_every_kind_of_member) {
    bobbin_pool *pool = POOL(.cpus = 4);
    bobbin_group *group = new_group(pool, BOBBIN_FAIL_FAST);
    bobbin_queue *manual = QUEUE(pool, .manual = true);
    bobbin_task *gate = new_promise(pool);
    for (int round = 0; round < 2; round++) {
        bobbin_task *members[] = {
            START_CANCELLABLE(pool, .group = group),
            SUBMIT(pool, sleep_until_handler_task, NULL, .group = group),
            SUBMIT(pool, forbidden_task, NULL, .group = group, .delay_ns = HOUR_NS),
            SUBMIT(pool, succeed_task, NULL, .group = group, .period_ns = MOMENT),
            SUBMIT(pool, forbidden_task, NULL, .group = group, AFTER(gate)),
            SUBMIT(pool, forbidden_task, NULL, .group = group, .queue = manual),
        };
        CHECK_OK(bobbin_group_post(group, fail_task, NULL));
        CHECK(bobbin_group_ready(group, BOBBIN_FOREVER));
        CHECK_EQ(RUN(pool, forbidden_task, NULL, .group = group), BOBBIN_CANCELLED);
        CHECK_EQ(bobbin_group_wait(group), FAILURE);
        for (int i = 0; i < LENGTH(members); i++) CHECK_EQ(wait_and_release(members[i]), BOBBIN_CANCELLED);
    }
    resolve_and_release(gate, 0);
    bobbin_queue_destroy(manual);
    bobbin_group_destroy(group);
    bobbin_pool_destroy(pool);
}

TEST(by_default_the_other_members_run_on) {
    bobbin_pool *pool = POOL(0);
    bobbin_group *group = new_group(pool, 0);
    CHECK_EQ(RUN(pool, fail_task, NULL, .group = group), FAILURE);
    CHECK_OK(RUN(pool, succeed_task, NULL, .group = group));
    CHECK_EQ(wait_and_destroy(group), FAILURE);
    bobbin_pool_destroy(pool);
}

TEST(nothing_behind_the_failure_in_a_serial_queue_starts) {
    bobbin_pool *pool = POOL(.cpus = 4);
    bobbin_group *group = new_group(pool, BOBBIN_FAIL_FAST);
    bobbin_queue *queue = QUEUE(pool, 0);
    for (int round = 0; round < 1000; round++) {
        POST(pool, fail_task, NULL, .group = group, .queue = queue);
        POST(pool, forbidden_task, NULL, .group = group, .queue = queue);
        CHECK_EQ(bobbin_group_wait(group), FAILURE);
    }
    bobbin_queue_destroy(queue);
    bobbin_group_destroy(group);
    bobbin_pool_destroy(pool);
}

static int fail_before_child_task(void *queue) {
    POST(NULL, succeed_task, NULL, .child = true, .queue = queue);
    return FAILURE;
}

TEST(a_failure_does_not_wait_for_its_children_to_cancel_the_group) {
    bobbin_pool *pool = POOL(.cpus = 2);
    bobbin_group *group = new_group(pool, BOBBIN_FAIL_FAST);
    bobbin_queue *queue = QUEUE(pool, 0);
    plug busy = PLUG;
    plug_queue(queue, &busy);
    POST(pool, fail_before_child_task, queue, .group = group, .queue = queue);
    POST(pool, forbidden_task, NULL, .group = group, .queue = queue);
    plug_pull(&busy);
    CHECK_EQ(bobbin_group_wait(group), FAILURE);
    bobbin_queue_destroy(queue);

    /* Nor does one that has no queue. Nobody runs this child. */
    queue = QUEUE(pool, .manual = true);
    POST(pool, fail_before_child_task, queue, .group = group);
    CHECK_EQ(wait_and_destroy(group), FAILURE);
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}
