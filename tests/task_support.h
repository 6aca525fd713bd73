/* What the suites about tasks, timers and queues need beyond pool_support.h. */
#ifndef BOBBIN_TESTS_TASK_SUPPORT_H
#define BOBBIN_TESTS_TASK_SUPPORT_H

#include "pool_support.h"

enum { FAILURE = 42, OTHER_FAILURE = 43 };

/* How long a test gives something that must not happen. */
#define MOMENT BOBBIN_MS(5)
#define TASKS(...) ((bobbin_task *const[]){__VA_ARGS__})
/* In a bobbin_task_options. */
#define AFTER(...) .after = TASKS(__VA_ARGS__), .after_count = sizeof TASKS(__VA_ARGS__) / sizeof(void *)
#define RUN(pool, fn, arg, ...) wait_and_release(SUBMIT(pool, fn, arg, __VA_ARGS__))

static inline void resolve_and_release(bobbin_task *promise, int code) {
    CHECK_OK(bobbin_resolve(promise, code));
    bobbin_release(promise);
}

static inline int wait_and_destroy(bobbin_group *group) {
    int code = bobbin_group_wait(group);
    bobbin_group_destroy(group);
    return code;
}

static inline bobbin_queue *make_queue(bobbin_pool *pool, bobbin_queue_options options) {
    bobbin_queue *queue;
    CHECK_OK(bobbin_queue_create(pool, &options, &queue));
    return queue;
}
#define QUEUE(pool, ...) make_queue(pool, (bobbin_queue_options){__VA_ARGS__})

/* Holds one of a queue's slots until plug_pull(). */
static inline void plug_queue(bobbin_queue *queue, plug *self) {
    POST(NULL, plug_task, self, .queue = queue);
    latch_wait(&self->started);
}

/* ---- Tasks ---- */

static inline int succeed_task(void *unused) {
    (void)unused;
    return 0;
}

static inline int fail_task(void *unused) {
    (void)unused;
    return FAILURE;
}

static inline int forbidden_task(void *unused) {
    (void)unused;
    check_fail(__FILE__, __LINE__, "a task ran that must not", 0, 0);
}

/* Submits a task that runs until it is cancelled, and waits for it to start. */
static inline bobbin_task *start_cancellable(bobbin_pool *pool, bobbin_task_options options) {
    latch started = LATCH(1);
    bobbin_task *task = submit_with(pool, await_cancel_task, &started, options);
    latch_wait(&started);
    return task;
}
#define START_CANCELLABLE(pool, ...) start_cancellable(pool, (bobbin_task_options){__VA_ARGS__})

static inline void count_cleanup(void *counter, int code) {
    (void)code;
    count_task(counter);
}

static inline void count_call(void *counter) {
    count_task(counter);
}

/* A `destroy` for a copy that holds a pointer to a counter. */
static inline void count_through_copy(void *copy) {
    count_task(*(void **)copy);
}

/* ---- Tasks that must start in a given order. `turn` is plain, so ThreadSanitizer checks each hand-over ---- */

typedef struct {
    int *turn;
    int number;
} ticket;

static inline int take_turn_task(void *arg) {
    ticket *mine = arg;
    CHECK_EQ((*mine->turn)++, mine->number);
    return 0;
}
#define SUBMIT_IN_TURN(pool, turn, number, ...)                                                                        \
    SUBMIT(pool, take_turn_task, (&(ticket){turn, number}), .copy = sizeof(ticket), __VA_ARGS__)
#define POST_IN_TURN(...) bobbin_release(SUBMIT_IN_TURN(__VA_ARGS__))

/* ---- Tasks that must, or must not, run on a given thread ---- */

static inline int on_thread_task(void *thread) {
    CHECK(pthread_equal(pthread_self(), *(pthread_t *)thread));
    return 0;
}

static inline int off_thread_task(void *thread) {
    CHECK(!pthread_equal(pthread_self(), *(pthread_t *)thread));
    return 0;
}

#endif
