/* Runs C code under Relacy. A scenario is an ordinary function, which is run many times, each with another schedule and
 * other choices of stale values. It fails on a false REQUIRE, a data race on any plain memory, a use of freed memory, a
 * leak, a deadlock or a livelock.
 *
 * The environment variable MODEL_RUNS replaces the number of runs. tools/weaken.py sets MODEL_SITES and MODEL_WEAKEN.
 */
#ifndef BOBBIN_TESTS_MODEL_H
#define BOBBIN_TESTS_MODEL_H

#include "check.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MODEL_THREADS = 7 }; /* that one run may start */

typedef enum { MODEL_PASSED, MODEL_FALSE, MODEL_RACE, MODEL_FREED, MODEL_LEAK, MODEL_STUCK } model_verdict;

/* Prints the steps of a run that fails, unless that is the verdict expected. */
void model_expect(model_verdict expected, void (*scenario)(void), unsigned runs);

static inline void model_check(void (*scenario)(void), unsigned runs) {
    model_expect(MODEL_PASSED, scenario, runs);
}

/* ---- Inside a scenario ---- */

void model_fail(const char *what, const char *file, unsigned line);
#define REQUIRE(condition) ((condition) ? (void)0 : model_fail(#condition, __FILE__, __LINE__))

/* A number below `limit` that differs from run to run. */
unsigned model_choose(unsigned limit);
/* Adds to a count that is outside the model, so that it neither races nor orders. Returns the sum. */
int model_tally(int *count, int amount);
/* For the body of a loop that waits. */
void model_yield(void);

/* A futex. It orders nothing, may wake for no reason, and may time out at any moment, and then returns false. */
bool model_sleep(const uint32_t *word, uint32_t expected, bool may_time_out);
void model_wake(const uint32_t *word);

typedef struct model_thread model_thread;
/* NULL once MODEL_THREADS have been started. */
model_thread *model_start(void (*fn)(void *), void *arg);
void model_join(model_thread *thread);
/* 0 for the scenario's own thread, and at most MODEL_THREADS. */
unsigned model_thread_index(void);

/* Runs each function on a thread of its own, and joins them all. */
void model_together(void *arg, void (*const *fns)(void *), size_t count);
#define TOGETHER(arg, ...)                                                                                             \
    do {                                                                                                               \
        static void (*const fns[])(void *) = {__VA_ARGS__};                                                            \
        model_together(arg, fns, sizeof fns / sizeof *fns);                                                            \
    } while (0)

/* Zeroed memory. To allocate it and to free it both count as writes to all of it. */
void *model_allocate(size_t bytes, size_t alignment);
void model_free(void *memory);
#define MODEL_NEW(type) ((type *)model_allocate(sizeof(type), _Alignof(type)))

#ifdef __cplusplus
}
#endif
#endif
