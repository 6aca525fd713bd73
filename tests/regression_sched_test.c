/* Corners of the scheduler: permits, lanes and limits where two mechanisms meet. */
#include "pool_support.h"

typedef struct {
    latch all_blocked, all_back;
    atomic_int stop;
} comeback;

static int block_then_spin(void *arg) {
    comeback *self = arg;
    bobbin_blocking_begin();
    meet_task(&self->all_blocked);
    bobbin_blocking_end();
    latch_count_down(&self->all_back);
    return spin_task(&self->stop);
}

TEST(an_immediate_task_runs_while_batch_tasks_outnumber_the_cores) {
    enum { TASKS = 3 };
    bobbin_pool *pool = POOL(.cpus = 1);
    comeback batch = {.all_blocked = LATCH(TASKS), .all_back = LATCH(TASKS)};
    POST_MANY(pool, TASKS, block_then_spin, &batch, .lane = BOBBIN_LANE_BATCH);
    latch_wait(&batch.all_back);
    POST(pool, count_task, &batch.stop, .lane = BOBBIN_LANE_IMMEDIATE);
    bobbin_pool_destroy(pool);
}

typedef struct {
    atomic_int started, stop;
} relay;

static uint64_t own_cpu_ns(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000U + (uint64_t)used.tv_nsec;
}

/* Computes until its successor has started, and long enough beside it for both to count as long. */
static int run_a_leg(void *arg) {
    relay *self = arg;
    int leg = ++self->started;
    if (self->stop) return 0;
    POST(NULL, run_a_leg, self, .lane = BOBBIN_LANE_IMMEDIATE);
    while (self->started == leg && !self->stop) continue;
    for (uint64_t end = own_cpu_ns() + BOBBIN_MS(20); own_cpu_ns() < end && !self->stop;) continue;
    return 0;
}

TEST(long_immediate_tasks_do_not_starve_the_batch_lane) {
    bobbin_pool *pool = POOL(.cpus = 1);
    relay legs = {0};
    POST(pool, run_a_leg, &legs, .lane = BOBBIN_LANE_IMMEDIATE);
    EVENTUALLY(legs.started >= 3);
    POST(pool, count_task, &legs.stop, .lane = BOBBIN_LANE_BATCH);
    int before = legs.started;
    bobbin_pool_destroy(pool);
    CHECK_THAT(legs.started - before, <, 20);
}

TEST(threads_that_were_ordered_before_a_resize_obey_its_limit) {
    bobbin_pool *pool = POOL(.cpus = 1);
    CHECK_OK(bobbin_pool_resize(pool, 1, 200, 200));
    CHECK_OK(bobbin_pool_resize(pool, 1, 0, 2));
    unsigned peak = stats_of(pool).peak_threads;
    settle(pool);
    CHECK_THAT(stats_of(pool).peak_threads, <=, peak > 2 ? peak : 2);
    CHECK_OK(run_on(pool, idle_task, NULL));
    bobbin_pool_destroy(pool);
}

static int end_input(void *unused, void **item) {
    (void)unused, (void)item;
    return 0;
}

TEST(a_pipeline_refuses_reserved_fields_that_are_set) {
    bobbin_stage stage = {.fn = end_input};
    CHECK_OK(bobbin_pipeline(NULL, &stage, 1, NULL));
    CHECK_EQ(bobbin_pipeline(NULL, &stage, 1, &(bobbin_pipeline_options){.reserved[3] = 1}), BOBBIN_INVALID);
    stage.reserved[1] = 1;
    CHECK_EQ(bobbin_pipeline(NULL, &stage, 1, NULL), BOBBIN_INVALID);
}
