/* A task that blocks, whether it says so or not, gives its core to another thread. */
#include "pool_support.h"

/* Spins, so the pool cannot have noticed it asleep: only the announcement can free the core. */
static int spin_announced(void *stop) {
    bobbin_blocking_begin();
    spin_task(stop);
    bobbin_blocking_end();
    return 0;
}

TEST(announced_blocking_frees_the_core) {
    bobbin_pool *pool = POOL(.cpus = 1);
    atomic_int stop = 0;
    POST_MANY(pool, 3, spin_announced, &stop, .lane = BOBBIN_LANE_BATCH);
    EVENTUALLY(stats_of(pool).blocked == 3);
    POST(pool, count_task, &stop, .lane = BOBBIN_LANE_BATCH);
    bobbin_pool_destroy(pool);
}

static int blocked_now(void) {
    return (int)stats_of(bobbin_current_pool()).blocked;
}

static int nest_announcements(void *unused) {
    bobbin_blocking_end();
    CHECK_EQ(blocked_now(), 0);
    bobbin_blocking_begin();
    CHECK_EQ(blocked_now(), 1);
    bobbin_blocking_begin();
    CHECK_OK(run_on(NULL, return_task, unused));
    bobbin_blocking_end();
    CHECK_EQ(blocked_now(), 1);
    bobbin_blocking_end();
    CHECK_EQ(blocked_now(), 0);
    return 0;
}

TEST(announcements_nest_and_a_stray_end_is_ignored) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    CHECK_OK(run_on(pool, nest_announcements, NULL));
    bobbin_pool_destroy(pool);
}

static int leave_two_open(void *unused) {
    CHECK_EQ(blocked_now(), 0);
    bobbin_blocking_begin();
    bobbin_blocking_begin();
    return return_task(unused);
}

static int help_one_that_leaves_two_open(void *unused) {
    CHECK_OK(run_on(NULL, leave_two_open, unused));
    return blocked_now();
}

TEST(a_tasks_return_ends_its_announcements) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    POST_MANY(pool, 100, leave_two_open, NULL, 0);
    CHECK_OK(run_on(pool, help_one_that_leaves_two_open, NULL));
    CHECK_OK(run_on(pool, nest_announcements, NULL));
    bobbin_pool_destroy(pool);
}

static int announce_in_arm(void *unused) {
    bobbin_blocking_begin();
    int blocked = blocked_now();
    bobbin_blocking_end();
    return blocked + return_task(unused);
}

TEST(announcing_outside_a_worker_does_nothing) {
    bobbin_blocking_end();
    bobbin_blocking_begin();
    bobbin_pool *pool = POOL(0);
    CHECK_OK(bobbin_join(pool, announce_in_arm, NULL, return_task, NULL));
    bobbin_blocking_end();
    bobbin_pool_destroy(pool);
}

typedef struct {
    latch core_taken;
    atomic_int resumed;
} handover;

static int take_core(void *arg) {
    handover *self = arg;
    latch_count_down(&self->core_taken);
    return spin_task(&self->resumed);
}

static int block_then_resume(void *arg) {
    handover *self = arg;
    POST(NULL, take_core, self, .lane = BOBBIN_LANE_BATCH);
    bobbin_blocking_begin();
    latch_wait(&self->core_taken);
    bobbin_blocking_end();
    return count_task(&self->resumed);
}

TEST(ending_does_not_wait_for_a_core) {
    bobbin_pool *pool = POOL(.cpus = 1);
    handover self = {.core_taken = LATCH(1)};
    CHECK_OK(run_on(pool, block_then_resume, &self));
    bobbin_pool_destroy(pool);
}

TEST(unannounced_blocking_is_noticed) {
    bobbin_pool *pool = POOL(.cpus = 2);
    meet_on(pool, 100, BOBBIN_LANE_AUTO);
    CHECK_THAT(stats_of(pool).peak_threads, >=, 100);
    bobbin_pool_destroy(pool);
}

TEST(unannounced_blocking_is_noticed_in_each_lane_and_after_a_rest) {
    bobbin_pool *pool = POOL(.cpus = 1);
    for (int lane = BOBBIN_LANE_AUTO; lane <= BOBBIN_LANE_BATCH; lane++) {
        meet_on(pool, 5, (bobbin_lane)lane);
        linger();
    }
    bobbin_pool_destroy(pool);
}

static int poll_task(void *counter) {
    EVENTUALLY(*(atomic_int *)counter);
    return 0;
}

TEST(unannounced_blocking_is_noticed_beside_a_task_that_computes_or_polls) {
    static bobbin_fn *const neighbours[] = {spin_task, poll_task};
    for (int i = 0; i < LENGTH(neighbours); i++) {
        bobbin_pool *pool = POOL(.cpus = 2);
        atomic_int stop = 0;
        latch barrier = LATCH(13);
        post(pool, neighbours[i], &stop);
        POST_MANY(pool, 12, meet_task, &barrier, 0);
        meet_task(&barrier);
        stop = 1;
        bobbin_pool_destroy(pool);
    }
}

static int post_then_block(void *done) {
    POST_MANY(NULL, 50, count_down_task, done, 0);
    return await_latch_task(done);
}

TEST(the_posts_of_a_blocked_worker_run) {
    bobbin_pool *pool = POOL(.cpus = 1);
    latch done = LATCH(50);
    CHECK_OK(run_on(pool, post_then_block, &done));
    bobbin_pool_destroy(pool);
}

/* ---- The library's own waits ---- */

static int await_ready(void *promise) {
    return !bobbin_ready(promise, HOUR_NS);
}

static int await_any(void *promise) {
    bobbin_task *task = promise;
    return bobbin_wait_any(&task, 1, BOBBIN_FOREVER, NULL);
}

static int await_through_group(void *promise) {
    bobbin_task *task = promise;
    bobbin_group *group = new_group(NULL, 0);
    POST(NULL, return_task, NULL, .group = group, .after = &task, .after_count = 1);
    int code = bobbin_group_wait(group);
    bobbin_group_destroy(group);
    return code;
}

static int await_through_pool(void *promise) {
    bobbin_pool *other = POOL(.cpus = 1);
    post(other, await_handle_task, promise);
    settle(other);
    bobbin_pool_destroy(other);
    return 0;
}

TEST(every_wait_in_a_task_frees_its_core) {
    static bobbin_fn *const waits[] = {await_handle_task, await_ready, await_any, await_through_group,
                                       await_through_pool};
    for (int i = 0; i < LENGTH(waits); i++) {
        bobbin_pool *pool = POOL(.cpus = 1);
        bobbin_task *promise = new_promise(pool);
        bobbin_task *waiter = SUBMIT(pool, waits[i], promise, 0);
        /* Nothing else is ready, so the monitor has no reason to look: the wait itself must have told the pool. */
        EVENTUALLY(stats_of(pool).blocked == 1 && stats_of(pool).running == 0);
        CHECK_OK(run_on(pool, return_task, NULL));
        CHECK_OK(bobbin_resolve(promise, 0));
        CHECK_OK(wait_and_release(waiter));
        bobbin_release(promise);
        bobbin_pool_destroy(pool);
    }
}

/* ---- Afterwards ---- */

static int compute_task(void *at_once) {
    gauge_enter(at_once, 0);
    burn_us(100);
    gauge_leave(at_once, 0);
    return 0;
}

TEST(spare_threads_do_not_all_compute_once_blocking_is_over) {
    bobbin_pool *pool = POOL(.cpus = 2);
    meet_on(pool, 32, BOBBIN_LANE_BATCH);
    EVENTUALLY(stats_of(pool).running + stats_of(pool).blocked == 0);
    gauge at_once = {0};
    POST_MANY(pool, 1000, compute_task, &at_once, .lane = BOBBIN_LANE_BATCH);
    bobbin_pool_destroy(pool);
    /* A page fault can sleep, and pass for blocking. */
    CHECK_THAT(at_once.peak, <=, 4);
}
