/* What the adapters share. */
#include "settings.h"

#include <bobbin/jobs.h>

#define JOBS 50
#define RUNNERS 5

typedef struct {
    atomic_size_t done;
    atomic_bool occupied[RUNNERS];
} relay;

static void wait_for_earlier_jobs(void *arg, size_t job, unsigned runner) {
    relay *self = arg;
    CHECK_THAT(runner, <, RUNNERS);
    CHECK(!atomic_exchange(&self->occupied[runner], true));
    EVENTUALLY(self->done == job);
    self->done++;
    self->occupied[runner] = false;
}

static void check_relay(bobbin_pool *pool) {
    for (size_t count = 0; count <= JOBS; count = 7 * count + 1) {
        relay jobs = {0};
        bobbin_jobs_run(pool, count, RUNNERS, wait_for_earlier_jobs, &jobs);
        CHECK_EQ(jobs.done, count);
    }
}

TEST(all_start_in_order_on_exclusive_runners) {
    in_each_setting(check_relay);
}

static void meet_job(void *barrier, size_t job, unsigned runner) {
    (void)job, (void)runner;
    meet_task(barrier);
}

TEST(use_every_core) {
    bobbin_pool *pool = POOL(.cpus = 4, .max_threads = 4);
    CHECK_EQ(bobbin_jobs_cpus(pool), 4);
    latch barrier = LATCH(4);
    bobbin_jobs_run(pool, 4, 4, meet_job, &barrier);
    bobbin_pool_destroy(pool);
}
