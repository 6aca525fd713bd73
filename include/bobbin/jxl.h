/* SPDX-License-Identifier: MIT */

/** @file
 * Runs libjxl's encoder and decoder on a pool. */
#ifndef BOBBIN_JXL_H
#define BOBBIN_JXL_H

#include <bobbin/jobs.h>

#include <jxl/parallel_runner.h>

/** @cond */
typedef struct {
    JxlParallelRunFunction run;
    void *opaque;
    uint32_t first;
} bobbin_jxl_jobs;

static inline void bobbin_jxl_job(void *arg, size_t job, unsigned runner) {
    const bobbin_jxl_jobs *jobs = (const bobbin_jxl_jobs *)arg;
    jobs->run(jobs->opaque, jobs->first + (uint32_t)job, runner);
}
/** @endcond */

/** The runner for `JxlEncoderSetParallelRunner` and `JxlDecoderSetParallelRunner`. Its opaque pointer is the pool,
 * which may be NULL, and which any number of encoders and decoders may use at once. Fails only if `init` does. */
static inline JxlParallelRetCode bobbin_jxl_runner(void *pool, void *opaque, JxlParallelRunInit init,
                                                   JxlParallelRunFunction run, uint32_t begin, uint32_t end) {
    size_t count = begin < end ? end - begin : 0;
    unsigned threads = count > 1 ? bobbin_jobs_cpus((bobbin_pool *)pool) : 1;
    /* libjxl allocates scratch space for each thread that it is told of. */
    if (count > 1 && count < threads) threads = (unsigned)count;
    JxlParallelRetCode code = init(opaque, threads);
    if (code) return code;
    bobbin_jxl_jobs jobs = {run, opaque, begin};
    bobbin_jobs_run((bobbin_pool *)pool, count, threads, bobbin_jxl_job, &jobs);
    return 0;
}

#endif
