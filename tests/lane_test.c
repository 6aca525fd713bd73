/* The three lanes, and BOBBIN_LANE_AUTO's choice between two of them. */
#include "pool_support.h"

TEST(an_unknown_lane_is_refused) {
    static const bobbin_task_options bad[] = {{.lane = (bobbin_lane)(BOBBIN_LANE_IO + 1)}, {.lane = (bobbin_lane)-1}};
    for (int i = 0; i < LENGTH(bad); i++)
        CHECK_EQ(bobbin_submit(NULL, return_task, NULL, &bad[i], NULL), BOBBIN_INVALID);
}

TEST(each_lane_keeps_its_order_even_on_one_thread) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    int stamps[4][200];
    for (int i = 0; i < LENGTH(stamps[0]); i++)
        for (int lane = 0; lane < 4; lane++) POST(pool, stamp_task, &stamps[lane][i], .lane = (bobbin_lane)lane);
    bobbin_pool_destroy(pool);
    for (int lane = 0; lane < 4; lane++) check_ascending(stamps[lane], LENGTH(stamps[lane]));
}

/* ---- Immediate and batch ---- */

static int work_and_stamp(void *stamp) {
    burn_us(100);
    return stamp_task(stamp);
}

TEST(immediate_work_passes_a_batch_backlog) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    plug busy = PLUG;
    plug_in(pool, &busy);
    int batch[500];
    int immediate;
    for (int i = 0; i < LENGTH(batch); i++) POST(pool, work_and_stamp, &batch[i], .lane = BOBBIN_LANE_BATCH);
    POST(pool, stamp_task, &immediate, .lane = BOBBIN_LANE_IMMEDIATE);
    plug_pull(&busy);
    bobbin_pool_destroy(pool);
    CHECK_THAT(count_stamps_before(batch, LENGTH(batch), immediate), <, LENGTH(batch) / 5);
}

TEST(an_immediate_task_runs_while_batch_tasks_hold_every_core) {
    for (int cpus = 1; cpus <= 2; cpus++) {
        bobbin_pool *pool = POOL(.cpus = (unsigned)cpus);
        atomic_int flag = 0;
        POST_MANY(pool, 10 * cpus, spin_task, &flag, .lane = BOBBIN_LANE_BATCH);
        EVENTUALLY(stats_of(pool).running >= (unsigned)cpus);
        for (int i = 0; i < 5; i++)
            CHECK_OK(wait_and_release(SUBMIT(pool, return_task, 0, .lane = BOBBIN_LANE_IMMEDIATE)));
        POST(pool, count_task, &flag, .lane = BOBBIN_LANE_IMMEDIATE);
        bobbin_pool_destroy(pool);
    }
}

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

static int count_and_spin(void *arg) {
    reposter *self = arg;
    self->runs++;
    return spin_task(&self->stop);
}

TEST(a_batch_turn_on_the_spare_permit_leaves_another_for_short_work) {
    bobbin_pool *pool = POOL(.cpus = 1);
    reposter spinners = {0};
    POST(pool, count_and_spin, &spinners, .lane = BOBBIN_LANE_IMMEDIATE);
    EVENTUALLY(spinners.runs == 1);
    CHECK_OK(run_on(pool, return_task, NULL));
    POST(pool, count_and_spin, &spinners, .lane = BOBBIN_LANE_BATCH);
    POST_MANY(pool, 10, burn_task, AS_ARG(20000), .lane = BOBBIN_LANE_IMMEDIATE);
    POST(pool, count_task, &spinners.stop, .lane = BOBBIN_LANE_IMMEDIATE);
    bobbin_pool_destroy(pool);
}

TEST(no_lane_starves_another) {
    for (int busy = BOBBIN_LANE_AUTO; busy <= BOBBIN_LANE_IO; busy++) {
        for (int other = BOBBIN_LANE_AUTO; other <= BOBBIN_LANE_IO; other++) {
            bobbin_pool *pool = POOL(.max_threads = 1);
            reposter forever = {.options.lane = (bobbin_lane)busy};
            POST_MANY(pool, 2, repost_task, &forever, .lane = (bobbin_lane)busy);
            EVENTUALLY(forever.runs > 100);
            POST(pool, count_task, &forever.stop, .lane = (bobbin_lane)other);
            bobbin_pool_destroy(pool);
        }
    }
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

/* Work that never runs out. Batch tasks are the longer, so a share of tasks would not pass for a share of time. */
typedef struct {
    bobbin_lane lane;
    int task_us;
    atomic_int *budget_us, spent_us;
} competitor;

static int compete(void *arg) {
    competitor *self = arg;
    if (atomic_fetch_sub(self->budget_us, self->task_us) <= 0) return 0;
    burn_us(self->task_us);
    self->spent_us += self->task_us;
    POST(NULL, compete, self, .lane = self->lane);
    return 0;
}

static int measure_batch_percent(unsigned setting) {
    bobbin_pool *pool = POOL(.max_threads = 1, .batch_percent = setting);
    atomic_int budget_us = 200000;
    competitor immediate = {.lane = BOBBIN_LANE_IMMEDIATE, .task_us = 50, .budget_us = &budget_us};
    competitor batch = {.lane = BOBBIN_LANE_BATCH, .task_us = 400, .budget_us = &budget_us};
    plug busy = PLUG;
    plug_in(pool, &busy);
    POST(pool, compete, &immediate, .lane = immediate.lane);
    POST(pool, compete, &batch, .lane = batch.lane);
    plug_pull(&busy);
    bobbin_pool_destroy(pool);
    return 100 * batch.spent_us / (batch.spent_us + immediate.spent_us);
}

TEST(batch_work_keeps_its_share_of_time) {
    int by_default = measure_batch_percent(0);
    CHECK_THAT(by_default, >=, 15);
    CHECK_THAT(by_default, <=, 50);
    int raised = measure_batch_percent(75);
    CHECK_THAT(raised, >=, 55);
    CHECK_THAT(raised, <=, 92);
}

/* ---- IO ---- */

TEST(io_tasks_get_threads_while_every_core_is_busy) {
    bobbin_pool *pool = POOL(.cpus = 1);
    atomic_int stop = 0;
    latch barrier = LATCH(9);
    POST(pool, spin_task, &stop, .lane = BOBBIN_LANE_BATCH);
    POST_MANY(pool, 8, meet_task, &barrier, .lane = BOBBIN_LANE_IO);
    meet_task(&barrier);
    stop = 1;
    bobbin_pool_destroy(pool);
}

TEST(io_tasks_hold_no_core) {
    bobbin_pool *pool = POOL(.cpus = 1);
    atomic_int stop = 0;
    POST_MANY(pool, 2, spin_task, &stop, .lane = BOBBIN_LANE_IO);
    EVENTUALLY(stats_of(pool).blocked == 2);
    POST(pool, count_task, &stop, .lane = BOBBIN_LANE_BATCH);
    bobbin_pool_destroy(pool);
}

TEST(stuck_io_tasks_leave_threads_for_short_ones) {
    for (unsigned limit = 0; limit <= 8; limit += 8) {
        bobbin_pool *pool = POOL(.cpus = 2, .max_threads = limit);
        latch input = LATCH(1);
        latch short_ones = LATCH(1000);
        latch both_cores = LATCH(3);
        POST_MANY(pool, 100, await_latch_task, &input, .lane = BOBBIN_LANE_IO);
        EVENTUALLY(stats_of(pool).blocked >= (limit ? limit - 2 : 100));
        POST_MANY(pool, 1000, count_down_task, &short_ones, 0);
        latch_wait(&short_ones);
        POST_MANY(pool, 2, meet_task, &both_cores, 0);
        meet_task(&both_cores);
        latch_count_down(&input);
        bobbin_pool_destroy(pool);
    }
}

static int sleep_and_repost(void *arg) {
    reposter *self = arg;
    self->runs++;
    sleep_us(20000);
    return self->stop ? 0 : bobbin_post(NULL, sleep_and_repost, self);
}

TEST(tasks_that_block_unannounced_do_not_starve_io_tasks_of_the_last_thread) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    reposter forever = {0};
    POST_MANY(pool, 2, sleep_and_repost, &forever, 0);
    for (int i = 0; i < 5; i++) {
        int before = forever.runs;
        EVENTUALLY(forever.runs > before + 1);
        bobbin_task *io = SUBMIT(pool, return_task, NULL, .lane = BOBBIN_LANE_IO);
        before = forever.runs;
        EVENTUALLY(bobbin_started(io) || forever.runs > before + 4);
        CHECK(bobbin_started(io));
        bobbin_release(io);
    }
    forever.stop = 1;
    bobbin_pool_destroy(pool);
}

static int spin_in_two_children(void *stop) {
    POST_MANY(NULL, 2, spin_task, stop, .child = true);
    return 0;
}

static int spin_in_stolen_arm(void *stop) {
    return join_stolen(NULL, spin_in_two_children, stop);
}

/* A spinning task counts as blocked only in the IO lane. */
TEST(children_take_their_parents_lane_on_any_thread) {
    static bobbin_fn *const parents[] = {spin_in_two_children, spin_in_stolen_arm};
    for (int i = 0; i < LENGTH(parents); i++) {
        bobbin_pool *pool = POOL(.cpus = 2);
        atomic_int stop = 0;
        POST(pool, parents[i], &stop, .lane = BOBBIN_LANE_IO);
        EVENTUALLY(stats_of(pool).submitted == 3 && stats_of(pool).queued == 0 && stats_of(pool).running == 0);
        CHECK_THAT(stats_of(pool).blocked, >=, 2);
        stop = 1;
        bobbin_pool_destroy(pool);
    }
}

/* ---- Learning ---- */

TEST(an_unlabelled_short_task_runs_while_long_ones_hold_every_core) {
    bobbin_pool *pool = POOL(.cpus = 2);
    atomic_int flag = 0;
    for (int i = 0; i < 20; i++) post(pool, spin_task, &flag);
    EVENTUALLY(stats_of(pool).running >= 2);
    post(pool, count_task, &flag);
    bobbin_pool_destroy(pool);
}

/* One function whose ways its argument decides. */
typedef struct {
    int burn_us, sleep_us, stamp;
} job;

static int job_task(void *arg) {
    job *self = arg;
    burn_us(self->burn_us);
    if (self->sleep_us) sleep_us(self->sleep_us);
    return stamp_task(&self->stamp);
}

static void run_jobs(bobbin_pool *pool, const char *name, int count, job each) {
    POST_MANY(pool, count, job_task, &each, .name = name, .copy = sizeof each);
    settle(pool);
}

/* Does a later short task pass jobs of this name? It can only if they are in the batch lane. */
static bool is_passed(bobbin_pool *pool, const char *name, bobbin_lane lane) {
    plug busy = PLUG;
    job jobs[20];
    int stamp;
    POST(pool, plug_task, &busy, .lane = BOBBIN_LANE_IMMEDIATE);
    latch_wait(&busy.started);
    for (int i = 0; i < LENGTH(jobs); i++) {
        jobs[i] = (job){.burn_us = 500}; /* too middling to teach the pool anything */
        POST(pool, job_task, &jobs[i], .name = name, .lane = lane);
    }
    POST(pool, stamp_task, &stamp, .lane = lane);
    plug_pull(&busy);
    settle(pool);
    return stamp < jobs[LENGTH(jobs) - 1].stamp;
}

static void teach_long(bobbin_pool *pool, const char *name) {
    while (!is_passed(pool, name, BOBBIN_LANE_AUTO)) run_jobs(pool, name, 5, (job){.burn_us = 10000});
}

TEST(a_long_function_moves_to_the_batch_lane_and_back) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    CHECK(!is_passed(pool, NULL, BOBBIN_LANE_AUTO));
    for (int round = 0; round < 2; round++) {
        teach_long(pool, NULL);
        while (is_passed(pool, NULL, BOBBIN_LANE_AUTO)) run_jobs(pool, NULL, 1000, (job){.burn_us = 10});
    }
    bobbin_pool_destroy(pool);
}

TEST(what_is_learnt_is_for_one_name_in_one_pool_and_yields_to_a_label) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_pool *other = POOL(.max_threads = 1);
    const char *slow = "slow";
    teach_long(pool, slow);
    CHECK(!is_passed(pool, "quick", BOBBIN_LANE_AUTO));
    CHECK(!is_passed(other, slow, BOBBIN_LANE_AUTO));
    CHECK(!is_passed(pool, slow, BOBBIN_LANE_IMMEDIATE));
    bobbin_pool_destroy(other);
    bobbin_pool_destroy(pool);
}

TEST(sleeping_is_not_running_long) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    run_jobs(pool, NULL, 10, (job){.sleep_us = 10000});
    CHECK(!is_passed(pool, NULL, BOBBIN_LANE_AUTO));
    bobbin_pool_destroy(pool);
}

TEST(one_function_for_everything_comes_to_no_harm) {
    bobbin_pool *pool = POOL(.cpus = 2);
    for (int i = 0; i < 5000; i++) post(pool, burn_task, AS_ARG(i % 250 ? 0 : 8000));
    settle(pool);
    CHECK_EQ(balanced_stats(pool).completed, 5000);
    CHECK_THAT(stats_of(pool).peak_threads, <=, 4);
    bobbin_pool_destroy(pool);
}
