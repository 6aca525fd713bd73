/* SPDX-License-Identifier: MIT */

/** @file
 * Runs FFTW's threaded transforms on a pool. Needs FFTW 3.3.9 or later, and `-lfftw3_threads`. */
#ifndef BOBBIN_FFTW_H
#define BOBBIN_FFTW_H

#include <bobbin/jobs.h>

#include <fftw3.h>

/** @cond */
typedef struct {
    void *(*work)(char *);
    char *data;
    size_t size;
} bobbin_fftw_jobs;

static inline void bobbin_fftw_job(void *arg, size_t job, unsigned runner) {
    const bobbin_fftw_jobs *jobs = (const bobbin_fftw_jobs *)arg;
    (void)runner;
    jobs->work(jobs->data + job * jobs->size);
}
/** @endcond */

/** The callback for `fftw_threads_set_callback`, in any precision. Its data is the pool, which may be NULL. */
static inline void bobbin_fftw_loop(void *(*work)(char *), char *data, size_t size, int count, void *pool) {
    bobbin_fftw_jobs jobs = {work, data, size};
    bobbin_jobs_run((bobbin_pool *)pool, (size_t)count, (unsigned)count, bobbin_fftw_job, &jobs);
}

/** Sets up double-precision FFTW to plan for the pool's `cpus` and to run on the pool, which must outlive its use.
 * Call it before any other FFTW function; it is not thread-safe. Fails with BOBBIN_NO_THREAD. */
static inline int bobbin_fftw_use(bobbin_pool *pool) {
    if (!fftw_init_threads()) return BOBBIN_NO_THREAD;
    fftw_threads_set_callback(bobbin_fftw_loop, pool);
    fftw_plan_with_nthreads((int)bobbin_jobs_cpus(pool));
    return 0;
}

#endif
