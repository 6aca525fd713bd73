/* A process for the whole library to run in, under the model checker. */
#ifndef BOBBIN_TESTS_MODEL_PROCESS_H
#define BOBBIN_TESTS_MODEL_PROCESS_H

#include "bobbin.h"
#include "model.h"
#include "os/os.h"

/* As model_check(), but each run is the main thread of a fresh process. */
void process_check(void (*scenario)(void), unsigned runs);

/* A thread's first tasks have their waits sampled, which keeps them off the fast paths. This usually skips that. */
void process_maybe_skip_samples(bobbin_pool *pool);

static inline os_thread *thread_start(void (*fn)(void *), void *arg) {
    os_thread *thread = bobbin__os_thread_start(fn, arg, 0);
    REQUIRE(thread);
    return thread;
}

#endif
