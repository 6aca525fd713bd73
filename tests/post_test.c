/* Posted tasks run once each, on the pool's threads, in the promised order, and are never stranded. */
#include "pool_support.h"

TEST(a_null_function_is_refused) {
    bobbin_pool *pool = POOL(0);
    CHECK_EQ(bobbin_post(pool, NULL, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_post(NULL, NULL, NULL), BOBBIN_INVALID);
    CHECK_EQ(stats_of(pool).submitted, 0);
    bobbin_pool_destroy(pool);
}

TEST(outside_waiters_never_run_tasks) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_group *group = new_group(pool, 0);
    fate fates[4] = {0};
    CHECK_OK(run_on(pool, fate_task, &fates[0]));
    CHECK_OK(bobbin_group_post(group, fate_task, &fates[1]));
    bobbin_group_destroy(group);
    post(pool, fate_task, &fates[2]);
    settle(pool);
    post(pool, fate_task, &fates[3]);
    bobbin_pool_destroy(pool);
    for (int i = 0; i < LENGTH(fates); i++) {
        CHECK_EQ(fates[i].runs, 1);
        CHECK(!pthread_equal(fates[i].ran_on, pthread_self()));
    }
}

/* ---- Exactly once ---- */

enum { MANY = SCALED(1000000), SUBMITTERS = 32 };

typedef struct {
    bobbin_pool *pool;
    atomic_int next_share;
    unsigned char runs[MANY]; /* plain, so that ThreadSanitizer checks the hand-over too */
} census;

static int mark_task(void *runs) {
    ++*(unsigned char *)runs;
    return 0;
}

static census *start_census(unsigned cpus) {
    census *self = calloc(1, sizeof *self);
    CHECK(self);
    self->pool = POOL(.cpus = cpus);
    return self;
}

static void finish_census(census *self) {
    settle(self->pool);
    for (int i = 0; i < MANY; i++) CHECK_EQ(self->runs[i], 1);
    bobbin_pool_destroy(self->pool);
    free(self);
}

static int post_all(void *arg) {
    census *self = arg;
    for (int i = 0; i < MANY; i++) post(self->pool, mark_task, &self->runs[i]);
    return 0;
}

static void *post_a_share(void *arg) {
    census *self = arg;
    int share = MANY / SUBMITTERS;
    int first = self->next_share++ * share;
    for (int i = first; i < first + share; i++) post(self->pool, mark_task, &self->runs[i]);
    return NULL;
}

TEST(a_million_posts_from_outside_run_once_each) {
    census *self = start_census(4);
    post_all(self);
    finish_census(self);
}

TEST(a_million_posts_from_one_task_run_once_each) {
    for (unsigned cpus = 1; cpus <= 4; cpus *= 4) {
        census *self = start_census(cpus);
        post(self->pool, post_all, self);
        finish_census(self);
    }
}

TEST(a_million_posts_from_many_threads_run_once_each) {
    census *self = start_census(4);
    on_threads(SUBMITTERS, post_a_share, self);
    finish_census(self);
}

static int post_two_more(void *depth) {
    for (int i = 0; i < 2 && depth; i++) post(NULL, post_two_more, AS_ARG((intptr_t)depth - 1));
    return 0;
}

TEST(pool_wait_covers_what_tasks_post) {
    bobbin_pool *pool = POOL(.cpus = 8);
    for (int round = 1; round <= 200; round++) {
        post(pool, post_two_more, AS_ARG(8));
        settle(pool);
        CHECK_EQ(stats_of(pool).completed, round * 511);
    }
    bobbin_pool_destroy(pool);
}

static int check_pool_task(void *pool) {
    CHECK(bobbin_current_pool() == pool);
    return 0;
}

static int post_to_many_pools(void *unused) {
    bobbin_pool *pools[20];
    for (int i = 0; i < LENGTH(pools); i++) pools[i] = POOL(.cpus = 1);
    for (int i = 0; i < 10 * LENGTH(pools); i++) {
        bobbin_pool *pool = pools[i % LENGTH(pools)];
        post(pool, check_pool_task, pool);
    }
    for (int i = 0; i < LENGTH(pools); i++) {
        settle(pools[i]);
        CHECK_EQ(stats_of(pools[i]).completed, 10);
        bobbin_pool_destroy(pools[i]);
    }
    return return_task(unused);
}

TEST(one_thread_feeds_many_pools) {
    CHECK_OK(post_to_many_pools(NULL));
    CHECK_OK(post_to_many_pools(NULL));
    CHECK_OK(run_on(NULL, post_to_many_pools, NULL));
}

/* ---- Order ---- */

TEST(one_submitters_tasks_are_taken_oldest_first) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    int stamps[5000];
    for (int i = 0; i < LENGTH(stamps); i++) post(pool, stamp_task, &stamps[i]);
    bobbin_pool_destroy(pool);
    check_ascending(stamps, LENGTH(stamps));
}

TEST(posts_members_and_handles_share_one_order) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_group *group = new_group(pool, 0);
    plug busy = PLUG;
    plug_in(pool, &busy);
    int stamps[900];
    for (int i = 0; i < LENGTH(stamps); i += 3) {
        post(pool, stamp_task, &stamps[i]);
        CHECK_OK(bobbin_group_post(group, stamp_task, &stamps[i + 1]));
        bobbin_release(SUBMIT(pool, stamp_task, &stamps[i + 2], 0));
    }
    plug_pull(&busy);
    bobbin_group_destroy(group);
    bobbin_pool_destroy(pool);
    check_ascending(stamps, LENGTH(stamps));
}

typedef struct {
    bobbin_pool *pool;
    int stamps[8];
    plug thief;
    latch done;
} batch;

static void *post_batch(void *arg) {
    batch *self = arg;
    for (int i = 0; i < LENGTH(self->stamps); i++) post(self->pool, stamp_task, &self->stamps[i]);
    return NULL;
}

TEST(tasks_outlive_their_submitters_in_order) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    plug busy = PLUG;
    plug_in(pool, &busy);
    batch batches[200];
    for (int i = 0; i < LENGTH(batches); i++) {
        batches[i].pool = pool;
        on_threads(1, post_batch, &batches[i]);
    }
    plug_pull(&busy);
    bobbin_pool_destroy(pool);
    for (int i = 0; i < LENGTH(batches); i++) check_ascending(batches[i].stamps, LENGTH(batches[i].stamps));
}

static int post_batch_task(void *arg) {
    post_batch(arg);
    return 0;
}

TEST(a_worker_takes_its_own_newest_first) {
    batch own = {.pool = POOL(.max_threads = 1)};
    post(own.pool, post_batch_task, &own);
    bobbin_pool_destroy(own.pool);
    /* One task may go out of turn, since the oldest must not starve. */
    int out_of_turn = 0;
    for (int i = 1; i < LENGTH(own.stamps); i++) out_of_turn += own.stamps[i] > own.stamps[i - 1];
    CHECK_THAT(out_of_turn, <=, 1);
}

static int post_batch_for_a_thief(void *arg) {
    batch *self = arg;
    post_batch(self);
    post(NULL, count_down_task, &self->done);
    plug_pull(&self->thief);
    return await_latch_task(&self->done);
}

TEST(a_thief_takes_the_oldest_first) {
    batch own = {.pool = POOL(.cpus = 2, .max_threads = 2), .thief = PLUG, .done = LATCH(1)};
    plug_in(own.pool, &own.thief);
    post(own.pool, post_batch_for_a_thief, &own);
    bobbin_pool_destroy(own.pool);
    check_ascending(own.stamps, LENGTH(own.stamps));
}

/* ---- No stranding and no starving ---- */

static int post_then_spin(void *flag) {
    post(NULL, count_task, flag);
    return spin_task(flag);
}

TEST(a_task_that_spins_on_its_own_post_gets_help) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    for (int round = 0; round < 100; round++) {
        atomic_int flag = 0;
        CHECK_OK(run_on(pool, post_then_spin, &flag));
        settle(pool);
    }
    bobbin_pool_destroy(pool);
}

TEST(a_claimed_batch_stays_stealable) {
    enum { OTHERS = 300 };
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    for (int position = 0; position < OTHERS; position += 13) {
        plug busy[2] = {PLUG, PLUG};
        latch others = LATCH(OTHERS);
        for (int i = 0; i < 2; i++) plug_in(pool, &busy[i]);
        for (int i = 0; i < OTHERS; i++) {
            if (i == position) post(pool, await_latch_task, &others);
            post(pool, count_down_task, &others);
        }
        for (int i = 0; i < 2; i++) plug_pull(&busy[i]);
        settle(pool);
    }
    bobbin_pool_destroy(pool);
}

TEST(outside_work_runs_among_tasks_that_repost_themselves) {
    for (unsigned cpus = 1; cpus <= 4; cpus *= 2) {
        bobbin_pool *pool = POOL(.cpus = cpus, .max_threads = cpus);
        reposter forever = {0};
        POST_MANY(pool, (int)cpus, repost_task, &forever, 0);
        EVENTUALLY(forever.runs > 1000);
        post(pool, count_task, &forever.stop);
        bobbin_pool_destroy(pool);
    }
}

/* The task that stops the reposter is neither the worker's oldest nor its newest. */
static int bury_the_stop(void *arg) {
    reposter *forever = arg;
    POST_MANY(NULL, 3, return_task, NULL, 0);
    post(NULL, count_task, &forever->stop);
    post(NULL, repost_task, forever);
    return 0;
}

TEST(a_workers_old_tasks_run_under_one_that_reposts_itself) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    reposter forever = {0};
    post(pool, bury_the_stop, &forever);
    bobbin_pool_destroy(pool);
    CHECK_EQ(forever.stop, 1);
}

TEST(a_stuck_workers_posts_run_while_the_other_reposts) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    reposter forever = {0};
    post(pool, repost_task, &forever);
    EVENTUALLY(forever.runs > 1000);
    CHECK_OK(run_on(pool, post_then_spin, &forever.stop));
    bobbin_pool_destroy(pool);
}

typedef struct {
    bobbin_pool *pool;
    atomic_int stop;
} flood;

static void *flood_pool(void *arg) {
    flood *self = arg;
    while (!self->stop) post(self->pool, burn_task, AS_ARG(5));
    return NULL;
}

TEST(one_submitter_does_not_starve_another) {
    flood self = {.pool = POOL(.max_threads = 1, .capacity = 2000)};
    pthread_t flooder = start_thread(flood_pool, &self);
    EVENTUALLY(stats_of(self.pool).submitted > 2000);
    post(self.pool, count_task, &self.stop);
    join_thread(flooder);
    bobbin_pool_destroy(self.pool);
}

/* ---- No lost wake-ups ---- */

TEST(sleeping_workers_all_wake_for_a_barrier) {
    uint64_t seed = 1;
    for (unsigned cpus = 2; cpus <= 8; cpus *= 2) {
        bobbin_pool *pool = POOL(.cpus = cpus, .min_threads = cpus, .max_threads = cpus);
        for (int round = 0; round < 100; round++) {
            sleep_us((long)(random_next(&seed) % 300));
            meet_on(pool, (int)cpus, BOBBIN_LANE_AUTO);
        }
        bobbin_pool_destroy(pool);
    }
}

TEST(a_post_is_seen_at_every_stage_of_falling_asleep) {
    uint64_t seed = 2;
    bobbin_pool *pool = POOL(.cpus = 2);
    for (int round = 0; round < 3000; round++) {
        latch done = LATCH(1);
        post(pool, count_down_task, &done);
        latch_wait(&done);
        burn_us((long)(random_next(&seed) % 80));
    }
    bobbin_pool_destroy(pool);
}
