/* What the adapters share. Not part of the interface.
 * SPDX-License-Identifier: MIT
 *
 * A library that hands over jobs has no way to hear that some did not run. So they go through bobbin_join(), which
 * runs both arms even in a cancelled task or a closed pool, and not through bobbin_for(), which stops early. */
#ifndef BOBBIN_JOBS_H
#define BOBBIN_JOBS_H

#include <bobbin.h>

/** @cond */
typedef void bobbin_job_fn(void *arg, size_t job, unsigned runner);

typedef struct {
    bobbin_pool *pool;
    bobbin_job_fn *run;
    void *arg;
    size_t count, next;
} bobbin_job_list;

typedef struct {
    bobbin_job_list *jobs;
    unsigned first, count;
} bobbin_job_runners;

static inline int bobbin_jobs_share(void *arg) {
    const bobbin_job_runners *runners = (const bobbin_job_runners *)arg;
    bobbin_job_list *jobs = runners->jobs;
    if (runners->count > 1) {
        bobbin_job_runners left = {jobs, runners->first, runners->count / 2};
        bobbin_job_runners right = {jobs, left.first + left.count, runners->count - left.count};
        return bobbin_join(jobs->pool, bobbin_jobs_share, &left, bobbin_jobs_share, &right);
    }
    for (size_t job; (job = __atomic_fetch_add(&jobs->next, 1, __ATOMIC_RELAXED)) < jobs->count;)
        jobs->run(jobs->arg, job, runners->first);
    return 0;
}

/* Runs every job. They start in order, so one may wait for an earlier one. `runner` is below `runners`, and no other
 * running job has it. */
static inline void bobbin_jobs_run(bobbin_pool *pool, size_t count, unsigned runners, bobbin_job_fn *run, void *arg) {
    bobbin_job_list jobs = {pool, run, arg, count, 0};
    bobbin_job_runners all = {&jobs, 0, count < runners ? (unsigned)count : runners};
    bobbin_jobs_share(&all);
}

static inline int bobbin_jobs_read_cpus(void *cpus, size_t begin, size_t end, unsigned slot) {
    bobbin_stats stats;
    int code = bobbin_pool_stats(bobbin_current_pool(), &stats);
    (void)begin, (void)end, (void)slot;
    if (!code) *(unsigned *)cpus = stats.cpus;
    return code;
}

/* The `cpus` of a pool, which may be NULL; or 1 if it takes no work from this caller. */
static inline unsigned bobbin_jobs_cpus(bobbin_pool *pool) {
    unsigned cpus = 1;
    bobbin_for(pool, 1, bobbin_jobs_read_cpus, &cpus, NULL);
    return cpus;
}
/** @endcond */

#endif
