/* Waiting for a pool, shutting it down and destroying it. */
#include "pool_support.h"

static const bobbin_shutdown_mode modes[] = {BOBBIN_DRAIN, BOBBIN_DISCARD};

static void shut_down(bobbin_pool *pool, bobbin_shutdown_mode mode) {
    CHECK_OK(bobbin_pool_shutdown(pool, mode, BOBBIN_FOREVER));
    CHECK_EQ(balanced_stats(pool).threads, 0);
}

static void close_while_busy(bobbin_pool *pool, bobbin_shutdown_mode mode) {
    CHECK_EQ(bobbin_pool_shutdown(pool, mode, 0), BOBBIN_TIMEOUT);
}

/* ---- Waiting ---- */

TEST(wait_keeps_to_its_time_limit) {
    bobbin_pool *pool = POOL(0);
    CHECK_OK(bobbin_pool_wait(pool, 0));
    plug busy = PLUG;
    plug_in(pool, &busy);
    CHECK_EQ(bobbin_pool_wait(pool, 0), BOBBIN_TIMEOUT);
    uint64_t start = now_ns();
    CHECK_EQ(bobbin_pool_wait(pool, BOBBIN_MS(10)), BOBBIN_TIMEOUT);
    CHECK_THAT(now_ns() - start, >=, BOBBIN_MS(10));
    plug_pull(&busy);
    post(pool, sleep_task, AS_ARG(5000));
    CHECK_OK(bobbin_pool_wait(pool, BOBBIN_FOREVER - 1));
    post(pool, sleep_task, AS_ARG(5000));
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_FOREVER - 1));
    bobbin_pool_destroy(pool);
}

TEST(wait_ignores_what_is_not_ready_but_not_a_waiting_task) {
    bobbin_pool *pool = POOL(.on_error = ignore_error);
    bobbin_task *promise = new_promise(pool);
    bobbin_queue *manual = new_queue(pool, true);
    POST(pool, return_task, NULL, .delay_ns = HOUR_NS);
    POST(pool, return_task, NULL, .after = &promise, .after_count = 1);
    POST(pool, return_task, NULL, .queue = manual);
    settle(pool);
    post(pool, await_handle_task, promise);
    CHECK_EQ(bobbin_pool_wait(pool, BOBBIN_MS(10)), BOBBIN_TIMEOUT);
    CHECK_OK(bobbin_resolve(promise, 0));
    settle(pool);
    bobbin_release(promise);
    bobbin_queue_destroy(manual);
    bobbin_pool_destroy(pool);
}

static int await_pool_task(void *pool) {
    return bobbin_pool_wait(pool, BOBBIN_FOREVER);
}

TEST(waiting_for_ones_own_pool_is_refused) {
    bobbin_pool *pool = POOL(.cpus = 2);
    CHECK_EQ(run_on(pool, await_pool_task, pool), BOBBIN_DEADLOCK);
    CHECK_EQ(join_stolen(pool, await_pool_task, pool), BOBBIN_DEADLOCK);
    CHECK_OK(run_on(NULL, await_pool_task, pool));
    bobbin_pool_destroy(pool);
}

/* ---- The two modes ---- */

TEST(an_unknown_mode_leaves_the_pool_open) {
    bobbin_pool *pool = POOL(0);
    CHECK_EQ(bobbin_pool_shutdown(pool, (bobbin_shutdown_mode)0, 0), BOBBIN_INVALID);
    CHECK_EQ(bobbin_pool_shutdown(pool, (bobbin_shutdown_mode)3, 0), BOBBIN_INVALID);
    CHECK_OK(run_on(pool, return_task, NULL));
    bobbin_pool_destroy(pool);
}

TEST(a_closed_pool_refuses_everything_new) {
    for (int i = 0; i < LENGTH(modes); i++) {
        bobbin_pool *pool = POOL(0);
        CHECK_OK(run_on(pool, return_task, NULL));
        shut_down(pool, modes[i]);
        fate refused = {0};
        bobbin_task *task;
        bobbin_group *group;
        bobbin_queue *queue;
        bobbin_task_options options = {.cleanup = fate_cleanup, .overflow = BOBBIN_CALLER_RUNS};
        CHECK_EQ(bobbin_post(pool, fate_task, &refused), BOBBIN_CLOSED);
        CHECK_EQ(bobbin_submit(pool, fate_task, &refused, &options, &task), BOBBIN_CLOSED);
        CHECK_EQ(bobbin_promise(pool, NULL, &task), BOBBIN_CLOSED);
        CHECK_EQ(bobbin_group_create(pool, 0, &group), BOBBIN_CLOSED);
        CHECK_EQ(bobbin_queue_create(pool, NULL, &queue), BOBBIN_CLOSED);
        CHECK_EQ(bobbin_pool_resize(pool, 1, 0, 0), BOBBIN_CLOSED);
        settle(pool);
        shut_down(pool, BOBBIN_DRAIN);
        bobbin_pool_destroy(pool);
        CHECK_EQ(refused.runs + refused.cleanups, 0);
    }
}

static int add_every_kind(void *runs) {
    CHECK(!bobbin_cancelled());
    bobbin_group *group = new_group(NULL, 0);
    for (int lane = BOBBIN_LANE_AUTO; lane <= BOBBIN_LANE_IO; lane++)
        POST(NULL, count_task, runs, .lane = (bobbin_lane)lane, .group = group);
    post(NULL, count_task, runs);
    bobbin_group_destroy(group);
    return 0;
}

TEST(drain_runs_what_is_queued_and_what_tasks_add) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    plug busy = PLUG;
    atomic_int runs = 0;
    plug_in(pool, &busy);
    POST_MANY(pool, 100, add_every_kind, &runs, 0);
    close_while_busy(pool, BOBBIN_DRAIN);
    CHECK_EQ(bobbin_post(pool, count_task, &runs), BOBBIN_CLOSED);
    plug_pull(&busy);
    shut_down(pool, BOBBIN_DRAIN);
    CHECK_EQ(runs, 500);
    bobbin_pool_destroy(pool);
}

TEST(a_draining_pool_still_grows) {
    bobbin_pool *pool = POOL(.cpus = 1);
    latch barrier = LATCH(8);
    POST_MANY(pool, 8, meet_task, &barrier, 0);
    bobbin_pool_destroy(pool);
    CHECK_EQ(barrier.count, 0);
}

TEST(discard_cancels_running_tasks_and_ends_the_rest_unrun) {
    for (int drain_first = 0; drain_first < 2; drain_first++) {
        error_log log = {0};
        bobbin_pool *pool = POOL(.max_threads = 1, LOGGING_TO(&log));
        latch started = LATCH(1);
        atomic_int runs = 0;
        fate fates[4] = {0};
        bobbin_task *handles[LENGTH(fates)];
        bobbin_task *running = SUBMIT(pool, await_cancel_task, &started, 0);
        latch_wait(&started);
        for (int i = 0; i < 1000; i++) post(pool, count_task, &runs);
        for (int i = 0; i < LENGTH(fates); i++)
            handles[i] = SUBMIT(pool, fate_task, &fates[i], .lane = (bobbin_lane)i, .cleanup = fate_cleanup);
        if (drain_first) close_while_busy(pool, BOBBIN_DRAIN);
        shut_down(pool, BOBBIN_DISCARD);

        CHECK_EQ(runs, 0);
        CHECK_ERRORS(log, 1000, BOBBIN_CANCELLED);
        CHECK(log.last_arg == &runs);
        CHECK_EQ(stats_of(pool).cancelled, 1005);
        CHECK_EQ(wait_and_release(running), BOBBIN_CANCELLED);
        for (int i = 0; i < LENGTH(fates); i++) {
            CHECK_FATE(fates[i], 0, BOBBIN_CANCELLED);
            CHECK_EQ(wait_and_release(handles[i]), BOBBIN_CANCELLED);
        }
        bobbin_pool_destroy(pool);
    }
}

static void pull_plug(void *self) {
    plug_pull(self);
}

static int interruptible_task(void *self) {
    bobbin_on_cancel(pull_plug, self);
    return plug_task(self);
}

TEST(discard_calls_the_cancel_handlers_of_posted_tasks) {
    bobbin_pool *pool = POOL(0);
    plug busy = PLUG;
    post(pool, interruptible_task, &busy);
    latch_wait(&busy.started);
    shut_down(pool, BOBBIN_DISCARD);
    bobbin_pool_destroy(pool);
}

TEST(both_modes_end_timers_and_leave_manual_queues) {
    for (int i = 0; i < LENGTH(modes); i++) {
        error_log log = {0};
        bobbin_pool *pool = POOL(LOGGING_TO(&log));
        bobbin_queue *manual = new_queue(pool, true);
        fate periodic = {0};
        fate by_hand = {0};
        int stamp = 0;
        bobbin_task *repeating = SUBMIT(pool, fate_task, &periodic, .period_ns = BOBBIN_MS(1), .cleanup = fate_cleanup);
        bobbin_task *waiting = SUBMIT(pool, fate_task, &by_hand, .queue = manual, .cleanup = fate_cleanup);
        POST(pool, stamp_task, &stamp, .delay_ns = HOUR_NS);
        EVENTUALLY(periodic.runs >= 2);
        shut_down(pool, modes[i]);
        CHECK_EQ(periodic.cleanups, 1);
        CHECK_EQ(wait_and_release(repeating), BOBBIN_CANCELLED);
        CHECK_ERRORS(log, 1, BOBBIN_CANCELLED);
        CHECK(log.last_arg == &stamp && !stamp);
        bobbin_pool_destroy(pool);
        bobbin_queue_destroy(manual);
        CHECK_EQ(wait_and_release(waiting), BOBBIN_CANCELLED);
        CHECK_FATE(by_hand, 0, BOBBIN_CANCELLED);
    }
}

TEST(promises_close_once_no_task_could_resolve_them) {
    for (int i = 0; i < LENGTH(modes); i++) {
        bobbin_pool *pool = POOL(0);
        bobbin_task *promise = new_promise(pool);
        bobbin_task *waiter = SUBMIT(pool, await_handle_task, promise, 0);
        bobbin_task *dependant = SUBMIT(pool, return_task, NULL, .after = &promise, .after_count = 1);
        plug busy = PLUG;
        EVENTUALLY(bobbin_started(waiter));
        plug_in(pool, &busy);
        close_while_busy(pool, modes[i]);
        CHECK(!bobbin_ready(promise, BOBBIN_MS(10)));
        plug_pull(&busy);
        shut_down(pool, modes[i]);
        CHECK_EQ(wait_and_release(waiter), BOBBIN_CLOSED);
        int code = wait_and_release(dependant);
        CHECK(code == BOBBIN_CLOSED || (code == BOBBIN_CANCELLED && modes[i] == BOBBIN_DISCARD));
        CHECK_EQ(bobbin_resolve(promise, 0), BOBBIN_CLOSED);
        CHECK_EQ(wait_and_release(promise), BOBBIN_CLOSED);
        bobbin_pool_destroy(pool);
    }
}

static int await_then_resolve(void *arg) {
    bobbin_task **pair = arg;
    CHECK_OK(wait_and_release(pair[0]));
    return bobbin_resolve(pair[1], 0);
}

static void *run_one_by_hand(void *queue) {
    CHECK_EQ(bobbin_queue_run(queue, 1), 1);
    return NULL;
}

TEST(a_drain_leaves_promises_open_for_a_manual_task_that_was_just_woken) {
    for (int round = 0; round < 100; round++) {
        bobbin_pool *pool = POOL(0);
        bobbin_queue *manual = new_queue(pool, true);
        plug busy = PLUG;
        bobbin_task *pair[] = {SUBMIT(pool, plug_task, &busy, 0), new_promise(pool)};
        bobbin_task *by_hand = SUBMIT(pool, await_then_resolve, pair, .queue = manual);
        pthread_t runner = start_thread(run_one_by_hand, manual);
        EVENTUALLY(bobbin_started(by_hand));
        close_while_busy(pool, BOBBIN_DRAIN);
        plug_pull(&busy);
        shut_down(pool, BOBBIN_DRAIN);
        join_thread(runner);
        CHECK_OK(wait_and_release(by_hand));
        bobbin_release(pair[1]);
        bobbin_queue_destroy(manual);
        bobbin_pool_destroy(pool);
    }
}

static void *drain_thread(void *pool) {
    shut_down(pool, BOBBIN_DRAIN);
    return NULL;
}

TEST(several_threads_may_shut_down_at_once) {
    for (int round = 0; round < 50; round++) {
        gauge workers = {0};
        bobbin_pool *pool = POOL(.cpus = 4, WATCHED_BY(&workers));
        POST_MANY(pool, 8, sleep_task, AS_ARG(200), 0);
        on_threads(4, drain_thread, pool);
        CHECK_EQ(workers.inside, 0);
        CHECK_EQ(stats_of(pool).completed, 8);
        bobbin_pool_destroy(pool);
    }
}

TEST(a_discard_straight_after_a_drain_is_carried_through) {
    uint64_t seed = 5;
    for (int round = 0; round < SCALED(1000); round++) {
        bobbin_pool *pool = POOL(0);
        shut_down(pool, BOBBIN_DRAIN);
        shut_down(pool, BOBBIN_DRAIN); /* wakes the service thread, so that the discard may come in mid-step */
        for (uint64_t end = now_ns() + random_next(&seed) % 60000; now_ns() < end;) continue;
        shut_down(pool, BOBBIN_DISCARD);
        bobbin_pool_destroy(pool);
    }
}

enum { REFILL_CAPACITY = 8 };

typedef struct {
    bobbin_pool *pool;
    plug busy;
    atomic_int runs;
} refill;

static void empty_pool_and_post(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    refill *self = user;
    (void)name;
    CHECK_EQ(code, BOBBIN_DROPPED);
    plug_pull(&self->busy);
    EVENTUALLY(self->runs == REFILL_CAPACITY - 1);
    post(self->pool, fn, arg);
    EVENTUALLY(self->runs == REFILL_CAPACITY);
}

TEST(a_post_from_the_hook_of_a_dropped_task_does_not_hold_up_a_drain) {
    refill self = {.busy = PLUG};
    self.pool = POOL(.max_threads = 1, .capacity = REFILL_CAPACITY, .overflow = BOBBIN_DROP_OLDEST,
                     .on_error = empty_pool_and_post, .user = &self);
    plug_in(self.pool, &self.busy);
    POST_MANY(self.pool, REFILL_CAPACITY + 1, count_task, &self.runs, 0);
    bobbin_pool_destroy(self.pool);
    CHECK_EQ(self.runs, REFILL_CAPACITY + 1);
}

/* ---- Submits that race with a shutdown ---- */

typedef struct {
    bobbin_pool *pool;
    atomic_int budget, accepted, ended, turn;
} race;

static void end_of_racer(void *self, int code) {
    CHECK(code == 0 || code == BOBBIN_CANCELLED);
    ((race *)self)->ended++;
}

static int posted_racer(void *self) {
    end_of_racer(self, 0);
    return 0;
}

static void hear_of_racer(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    (void)user, (void)name;
    if (fn == posted_racer) end_of_racer(arg, code);
}

static int racer(void *arg);

static bool submit_racer(race *self) {
    int turn = self->turn++ % 5;
    bobbin_task_options options = {.lane = (bobbin_lane)(turn % 4), .cleanup = end_of_racer};
    int code = turn == 4 ? bobbin_post(self->pool, posted_racer, self)
                         : bobbin_submit(self->pool, racer, self, &options, NULL);
    CHECK(code == 0 || code == BOBBIN_CLOSED);
    self->accepted += !code;
    return !code;
}

static int racer(void *arg) {
    race *self = arg;
    for (int i = 0; i < 2 && self->budget-- > 0; i++) CHECK(submit_racer(self) || bobbin_cancelled());
    return 0;
}

static void *race_from_outside(void *self) {
    while (submit_racer(self)) continue;
    return NULL;
}

TEST(each_racing_submit_is_refused_or_ends_once) {
    for (int round = 0; round < 100; round++) {
        race self = {.budget = 2000};
        self.pool = POOL(.cpus = 2, .max_threads = 6, .capacity = 200, .on_error = hear_of_racer);
        pthread_t outsiders[2];
        for (int i = 0; i < LENGTH(outsiders); i++) outsiders[i] = start_thread(race_from_outside, &self);
        EVENTUALLY(self.accepted >= round * 10);
        CHECK_OK(bobbin_pool_shutdown(self.pool, modes[round % 2], BOBBIN_FOREVER));
        int ended = self.ended;
        for (int i = 0; i < LENGTH(outsiders); i++) join_thread(outsiders[i]);
        CHECK_EQ(ended, self.accepted);
        CHECK_EQ(balanced_stats(self.pool).submitted, ended);
        bobbin_pool_destroy(self.pool);
    }
}

/* ---- Pools that free themselves ---- */

static int shut_down_own_pool(void *runs) {
    CHECK_EQ(bobbin_pool_shutdown(bobbin_current_pool(), BOBBIN_DRAIN, BOBBIN_FOREVER), BOBBIN_DEADLOCK);
    return bobbin_post(NULL, count_task, runs);
}

TEST(a_task_may_close_its_own_pool) {
    bobbin_pool *pool = POOL(0);
    atomic_int runs = 0;
    CHECK_OK(run_on(pool, shut_down_own_pool, &runs));
    CHECK_EQ(bobbin_post(pool, count_task, &runs), BOBBIN_CLOSED);
    shut_down(pool, BOBBIN_DRAIN);
    CHECK_EQ(runs, 1);
    bobbin_pool_destroy(pool);
}

static int destroy_pool_task(void *pool) {
    bobbin_pool_destroy(pool);
    return 0;
}

static int post_then_destroy_own_pool(void *runs) {
    POST_MANY(NULL, 10, count_task, runs, 0);
    bobbin_pool_destroy(bobbin_current_pool());
    return bobbin_post(NULL, count_task, runs);
}

TEST(a_task_may_destroy_its_own_pool) {
    for (int round = 0; round < 200; round++) {
        gauge workers = {0};
        atomic_int runs = 0;
        bobbin_pool *pool = POOL(.max_threads = 1, WATCHED_BY(&workers));
        if (round % 2)
            post(pool, post_then_destroy_own_pool, &runs);
        else
            CHECK_OK(run_on(pool, post_then_destroy_own_pool, &runs));
        EVENTUALLY(runs == 11 && workers.inside == 0);
    }
}

TEST(destroy_returns_at_once_after_a_shutdown_that_timed_out) {
    for (int i = 0; i < LENGTH(modes); i++) {
        gauge workers = {0};
        bobbin_pool *pool = POOL(.max_threads = 1, WATCHED_BY(&workers));
        plug stuck = PLUG;
        plug_in(pool, &stuck);
        bobbin_task *behind = SUBMIT(pool, return_task, NULL, 0);
        CHECK_EQ(bobbin_pool_shutdown(pool, modes[i], BOBBIN_MS(10)), BOBBIN_TIMEOUT);
        bobbin_pool_destroy(pool);
        CHECK_EQ(workers.inside, 1);
        plug_pull(&stuck);
        CHECK_EQ(wait_and_release(behind), modes[i] == BOBBIN_DRAIN ? 0 : BOBBIN_CANCELLED);
        EVENTUALLY(workers.inside == 0);
    }
}

TEST(a_task_of_another_pool_waits_in_destroy) {
    gauge workers = {0};
    bobbin_pool *pool = POOL(WATCHED_BY(&workers));
    post(pool, sleep_task, AS_ARG(10000));
    CHECK_OK(run_on(NULL, destroy_pool_task, pool));
    CHECK_THAT(workers.entries, >, 0);
    CHECK_EQ(workers.inside, 0);
}

/* ---- Many lives ---- */

TEST(destroy_ends_hundreds_of_sleeping_workers) {
    gauge workers = {0};
    bobbin_pool *pool = POOL(.min_threads = 256, .keep_alive_ns = BOBBIN_FOREVER, WATCHED_BY(&workers));
    EVENTUALLY(workers.inside == 256);
    bobbin_pool_destroy(pool);
    CHECK_EQ(workers.inside, 0);
}

/* A life is mostly waiting for threads to start and end, so several go on at once. */
enum { LIVES_AT_ONCE = 8 };

static int post_one_more(void *runs) {
    post(NULL, count_task, runs);
    return count_task(runs);
}

static void *post_and_destroy(void *unused) {
    for (int round = 0; round < SCALED(20000) / LIVES_AT_ONCE; round++) {
        bobbin_pool *pool = POOL(.cpus = 2);
        atomic_int runs = 0;
        POST_MANY(pool, round % 4, post_one_more, &runs, 0);
        bobbin_pool_destroy(pool);
        CHECK_EQ(runs, round % 4 * 2);
    }
    return unused;
}

TEST(destroy_straight_after_posting_loses_nothing) {
    on_threads(LIVES_AT_ONCE, post_and_destroy, NULL);
}

static void *wait_and_destroy(void *unused) {
    /* The fault sought is a use after free, so the long run goes to the build that would see one. */
    for (int round = 0; round < (ADDRESSES_CHECKED ? 50000 : 2000) / LIVES_AT_ONCE; round++) {
        bobbin_pool *pool = POOL(.cpus = 2);
        CHECK_EQ(run_on(pool, return_task, AS_ARG(round)), round);
        bobbin_pool_destroy(pool);
    }
    return unused;
}

TEST(destroy_straight_after_a_wait_is_safe) {
    on_threads(LIVES_AT_ONCE, wait_and_destroy, NULL);
}
