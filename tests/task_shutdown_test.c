/* What a shutdown does with timers, promises, dependants, children and queues. */
#include "task_support.h"

#define FOR_EACH_MODE(mode) for (bobbin_shutdown_mode mode = BOBBIN_DRAIN; (mode) <= BOBBIN_DISCARD; (mode)++)

static void shut_down(bobbin_pool *pool, bobbin_shutdown_mode mode) {
    CHECK_OK(bobbin_pool_shutdown(pool, mode, BOBBIN_FOREVER));
}

static int code_of_finished(bobbin_task *task) {
    CHECK(bobbin_ready(task, 0));
    return wait_and_release(task);
}

TEST(timers_stop_and_are_cleaned_up) {
    FOR_EACH_MODE(mode) {
        error_log errors = {0};
        bobbin_pool *pool = POOL(LOGGING_TO(&errors), .cpus = 2);
        atomic_int cleanups = 0;
        bobbin_task *timers[] = {
            SUBMIT(pool, forbidden_task, &cleanups, .cleanup = count_cleanup, .delay_ns = HOUR_NS),
            SUBMIT(pool, succeed_task, &cleanups, .cleanup = count_cleanup, .period_ns = HOUR_NS),
            SUBMIT(pool, succeed_task, &cleanups, .cleanup = count_cleanup, .period_ns = 1),
        };
        POST(pool, forbidden_task, &errors, .delay_ns = HOUR_NS);
        EVENTUALLY(bobbin_started(timers[1]) && bobbin_started(timers[2]));
        shut_down(pool, mode);
        CHECK_EQ(cleanups, LENGTH(timers));
        for (int i = 0; i < LENGTH(timers); i++) CHECK_EQ(code_of_finished(timers[i]), BOBBIN_CANCELLED);
        CHECK_EQ(errors.count, 1);
        CHECK_EQ(errors.last_code, BOBBIN_CANCELLED);
        CHECK(errors.last_arg == &errors);
        bobbin_pool_destroy(pool);
    }
}

TEST(a_cleanup_runs_even_if_the_pool_never_had_a_worker) {
    FOR_EACH_MODE(mode) {
        bobbin_pool *pool = POOL(0);
        atomic_int cleanups = 0;
        POST(pool, forbidden_task, &cleanups, .cleanup = count_cleanup, .delay_ns = HOUR_NS);
        shut_down(pool, mode);
        CHECK_EQ(cleanups, 1);
        bobbin_pool_destroy(pool);
    }
}

TEST(open_promises_close_and_free_their_waiters) {
    FOR_EACH_MODE(mode) {
        bobbin_pool *pool = POOL(.cpus = 2);
        bobbin_task *promise = new_promise(pool);
        bobbin_task *waiter = SUBMIT(pool, await_handle_task, promise, 0);
        bobbin_task *dependant = SUBMIT(pool, forbidden_task, NULL, AFTER(promise));
        bobbin_task *handler = SUBMIT(pool, succeed_task, NULL, AFTER(promise), .always = true);
        EVENTUALLY(bobbin_started(waiter));
        shut_down(pool, mode);
        CHECK_EQ(bobbin_resolve(promise, 0), BOBBIN_CLOSED);
        CHECK_EQ(code_of_finished(waiter), BOBBIN_CLOSED);
        CHECK_EQ(code_of_finished(promise), BOBBIN_CLOSED);
        CHECK_EQ(code_of_finished(dependant), mode == BOBBIN_DRAIN ? BOBBIN_CLOSED : BOBBIN_CANCELLED);
        CHECK_EQ(code_of_finished(handler), mode == BOBBIN_DRAIN ? 0 : BOBBIN_CANCELLED);
        bobbin_pool_destroy(pool);
    }
}

TEST(a_drain_closes_the_promise_that_holds_the_only_thread_and_then_runs_the_rest) {
    for (int lane = BOBBIN_LANE_AUTO; lane <= BOBBIN_LANE_IO; lane++) {
        bobbin_pool *pool = POOL(.max_threads = 1, .on_error = ignore_error);
        bobbin_task *promise = new_promise(pool);
        bobbin_task *waiter = SUBMIT(pool, await_handle_task, promise, 0);
        EVENTUALLY(bobbin_started(waiter));
        bobbin_task *behind = SUBMIT(pool, succeed_task, NULL, .lane = (bobbin_lane)lane);
        shut_down(pool, BOBBIN_DRAIN);
        CHECK_EQ(code_of_finished(waiter), BOBBIN_CLOSED);
        CHECK_OK(code_of_finished(behind));
        bobbin_release(promise);
        bobbin_pool_destroy(pool);
    }
}

TEST(a_draining_pool_refuses_a_dependant_of_a_task_that_still_runs) {
    bobbin_pool *pool = POOL(0);
    plug busy = PLUG;
    bobbin_task *running = SUBMIT(pool, plug_task, &busy, 0);
    CHECK_EQ(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, 0), BOBBIN_TIMEOUT);
    CHECK_EQ(bobbin_submit(pool, forbidden_task, NULL, &(bobbin_task_options){AFTER(running)}, NULL), BOBBIN_CLOSED);
    plug_pull(&busy);
    shut_down(pool, BOBBIN_DRAIN);
    CHECK_OK(code_of_finished(running));
    CHECK_EQ(balanced_stats(pool).rejected, 1);
    bobbin_pool_destroy(pool);
}

TEST(a_closed_pool_makes_nothing_new) {
    bobbin_pool *pool = POOL(0);
    shut_down(pool, BOBBIN_DRAIN);
    bobbin_task *task;
    bobbin_queue *queue;
    CHECK_EQ(bobbin_promise(pool, NULL, &task), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_queue_create(pool, NULL, &queue), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_submit(pool, forbidden_task, NULL, &(bobbin_task_options){.delay_ns = 1}, &task), BOBBIN_CLOSED);
    CHECK(!task);
    bobbin_pool_destroy(pool);
}

/* ---- Work that is still running when the pool closes ---- */

typedef struct {
    plug busy;
    bobbin_fn *then;
    void *arg;
} straggler;

static int straggler_task(void *arg) {
    straggler *self = arg;
    plug_task(&self->busy);
    return self->then(self->arg);
}

static bobbin_task *start_straggler(bobbin_pool *pool, straggler *self) {
    bobbin_task *task = SUBMIT(pool, straggler_task, self, 0);
    latch_wait(&self->busy.started);
    return task;
}

static void shut_down_around(bobbin_pool *pool, bobbin_shutdown_mode mode, plug *busy) {
    CHECK_EQ(bobbin_pool_shutdown(pool, mode, MOMENT), BOBBIN_TIMEOUT);
    plug_pull(busy);
    shut_down(pool, mode);
}

static int resolve_task(void *promise) {
    return bobbin_resolve(promise, 0);
}

TEST(a_promise_stays_open_while_a_task_could_resolve_it) {
    FOR_EACH_MODE(mode) {
        bobbin_pool *pool = POOL(0);
        bobbin_task *promise = new_promise(pool);
        straggler resolver = {PLUG, resolve_task, promise};
        bobbin_task *task = start_straggler(pool, &resolver);
        shut_down_around(pool, mode, &resolver.busy);
        CHECK_OK(code_of_finished(task));
        CHECK_OK(code_of_finished(promise));
        bobbin_pool_destroy(pool);
    }
}

static int add_work_task(void *unused) {
    bobbin_queue *queue = QUEUE(NULL, 0);
    CHECK_OK(RUN(NULL, succeed_task, unused, .queue = queue));
    bobbin_queue_destroy(queue);
    CHECK_EQ(RUN(NULL, forbidden_task, NULL, .delay_ns = HOUR_NS), BOBBIN_CANCELLED);
    CHECK_EQ(RUN(NULL, succeed_task, NULL, .period_ns = 1), BOBBIN_CANCELLED);
    for (int i = 0; i < 2; i++) CHECK_EQ(wait_and_release(new_promise(NULL)), BOBBIN_CLOSED);
    POST(NULL, fail_task, NULL, .child = true);
    return 0;
}

TEST(a_drain_takes_new_work_from_tasks_but_waits_for_no_timer_or_promise) {
    bobbin_pool *pool = POOL(0);
    straggler adder = {PLUG, add_work_task, NULL};
    bobbin_task *task = start_straggler(pool, &adder);
    shut_down_around(pool, BOBBIN_DRAIN, &adder.busy);
    CHECK_EQ(code_of_finished(task), FAILURE);
    bobbin_pool_destroy(pool);
}

TEST(graphs_and_queues_run_in_a_drain_and_not_in_a_discard) {
    FOR_EACH_MODE(mode) {
        bobbin_pool *pool = POOL(.cpus = 2);
        bobbin_queue *queue = QUEUE(pool, 0);
        plug busy = PLUG;
        plug_queue(queue, &busy);
        int turn = 0;
        bobbin_task *tasks[100];
        for (int i = 0; i < 50; i++) tasks[i] = SUBMIT_IN_TURN(pool, &turn, i, .queue = queue);
        for (int i = 50; i < 100; i++) tasks[i] = SUBMIT_IN_TURN(pool, &turn, i, AFTER(tasks[i - 1]), .always = true);
        shut_down_around(pool, mode, &busy);
        for (int i = 0; i < 100; i++) CHECK_EQ(code_of_finished(tasks[i]), mode == BOBBIN_DRAIN ? 0 : BOBBIN_CANCELLED);
        CHECK_EQ(turn, mode == BOBBIN_DRAIN ? 100 : 0);
        bobbin_queue_destroy(queue);
        bobbin_pool_destroy(pool);
    }
}

static void pull_handler(void *busy) {
    plug_pull(busy);
}

static int interruptible_task(void *busy) {
    bobbin_on_cancel(pull_handler, busy);
    plug_task(busy);
    return bobbin_cancelled() ? 0 : FAILURE;
}

TEST(only_a_discard_calls_the_handlers) {
    error_log errors = {0};
    bobbin_pool *pool = POOL(LOGGING_TO(&errors), .cpus = 2);
    plug posted = PLUG, submitted = PLUG;
    post(pool, interruptible_task, &posted);
    bobbin_task *task = SUBMIT(pool, interruptible_task, &submitted, 0);
    latch_wait(&posted.started);
    latch_wait(&submitted.started);
    CHECK_EQ(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, MOMENT), BOBBIN_TIMEOUT);
    shut_down(pool, BOBBIN_DISCARD);
    CHECK_OK(code_of_finished(task));
    CHECK_EQ(errors.count, 0);
    bobbin_pool_destroy(pool);
}

static int await_cancel_range(void *started, size_t begin, size_t end, unsigned slot) {
    (void)begin, (void)end, (void)slot;
    return await_cancel_task(started);
}

typedef struct {
    bobbin_pool *other;
    latch started;
} excursion;

static int loop_elsewhere_task(void *arg) {
    excursion *self = arg;
    return bobbin_for(self->other, 1, await_cancel_range, &self->started, NULL);
}

TEST(a_discard_reaches_a_tasks_loop_on_another_pool) {
    bobbin_pool *pool = POOL(0);
    excursion trip = {POOL(0), LATCH(1)};
    bobbin_task *task = SUBMIT(pool, loop_elsewhere_task, &trip, 0);
    latch_wait(&trip.started);
    shut_down(pool, BOBBIN_DISCARD);
    CHECK_EQ(code_of_finished(task), BOBBIN_CANCELLED);
    bobbin_pool_destroy(trip.other);
    bobbin_pool_destroy(pool);
}

static int discard_range(void *runs, size_t begin, size_t end, unsigned slot) {
    (void)begin, (void)end, (void)slot;
    CHECK_EQ(bobbin_pool_shutdown(bobbin_current_pool(), BOBBIN_DISCARD, BOBBIN_FOREVER), BOBBIN_DEADLOCK);
    return count_task(runs);
}

TEST(a_discard_stops_an_outside_threads_loop) {
    bobbin_pool *pool = POOL(.cpus = 1);
    atomic_int runs = 0;
    CHECK_EQ(bobbin_for(pool, SIZE_MAX, discard_range, &runs, NULL), BOBBIN_CANCELLED);
    CHECK_EQ(runs, 1);
    bobbin_pool_destroy(pool);
}

TEST(timeouts_still_fire_during_a_drain) {
    bobbin_pool *pool = POOL(0);
    latch started = LATCH(1);
    bobbin_task *task = SUBMIT(pool, await_cancel_task, &started, .timeout_ns = 4 * MOMENT);
    shut_down(pool, BOBBIN_DRAIN);
    CHECK_EQ(code_of_finished(task), started.count ? BOBBIN_TIMEOUT : BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

/* ---- Work that the pool cannot finish by itself ---- */

TEST(no_shutdown_waits_for_a_manual_queue_and_its_tasks_still_end_once) {
    FOR_EACH_MODE(mode) {
        bobbin_pool *pool = POOL(0);
        bobbin_queue *queue = QUEUE(pool, .manual = true);
        atomic_int cleanups = 0;
        bobbin_task *manual = SUBMIT(pool, succeed_task, &cleanups, .queue = queue, .cleanup = count_cleanup);
        bobbin_task *dependant = SUBMIT(pool, succeed_task, &cleanups, AFTER(manual), .cleanup = count_cleanup);
        shut_down(pool, mode);
        bobbin_pool_destroy(pool);
        size_t ran = bobbin_queue_run(queue, SIZE_MAX);
        if (mode == BOBBIN_DISCARD) CHECK_EQ(ran, 0);
        bobbin_queue_destroy(queue);
        CHECK_EQ(code_of_finished(manual), ran ? 0 : BOBBIN_CANCELLED);
        CHECK(code_of_finished(dependant) != 0);
        CHECK_EQ(cleanups, 2);
    }
}

TEST(no_shutdown_hangs_on_a_task_that_waits_for_a_manual_one) {
    FOR_EACH_MODE(mode) {
        bobbin_pool *pool = POOL(0);
        bobbin_queue *queue = QUEUE(pool, .manual = true);
        bobbin_task *manual = SUBMIT(pool, forbidden_task, NULL, .queue = queue);
        bobbin_task *waiter = SUBMIT(pool, await_handle_task, manual, 0);
        EVENTUALLY(bobbin_started(waiter));
        shut_down(pool, mode);
        CHECK_EQ(code_of_finished(waiter), BOBBIN_CANCELLED);
        bobbin_release(manual);
        bobbin_queue_destroy(queue);
        bobbin_pool_destroy(pool);
    }
}

TEST(a_dependant_of_another_pools_task_ends_once) {
    FOR_EACH_MODE(mode) {
        bobbin_pool *pool = POOL(0), *other = POOL(0);
        atomic_int cleanups = 0;
        bobbin_task *foreign = new_promise(other);
        bobbin_task *dependant = SUBMIT(pool, forbidden_task, &cleanups, AFTER(foreign), .cleanup = count_cleanup);
        shut_down(pool, mode);
        bobbin_pool_destroy(pool);
        resolve_and_release(foreign, 0);
        CHECK(wait_and_release(dependant) != 0);
        CHECK_EQ(cleanups, 1);
        bobbin_pool_destroy(other);
    }
}

typedef struct {
    bobbin_pool *pool;
    bobbin_task *promise;
} late_arrival;

static void *drain_in_vain(void *pool) {
    CHECK_EQ(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_MS(50)), BOBBIN_TIMEOUT);
    return NULL;
}

/* Runs once the task is accepted, and before any queue has it. */
static void construct_during_a_drain(void *copy, void *arg) {
    *(late_arrival *)copy = *(late_arrival *)arg;
    join_thread(start_thread(drain_in_vain, ((late_arrival *)arg)->pool));
}

static int keep_promise_task(void *arg) {
    return bobbin_resolve(((late_arrival *)arg)->promise, 0);
}

TEST(a_drain_leaves_promises_open_for_a_task_on_its_way_in) {
    bobbin_pool *pool = POOL(0);
    late_arrival late = {pool, new_promise(pool)};
    CHECK_OK(RUN(pool, keep_promise_task, &late, .copy = sizeof late, .construct = construct_during_a_drain));
    CHECK_OK(wait_and_release(late.promise));
    bobbin_pool_destroy(pool);
}
