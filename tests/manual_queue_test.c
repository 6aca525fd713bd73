/* Queues that an event loop runs. */
#include "inspect_support.h"
#include "task_support.h"

#ifndef _WIN32
#include <fcntl.h>
#include <poll.h>
#endif

typedef struct {
    bobbin_pool *pool;
    bobbin_queue *queue;
} loop;

static loop open_loop(void) {
    bobbin_pool *pool = POOL(.cpus = 2);
    return (loop){pool, QUEUE(pool, .manual = true)};
}

static void close_loop(loop self) {
    bobbin_queue_destroy(self.queue);
    bobbin_pool_destroy(self.pool);
}

/* Windows has no descriptor, so there a loop can only ask again. */
static void await_work(loop self) {
#ifdef _WIN32
    CHECK_EQ(bobbin_queue_fd(self.queue), BOBBIN_INVALID);
    sleep_us(1000);
#else
    CHECK_EQ(poll(&(struct pollfd){.fd = bobbin_queue_fd(self.queue), .events = POLLIN}, 1, -1), 1);
#endif
}

static void check_readable(loop self, bool expected) {
#ifdef _WIN32
    (void)self;
    (void)expected;
#else
    CHECK_EQ(poll(&(struct pollfd){.fd = bobbin_queue_fd(self.queue), .events = POLLIN}, 1, 0), expected);
#endif
}

TEST(tasks_run_in_order_and_only_when_asked) {
    loop self = open_loop();
    int turn = 0;
    check_readable(self, false);
    CHECK_EQ(bobbin_queue_run(self.queue, SIZE_MAX), 0);
    for (int i = 0; i < 10; i++) POST_IN_TURN(NULL, &turn, i, .queue = self.queue, .lane = (bobbin_lane)(i % 4));
    settle(self.pool);
    CHECK_EQ(bobbin_queue_run(self.queue, 0), 0);
    CHECK_EQ(turn, 0);
    CHECK_EQ(bobbin_queue_run(self.queue, 3), 3);
    check_readable(self, true);
    CHECK_EQ(bobbin_queue_run(self.queue, SIZE_MAX), 7);
    check_readable(self, false);
    CHECK_EQ(turn, 10);
    CHECK_EQ(stats_of(self.pool).completed, 10);
    CHECK_EQ(stats_of(self.pool).peak_threads, 0);
    close_loop(self);
}

static int requeue_task(void *queue) {
    POST(NULL, requeue_task, queue, .queue = queue);
    return 0;
}

TEST(tasks_that_become_ready_during_a_run_wait_for_the_next) {
    loop self = open_loop();
    for (int i = 0; i < 2; i++) requeue_task(self.queue);
    for (int round = 0; round < 3; round++) {
        CHECK_EQ(bobbin_queue_run(self.queue, SIZE_MAX), 2);
        check_readable(self, true);
    }
    close_loop(self);
}

TEST(every_completion_wakes_the_loop) {
    enum { REQUESTS = 20000, IN_FLIGHT = 8 };
    loop self = open_loop();
    pthread_t thread = pthread_self();
    for (size_t sent = 0, done = 0; done < REQUESTS; done += bobbin_queue_run(self.queue, SIZE_MAX)) {
        for (; sent < REQUESTS && sent - done < IN_FLIGHT + sent / 100; sent++) {
            bobbin_task *work = SUBMIT(self.pool, off_thread_task, &thread, 0);
            POST(self.pool, on_thread_task, &thread, AFTER(work), .queue = self.queue);
            bobbin_release(work);
        }
        await_work(self);
    }
    settle(self.pool);
    check_readable(self, false);
    close_loop(self);
}

static int third_run_fails_task(void *runs) {
    return ++*(int *)runs == 3 ? FAILURE : 0;
}

TEST(timers_wake_the_loop) {
    loop self = open_loop();
    int runs = 0;
    POST(NULL, forbidden_task, NULL, .queue = self.queue, .delay_ns = HOUR_NS);
    check_readable(self, false);
    bobbin_task *ticker =
        SUBMIT(NULL, third_run_fails_task, &runs, .queue = self.queue, .delay_ns = MOMENT, .period_ns = BOBBIN_MS(1));
    while (runs < 3) {
        await_work(self);
        CHECK_THAT(bobbin_queue_run(self.queue, SIZE_MAX), <=, 1);
    }
    CHECK_EQ(wait_and_release(ticker), FAILURE);
    close_loop(self);
}

TEST(a_cancelled_task_leaves_the_descriptor_quiet) {
    loop self = open_loop();
    bobbin_task *task = SUBMIT(NULL, forbidden_task, NULL, .queue = self.queue);
    check_readable(self, true);
    CHECK(bobbin_cancel(task));
    CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
    check_readable(self, false);
    CHECK_EQ(bobbin_queue_run(self.queue, SIZE_MAX), 0);
    close_loop(self);
}

static int use_the_pool_task(void *pool) {
    pthread_t self = pthread_self();
    CHECK(bobbin_current_pool() == pool);
    CHECK_OK(RUN(NULL, off_thread_task, &self, 0));
    POST(NULL, fail_task, NULL, .child = true);
    return 0;
}

TEST(a_manual_task_is_a_task_of_the_pool) {
    loop self = open_loop();
    bobbin_task *task = SUBMIT(NULL, use_the_pool_task, self.pool, .queue = self.queue);
    CHECK_EQ(bobbin_queue_run(self.queue, 1), 1);
    CHECK(!bobbin_current_pool());
    CHECK_EQ(wait_and_release(task), FAILURE);
    close_loop(self);
}

static int run_three_task(void *queue) {
    CHECK_EQ(bobbin_queue_run(queue, SIZE_MAX), 3);
    return 0;
}

TEST(the_pools_only_worker_may_be_the_loop) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_queue *queue = new_queue(pool, true);
    int turn = 0;
    for (int i = 0; i < 3; i++) POST_IN_TURN(pool, &turn, i, .queue = queue);
    CHECK_OK(run_on(pool, run_three_task, queue));
    settle(pool);
    CHECK_EQ(balanced_stats(pool).completed, 4);
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

static void *run_one(void *queue) {
    CHECK_EQ(bobbin_queue_run(queue, 1), 1);
    return NULL;
}

TEST(two_threads_that_run_one_queue_share_its_slot) {
    loop self = open_loop();
    plug busy = PLUG;
    POST(NULL, plug_task, &busy, .queue = self.queue);
    POST(NULL, succeed_task, NULL, .queue = self.queue);
    pthread_t other = start_thread(run_one, self.queue);
    latch_wait(&busy.started);
    CHECK_EQ(bobbin_queue_run(self.queue, SIZE_MAX), 0);
    plug_pull(&busy);
    join_thread(other);
    check_readable(self, true);
    run_one(self.queue);
    close_loop(self);
}

TEST(only_its_own_bound_limits_a_manual_queue) {
    bobbin_pool *pool = POOL(.capacity = 2, .overflow = BOBBIN_REJECT);
    loop self = {pool, QUEUE(pool, .manual = true, .capacity = 50)};
    bobbin_task_options options = {.queue = self.queue};
    for (int i = 0; i < 50; i++) CHECK_OK(bobbin_submit(pool, succeed_task, NULL, &options, NULL));
    CHECK_EQ(bobbin_submit(pool, forbidden_task, NULL, &options, NULL), BOBBIN_FULL);
    CHECK_OK(RUN(pool, succeed_task, NULL, 0));
    CHECK_EQ(bobbin_queue_run(self.queue, 1), 1);
    CHECK_OK(bobbin_submit(pool, succeed_task, NULL, &options, NULL));
    CHECK_EQ(bobbin_queue_run(self.queue, SIZE_MAX), 50);
    close_loop(self);
}

TEST(destroying_it_cancels_ready_and_future_tasks) {
    loop self = open_loop();
    atomic_int cleanups = 0;
    bobbin_task *gate = new_promise(self.pool);
    bobbin_task *ready = SUBMIT(NULL, forbidden_task, &cleanups, .queue = self.queue, .cleanup = count_cleanup);
    bobbin_task *future = SUBMIT(NULL, forbidden_task, NULL, .queue = self.queue, AFTER(gate));
    bobbin_queue_destroy(self.queue);
    CHECK_EQ(wait_and_release(ready), BOBBIN_CANCELLED);
    CHECK_EQ(cleanups, 1);
    resolve_and_release(gate, 0);
    CHECK_EQ(wait_and_release(future), BOBBIN_CANCELLED);
    bobbin_pool_destroy(self.pool);
}

static int destroy_queue_task(void *queue) {
    bobbin_queue_destroy(queue);
    return 0;
}

TEST(its_own_task_may_destroy_it) {
    loop self = open_loop();
    POST(NULL, destroy_queue_task, self.queue, .queue = self.queue);
    bobbin_task *next = SUBMIT(NULL, forbidden_task, NULL, .queue = self.queue);
    CHECK_EQ(bobbin_queue_run(self.queue, SIZE_MAX), 1);
    CHECK_EQ(wait_and_release(next), BOBBIN_CANCELLED);
    bobbin_pool_destroy(self.pool);
}

TEST(the_descriptor_is_closed_on_exec_and_with_the_queue) {
    loop self = open_loop();
    int descriptor = bobbin_queue_fd(self.queue);
    CHECK_EQ(bobbin_queue_fd(self.queue), descriptor);
#ifndef _WIN32
    CHECK_EQ(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
#endif
    close_loop(self);
#ifndef _WIN32
    CHECK_EQ(fcntl(descriptor, F_GETFD), -1);
#endif
}

static void *submit_in_vain(void *queue) {
    CHECK_EQ(bobbin_submit(NULL, forbidden_task, NULL, &(bobbin_task_options){.queue = queue}, NULL), BOBBIN_CLOSED);
    return NULL;
}

TEST(destroying_it_frees_a_blocked_submitter) {
    bobbin_pool *pool = POOL(.on_error = ignore_error);
    bobbin_queue *queue = QUEUE(pool, .manual = true, .capacity = 1);
    POST(pool, forbidden_task, NULL, .queue = queue);
    pthread_t submitter = start_thread(submit_in_vain, queue);
    EVENTUALLY(shows(bobbin_pool_dump, pool, "waiting for room"));
    bobbin_queue_destroy(queue);
    join_thread(submitter);
    bobbin_pool_destroy(pool);
}

static int run_inner_loop_task(void *depth) {
    if (!depth) return 0;
    loop inner = open_loop();
    POST(NULL, run_inner_loop_task, AS_ARG((intptr_t)depth - 1), .queue = inner.queue);
    CHECK_EQ(bobbin_queue_run(inner.queue, 1), 1);
    CHECK_OK(bobbin_pool_shutdown(inner.pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
    CHECK_EQ(stats_of(inner.pool).completed, 1);
    close_loop(inner);
    return 0;
}

TEST(the_loops_of_many_pools_nest_on_one_thread) {
    run_inner_loop_task(AS_ARG(10));
}
