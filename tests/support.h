/* What most suites need: latches, polling, seeded numbers, and pools that record their errors. */
#ifndef BOBBIN_TESTS_SUPPORT_H
#define BOBBIN_TESTS_SUPPORT_H

#include "bobbin.h"
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

static inline void sleep_us(long us) {
    struct timespec span = {us / 1000000, us % 1000000 * 1000};
    nanosleep(&span, NULL);
}

static inline uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* Waits for something that must come true. The case's time limit is the watchdog. */
#define EVENTUALLY(condition)                                                                                          \
    while (!(condition)) sleep_us(100)

/* Opens once it has been counted down to zero. The pool is not told of its waits. */
typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t opened;
    int count;
} latch;
#define LATCH(count)                                                                                                   \
    { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, count }

static inline void latch_count_down(latch *self) {
    pthread_mutex_lock(&self->mutex);
    if (--self->count == 0) pthread_cond_broadcast(&self->opened);
    pthread_mutex_unlock(&self->mutex);
}

static inline void latch_wait(latch *self) {
    pthread_mutex_lock(&self->mutex);
    while (self->count > 0) pthread_cond_wait(&self->opened, &self->mutex);
    pthread_mutex_unlock(&self->mutex);
}

/* SplitMix64. */
static inline uint64_t random_next(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

static inline bobbin_pool *make_pool(bobbin_pool_options options) {
    bobbin_pool *pool;
    CHECK_OK(bobbin_pool_create(&options, &pool));
    return pool;
}
#define POOL(...) make_pool((bobbin_pool_options){__VA_ARGS__})

static inline bobbin_task *submit_with(bobbin_pool *pool, bobbin_fn *fn, void *arg, bobbin_task_options options) {
    bobbin_task *task;
    CHECK_OK(bobbin_submit(pool, fn, arg, &options, &task));
    return task;
}
#define SUBMIT(pool, fn, arg, ...) submit_with(pool, fn, arg, (bobbin_task_options){__VA_ARGS__})

static inline int wait_and_release(bobbin_task *task) {
    int code = bobbin_wait(task);
    bobbin_release(task);
    return code;
}

static inline bobbin_stats stats_of(bobbin_pool *pool) {
    bobbin_stats stats;
    CHECK_OK(bobbin_pool_stats(pool, &stats));
    return stats;
}

/* ---- Tasks ---- */

static inline int count_task(void *counter) {
    atomic_fetch_add((atomic_int *)counter, 1);
    return 0;
}

static inline int return_task(void *code) {
    return (int)(intptr_t)code;
}

static inline int meet_task(void *barrier) {
    latch_count_down(barrier);
    latch_wait(barrier);
    return 0;
}

/* Keeps a worker busy from plug_in() until plug_pull(), so that what is submitted meanwhile stays queued. */
typedef struct {
    latch started, pulled;
} plug;
#define PLUG                                                                                                           \
    { LATCH(1), LATCH(1) }

static inline int plug_task(void *arg) {
    plug *self = arg;
    latch_count_down(&self->started);
    latch_wait(&self->pulled);
    return 0;
}

static inline void plug_in(bobbin_pool *pool, plug *self) {
    CHECK_OK(bobbin_post(pool, plug_task, self));
    latch_wait(&self->started);
}

static inline void plug_pull(plug *self) {
    latch_count_down(&self->pulled);
}

/* ---- An on_error that records; its `user` is an error_log ---- */

typedef struct {
    atomic_int count, last_code;
    void *_Atomic last_arg;
} error_log;

static inline void log_error(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    error_log *log = user;
    (void)name;
    (void)fn;
    log->last_code = code;
    log->last_arg = arg;
    log->count++;
}

#endif
