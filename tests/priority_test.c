/* Priorities within a lane, and the ageing that keeps low ones from starving. */
#include "task_support.h"

enum { LOWEST = -8, HIGHEST = 7, LEVELS = HIGHEST - LOWEST + 1 };

TEST(a_priority_out_of_range_is_refused) {
    static const bobbin_task_options bad[] = {{.priority = LOWEST - 1}, {.priority = HIGHEST + 1}, {.priority = 256}};
    for (int i = 0; i < LENGTH(bad); i++)
        CHECK_EQ(bobbin_submit(NULL, return_task, NULL, &bad[i], NULL), BOBBIN_INVALID);
}

typedef struct {
    bobbin_pool *pool;
    bobbin_lane lane;
    int stamps[LEVELS][50]; /* the highest priority first */
} ladder;

static int submit_lowest_first(void *arg) {
    ladder *self = arg;
    for (int i = 0; i < LENGTH(self->stamps[0]); i++) {
        for (int priority = LOWEST; priority <= HIGHEST; priority++)
            POST(self->pool, stamp_task, &self->stamps[HIGHEST - priority][i], .priority = priority,
                 .lane = self->lane);
    }
    return 0;
}

/* Ageing lets a few go early, so it is the middle task of each level that must be in order. */
static void check_highest_first(const ladder *self) {
    int middles[LEVELS];
    for (int level = 0; level < LEVELS; level++) middles[level] = self->stamps[level][LENGTH(self->stamps[0]) / 2];
    check_ascending(middles, LEVELS);
}

TEST(higher_goes_first_and_equals_keep_their_order) {
    for (int lane = BOBBIN_LANE_AUTO; lane <= BOBBIN_LANE_IO; lane++) {
        ladder self = {.pool = POOL(.max_threads = 1), .lane = (bobbin_lane)lane};
        plug busy = PLUG;
        plug_in(self.pool, &busy);
        submit_lowest_first(&self);
        plug_pull(&busy);
        bobbin_pool_destroy(self.pool);
        check_highest_first(&self);
        for (int level = 0; level < LEVELS; level++) check_ascending(self.stamps[level], LENGTH(self.stamps[level]));
    }
}

TEST(higher_goes_first_among_a_workers_own_tasks) {
    ladder self = {.pool = POOL(.max_threads = 1)};
    post(self.pool, submit_lowest_first, &self);
    bobbin_pool_destroy(self.pool);
    check_highest_first(&self);
}

typedef struct {
    plug busy;
    int stamps[1000];
} backlog;

static int post_backlog_and_pause(void *arg) {
    backlog *self = arg;
    for (int i = 0; i < LENGTH(self->stamps); i++) post(NULL, stamp_task, &self->stamps[i]);
    return plug_task(&self->busy);
}

TEST(an_urgent_task_passes_every_workers_own_backlog) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    plug other = PLUG;
    backlog own = {.busy = PLUG};
    int urgent;
    plug_in(pool, &other);
    post(pool, post_backlog_and_pause, &own);
    latch_wait(&own.busy.started);
    bobbin_task *task = SUBMIT(pool, stamp_task, &urgent, .priority = 1);
    plug_pull(&own.busy);
    CHECK_OK(wait_and_release(task));
    plug_pull(&other);
    bobbin_pool_destroy(pool);
    CHECK_THAT(count_stamps_before(own.stamps, LENGTH(own.stamps), urgent), <=, 1);
}

TEST(no_priority_starves) {
    static const int pairs[][2] = {{HIGHEST, LOWEST}, {HIGHEST, 0}, {0, -1}, {2, 1}};
    for (int lane = BOBBIN_LANE_AUTO; lane <= BOBBIN_LANE_IO; lane++) {
        for (int i = 0; i < LENGTH(pairs); i++) {
            bobbin_pool *pool = POOL(.max_threads = 1);
            reposter forever = {.options = {.lane = (bobbin_lane)lane, .priority = pairs[i][0]}};
            post_many(pool, 4, repost_task, &forever, forever.options);
            EVENTUALLY(forever.runs > 100);
            POST(pool, count_task, &forever.stop, .lane = (bobbin_lane)lane, .priority = pairs[i][1]);
            bobbin_pool_destroy(pool);
        }
    }
}

TEST(a_middle_priority_does_not_starve_between_two_busy_ones) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    reposter high = {.options.priority = HIGHEST};
    reposter low = {.options.priority = LOWEST};
    post_many(pool, 4, repost_task, &high, high.options);
    post_many(pool, 4, repost_task, &low, low.options);
    /* A wait on a handle would hurry the task, and hide a fault. */
    latch done = LATCH(3);
    for (int priority = -1; priority <= 1; priority++) POST(pool, count_down_task, &done, .priority = priority);
    latch_wait(&done);
    high.stop = low.stop = 1;
    bobbin_pool_destroy(pool);
}

TEST(an_awaited_task_passes_the_backlog) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    plug busy = PLUG;
    plug_in(pool, &busy);
    static int others[10000];
    int awaited;
    for (int i = 0; i < LENGTH(others); i++) post(pool, stamp_task, &others[i]);
    bobbin_task *low = SUBMIT(pool, stamp_task, &awaited, .priority = LOWEST);
    POST(pool, await_handle_task, low, .priority = HIGHEST);
    plug_pull(&busy);
    bobbin_pool_destroy(pool);
    CHECK_OK(wait_and_release(low));
    CHECK_THAT(count_stamps_before(others, LENGTH(others), awaited), <=, 1);
}

enum { CHILDREN = 20 };

static int have_children(void *stamps) {
    for (int i = 0; i < CHILDREN; i++) POST(NULL, stamp_task, (int *)stamps + i, .child = true);
    return 0;
}

TEST(children_take_their_parents_priority) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    plug busy = PLUG;
    plug_in(pool, &busy);
    int children[CHILDREN];
    int rivals[100];
    for (int i = 0; i < LENGTH(rivals); i++) POST(pool, stamp_task, &rivals[i], .priority = 3);
    POST(pool, have_children, children, .priority = 5);
    plug_pull(&busy);
    bobbin_pool_destroy(pool);
    CHECK_EQ(count_stamps_before(children, CHILDREN, rivals[LENGTH(rivals) / 2]), CHILDREN);
}

enum { BEATS = 3 };

typedef struct {
    plug plugs[BEATS]; /* each holds the only worker until a run and its rival are both ready */
    int runs, stamps[BEATS];
} beats;

static int beat_task(void *arg) {
    beats *self = arg;
    stamp_task(&self->stamps[self->runs++]);
    if (self->runs == BEATS) return FAILURE;
    POST(NULL, plug_task, &self->plugs[self->runs], .priority = 6);
    return 0;
}

static void *await_failure(void *task) {
    CHECK_EQ(bobbin_wait(task), FAILURE);
    return NULL;
}

TEST(one_wait_hurries_only_one_run_of_a_periodic_task) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    beats self = {.plugs = {PLUG, PLUG, PLUG}};
    int rival_stamps[BEATS];
    plug_in(pool, &self.plugs[0]);
    bobbin_task *task = SUBMIT(pool, beat_task, &self, .period_ns = MOMENT, .priority = -8);
    pthread_t waiter = start_thread(await_failure, task);
    for (int i = 0; i < BEATS; i++) {
        latch_wait(&self.plugs[i].started);
        POST(pool, stamp_task, &rival_stamps[i], .priority = 7);
        linger();
        plug_pull(&self.plugs[i]);
    }
    join_thread(waiter);
    bobbin_release(task);
    bobbin_pool_destroy(pool);
    int hurried = 0;
    for (int i = 0; i < BEATS; i++) hurried += self.stamps[i] < rival_stamps[i];
    CHECK_THAT(hurried, <=, 1);
}
