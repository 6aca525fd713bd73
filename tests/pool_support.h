/* What the suites about pools and scheduling share. */
#ifndef BOBBIN_TESTS_POOL_SUPPORT_H
#define BOBBIN_TESTS_POOL_SUPPORT_H

#include "support.h"

#include <stdlib.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { SANITIZED = 1, ADDRESSES_CHECKED = 1 };
#elif defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
enum { SANITIZED = 1, ADDRESSES_CHECKED = 0 };
#else
enum { SANITIZED = 0, ADDRESSES_CHECKED = 0 };
#endif

#ifndef EMULATED
#define EMULATED 0
#endif

/* For counts that would take too long under a sanitizer or an emulator. */
#define SCALED(count) (SANITIZED || EMULATED ? (count) / 10 : (count))
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define AS_ARG(number) ((void *)(intptr_t)(number))
#define HOUR_NS BOBBIN_MS(3600 * 1000)

/* Gives something that must not happen the time to happen. */
static inline void linger(void) {
    sleep_us(20000);
}

static inline void burn_us(long us) {
    for (uint64_t end = now_ns() + (uint64_t)us * 1000; now_ns() < end;) continue;
}

static inline pthread_t start_thread(void *(*fn)(void *), void *arg) {
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, fn, arg));
    return thread;
}

static inline void join_thread(pthread_t thread) {
    CHECK_OK(pthread_join(thread, NULL));
}

/* Runs fn(arg) on `count` threads at once, and waits for them. */
static inline void on_threads(int count, void *(*fn)(void *), void *arg) {
    pthread_t threads[64];
    CHECK_THAT(count, <=, LENGTH(threads));
    for (int i = 0; i < count; i++) threads[i] = start_thread(fn, arg);
    for (int i = 0; i < count; i++) join_thread(threads[i]);
}

/* ---- Calls that must succeed ---- */

static inline void post(bobbin_pool *pool, bobbin_fn *fn, void *arg) {
    CHECK_OK(bobbin_post(pool, fn, arg));
}

static inline void post_many(bobbin_pool *pool, int count, bobbin_fn *fn, void *arg, bobbin_task_options options) {
    for (int i = 0; i < count; i++) CHECK_OK(bobbin_submit(pool, fn, arg, &options, NULL));
}
#define POST_MANY(pool, count, fn, arg, ...) post_many(pool, count, fn, arg, (bobbin_task_options){__VA_ARGS__})
#define POST(pool, fn, arg, ...) POST_MANY(pool, 1, fn, arg, __VA_ARGS__)

/* Runs fn(arg) as a task, and returns its code. */
static inline int run_on(bobbin_pool *pool, bobbin_fn *fn, void *arg) {
    return wait_and_release(SUBMIT(pool, fn, arg, 0));
}

static inline void settle(bobbin_pool *pool) {
    CHECK_OK(bobbin_pool_wait(pool, BOBBIN_FOREVER));
}

static inline bobbin_group *new_group(bobbin_pool *pool, unsigned flags) {
    bobbin_group *group;
    CHECK_OK(bobbin_group_create(pool, flags, &group));
    return group;
}

static inline bobbin_task *new_promise(bobbin_pool *pool) {
    bobbin_task *promise;
    CHECK_OK(bobbin_promise(pool, NULL, &promise));
    return promise;
}

static inline bobbin_queue *new_queue(bobbin_pool *pool, bool manual) {
    bobbin_queue *queue;
    CHECK_OK(bobbin_queue_create(pool, &(bobbin_queue_options){.manual = manual}, &queue));
    return queue;
}

/* Returns only if the pool runs `count` tasks of the lane at once. */
static inline void meet_on(bobbin_pool *pool, int count, bobbin_lane lane) {
    latch barrier = LATCH(count);
    POST_MANY(pool, count, meet_task, &barrier, .lane = lane);
    settle(pool);
}

/* The counts of a quiet pool must add up. */
static inline bobbin_stats balanced_stats(bobbin_pool *pool) {
    bobbin_stats stats = stats_of(pool);
    CHECK_EQ(stats.submitted, stats.completed + stats.failed + stats.cancelled + stats.dropped + stats.queued);
    return stats;
}

/* ---- Tasks ---- */

static inline int idle_task(void *unused) {
    (void)unused;
    return 0;
}

static inline int await_latch_task(void *gate) {
    latch_wait(gate);
    return 0;
}

static inline int count_down_task(void *gate) {
    latch_count_down(gate);
    return 0;
}

static inline int await_handle_task(void *task) {
    return bobbin_wait(task);
}

/* Keeps its core until the counter is not zero. */
static inline int spin_task(void *counter) {
    while (!*(atomic_int *)counter) continue;
    return 0;
}

static inline int burn_task(void *us) {
    burn_us((long)(intptr_t)us);
    return 0;
}

static inline int sleep_task(void *us) {
    sleep_us((long)(intptr_t)us);
    return 0;
}

static inline int await_cancel_task(void *started) {
    latch_count_down(started);
    EVENTUALLY(bobbin_cancelled());
    return BOBBIN_CANCELLED;
}

/* Stores a number that is above 0 and above every earlier one. */
static inline int stamp_task(void *stamp) {
    static atomic_int last;
    *(int *)stamp = ++last;
    return 0;
}

static inline int count_stamps_before(const int *stamps, int count, int limit) {
    int before = 0;
    for (int i = 0; i < count; i++) before += stamps[i] && stamps[i] < limit;
    return before;
}

static inline void check_ascending(const int *stamps, int count) {
    for (int i = 0; i < count; i++) CHECK_THAT(stamps[i], >, i ? stamps[i - 1] : 0);
}

static inline int note_pool_task(void *pool) {
    *(bobbin_pool **)pool = bobbin_current_pool();
    return 0;
}

static inline bobbin_pool *shared_pool(void) {
    bobbin_pool *pool = NULL;
    CHECK_OK(run_on(NULL, note_pool_task, &pool));
    return pool;
}

/* Submits itself again until told to stop. */
typedef struct {
    atomic_int stop, runs;
    bobbin_task_options options;
} reposter;

static inline int repost_task(void *arg) {
    reposter *self = arg;
    self->runs++;
    return self->stop ? 0 : bobbin_submit(NULL, repost_task, self, &self->options, NULL);
}

/* ---- What became of one task ---- */

typedef struct {
    atomic_int runs, cleanups;
    int code;
    pthread_t ran_on, cleaned_on;
} fate;

static inline int fate_task(void *arg) {
    fate *self = arg;
    self->ran_on = pthread_self();
    self->runs++;
    return 0;
}

static inline void fate_cleanup(void *arg, int code) {
    fate *self = arg;
    self->cleaned_on = pthread_self();
    self->code = code;
    self->cleanups++;
}

#define CHECK_FATE(self, expected_runs, expected_code)                                                                 \
    do {                                                                                                               \
        CHECK_EQ((self).cleanups, 1);                                                                                  \
        CHECK_EQ((self).runs, expected_runs);                                                                          \
        CHECK_EQ((self).code, expected_code);                                                                          \
    } while (0)

#define CHECK_ERRORS(log, expected_count, expected_code)                                                               \
    do {                                                                                                               \
        CHECK_EQ((log).count, expected_count);                                                                         \
        CHECK_EQ((log).last_code, expected_code);                                                                      \
    } while (0)

/* ---- How many are inside at once; as hooks, how many workers ---- */

typedef struct {
    atomic_int inside, peak, entries;
} gauge;

static inline int gauge_enter(void *arg, unsigned index) {
    gauge *self = arg;
    (void)index;
    self->entries++;
    int inside = ++self->inside;
    for (int peak = self->peak; peak < inside && !atomic_compare_exchange_weak(&self->peak, &peak, inside);) continue;
    return 0;
}

static inline void gauge_leave(void *arg, unsigned index) {
    (void)index;
    ((gauge *)arg)->inside--;
}
#define WATCHED_BY(workers) .on_thread_start = gauge_enter, .on_thread_stop = gauge_leave, .user = (workers)

static inline void ignore_error(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    (void)user, (void)name, (void)fn, (void)arg, (void)code;
}
#define LOGGING_TO(log) .on_error = log_error, .user = (log)

/* ---- Fibonacci numbers by joins: `number` holds n on the way in, and the result on the way out ---- */

static inline int fib_by_join(void *number) {
    int *n = number;
    if (*n < 2) return 0;
    int a = *n - 1;
    int b = *n - 2;
    int code = bobbin_join(NULL, fib_by_join, &a, fib_by_join, &b);
    *n = a + b;
    return code;
}

/* ---- A join whose second arm runs on another thread ---- */

typedef struct {
    bobbin_fn *fn;
    void *arg;
    pthread_t joiner;
    atomic_bool stolen;
} theft;

static inline int theft_bait(void *arg) {
    for (int i = 0; i < 50 && !((theft *)arg)->stolen; i++) sleep_us(100);
    return 0;
}

static inline int theft_arm(void *arg) {
    theft *self = arg;
    if (pthread_equal(pthread_self(), self->joiner)) return 0;
    self->stolen = true;
    return self->fn(self->arg);
}

/* Joins until a thief takes the second arm and runs fn(arg) in it. Returns that join's code. */
static inline int join_stolen(bobbin_pool *pool, bobbin_fn *fn, void *arg) {
    theft attempt = {.fn = fn, .arg = arg, .joiner = pthread_self()};
    int code = 0;
    while (!attempt.stolen) code = bobbin_join(pool, theft_bait, &attempt, theft_arm, &attempt);
    return code;
}

#endif
