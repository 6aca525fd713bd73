/* What the suites of the loop and the algorithms share. */
#ifndef BOBBIN_TESTS_ALGO_SUPPORT_H
#define BOBBIN_TESTS_ALGO_SUPPORT_H

#include "support.h"

#include <stdlib.h>
#include <string.h>

enum { FAILURE = 42 };

static inline void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    CHECK(memory);
    return memory;
}

static inline size_t random_below(uint64_t *seed, size_t limit) {
    return (size_t)(random_next(seed) % limit);
}

/* Below 2^bits, and as likely to be small as large. */
static inline size_t random_size(uint64_t *seed, unsigned bits) {
    return random_below(seed, (size_t)1 << random_below(seed, bits + 1));
}

static inline void raise_to(atomic_int *peak, int value) {
    int seen = *peak;
    while (seen < value && !atomic_compare_exchange_weak(peak, &seen, value)) continue;
}

/* Calls `check` with pools of one thread, of a few, and of more than the machine may have cores. */
static inline void with_each_pool(void (*check)(bobbin_pool *)) {
    static const bobbin_pool_options shapes[] = {{.max_threads = 1}, {.cpus = 2}, {.cpus = 7}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        bobbin_pool *pool = make_pool(shapes[i]);
        check(pool);
        bobbin_pool_destroy(pool);
    }
}

static inline bobbin_pool *closed_pool(void) {
    bobbin_pool *pool = POOL(.cpus = 2);
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
    return pool;
}

static inline bobbin_task **cancellable_task(void) {
    static bobbin_task *task;
    return &task;
}

/* Runs `fn` as a task that cancel_running_task() can name, and returns its code. */
static inline int run_cancellable(bobbin_pool *pool, bobbin_fn *fn, void *arg) {
    bobbin_task *start;
    CHECK_OK(bobbin_promise(pool, NULL, &start));
    *cancellable_task() = SUBMIT(pool, fn, arg, .after = &start, .after_count = 1);
    CHECK_OK(bobbin_resolve(start, 0));
    bobbin_release(start);
    return wait_and_release(*cancellable_task());
}

static inline void cancel_running_task(void) {
    bobbin_cancel(*cancellable_task());
}

/* Ways for a callback to end its algorithm early. */
typedef enum { BY_FAILING, BY_CANCELLING, BY_EXITING } ending;

/* Returns what the callback should. */
static inline int end_early(ending how) {
    if (how == BY_EXITING) pthread_exit(NULL);
    if (how == BY_CANCELLING) cancel_running_task();
    return how == BY_FAILING ? FAILURE : 0;
}

static inline int code_of_ending(ending how) {
    return how == BY_FAILING ? FAILURE : how == BY_CANCELLING ? BOBBIN_CANCELLED : BOBBIN_ABORTED;
}

/* A stretch of indices: a value that shows any gap, overlap or change of order. The identity is all zeros. */
typedef struct {
    size_t begin, end;
} stretch;

static inline void stretch_extend(stretch *self, size_t begin, size_t end) {
    CHECK(begin < end);
    if (self->end == 0) {
        self->begin = begin;
    } else {
        CHECK_EQ(self->end, begin);
    }
    self->end = end;
}

static inline void stretch_combine(void *arg, void *left, const void *right) {
    const stretch *next = right;
    (void)arg;
    stretch_extend(left, next->begin, next->end);
}

/* Terms of such different sizes that any change of grouping shows in their sum. */
static inline double rough_term(size_t index) {
    uint64_t seed = index;
    uint64_t bits = random_next(&seed);
    return (double)(int32_t)(bits >> 32) / 3 * (double)(1U << (bits & 31));
}

static inline void add_doubles(void *arg, void *left, const void *right) {
    (void)arg;
    *(double *)left += *(const double *)right;
}

static inline uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
