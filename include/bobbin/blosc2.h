/* SPDX-License-Identifier: MIT */

/** @file
 * Runs C-Blosc2's compression and decompression on a pool. */
#ifndef BOBBIN_BLOSC2_H
#define BOBBIN_BLOSC2_H

#include <bobbin/jobs.h>

#include <blosc2.h>

/** @cond */
typedef struct {
    void (*work)(void *);
    char *data;
    size_t size;
} bobbin_blosc2_jobs;

static inline void bobbin_blosc2_job(void *arg, size_t job, unsigned runner) {
    const bobbin_blosc2_jobs *jobs = (const bobbin_blosc2_jobs *)arg;
    (void)runner;
    jobs->work(jobs->data + job * jobs->size);
}

/* With the delta filter, later jobs wait for the first. That is safe on any number of threads, since it starts first.
 */
static inline void bobbin_blosc2_loop(void *pool, void (*work)(void *), int count, size_t size, void *data) {
    bobbin_blosc2_jobs jobs = {work, (char *)data, size};
    bobbin_jobs_run((bobbin_pool *)pool, (size_t)count, (unsigned)count, bobbin_blosc2_job, &jobs);
}
/** @endcond */

/** Makes every Blosc context run on the pool, which may be NULL and must outlive its use. Call it before any other
 * Blosc function; it is not thread-safe. Returns the pool's `cpus`, which is the best `nthreads` for a context. */
static inline int16_t bobbin_blosc2_use(bobbin_pool *pool) {
    blosc2_set_threads_callback(bobbin_blosc2_loop, pool);
    return (int16_t)bobbin_jobs_cpus(pool);
}

#endif
