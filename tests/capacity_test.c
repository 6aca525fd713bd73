/* A pool's capacity, under each overflow policy. */
#include "pool_support.h"

/* A pool whose only worker is plugged, so that whatever is submitted waits. */
typedef struct {
    bobbin_pool *pool;
    plug busy;
    error_log log;
    atomic_int runs, accepted;
    latch leave;
} jam;

static void start_jam(jam *self, size_t capacity, bobbin_overflow overflow) {
    *self = (jam){.busy = PLUG, .leave = LATCH(1)};
    self->pool = POOL(.max_threads = 1, .capacity = capacity, .overflow = overflow, LOGGING_TO(&self->log));
    plug_in(self->pool, &self->busy);
}

static void end_jam(jam *self) {
    plug_pull(&self->busy);
    bobbin_pool_destroy(self->pool);
}

/* Submits until the pool refuses, and returns how many it took. */
static int fill(jam *self) {
    bobbin_task_options reject = {.overflow = BOBBIN_REJECT};
    int accepted = 0;
    int code;
    while (!(code = bobbin_submit(self->pool, count_task, &self->runs, &reject, NULL))) accepted++;
    CHECK_EQ(code, BOBBIN_FULL);
    self->accepted += accepted;
    return accepted;
}

static void *fill_thread(void *self) {
    fill(self);
    return NULL;
}

static void *post_one(void *arg) {
    jam *self = arg;
    post(self->pool, count_task, &self->runs);
    self->accepted++;
    return NULL;
}

/* ---- The limit ---- */

TEST(the_limit_is_exact_and_all_room_comes_back) {
    static const int capacities[] = {1, 2, 7, 100, 5001};
    for (int i = 0; i < LENGTH(capacities); i++) {
        jam self;
        start_jam(&self, (size_t)capacities[i], BOBBIN_REJECT);
        for (int round = 0; round < 3; round++) {
            CHECK_EQ(fill(&self), capacities[i]);
            plug_pull(&self.busy);
            settle(self.pool);
            self.busy = (plug)PLUG;
            plug_in(self.pool, &self.busy);
        }
        end_jam(&self);
        CHECK_EQ(self.runs, 3 * capacities[i]);
    }
}

TEST(the_default_limit_is_two_to_the_twentieth) {
    jam self;
    start_jam(&self, 0, BOBBIN_REJECT);
    for (int i = 0; i < 1 << 20; i++) post_one(&self);
    CHECK_EQ(fill(&self), 0);
    end_jam(&self);
}

TEST(racing_submitters_never_pass_the_limit) {
    for (int capacity = 1; capacity < 100000; capacity *= 7) {
        jam self;
        start_jam(&self, (size_t)capacity, BOBBIN_REJECT);
        on_threads(8, fill_thread, &self);
        CHECK_EQ(self.accepted, capacity);
        end_jam(&self);
    }
}

static void *post_one_and_idle(void *self) {
    post_one(self);
    latch_wait(&((jam *)self)->leave);
    return NULL;
}

TEST(idle_and_ended_threads_keep_no_room) {
    jam self;
    start_jam(&self, 100000, BOBBIN_REJECT);
    pthread_t idlers[4];
    for (int i = 0; i < LENGTH(idlers); i++) idlers[i] = start_thread(post_one_and_idle, &self);
    on_threads(4, post_one, &self);
    EVENTUALLY(self.accepted == 8);
    CHECK_EQ(fill(&self), 100000 - 8);
    latch_count_down(&self.leave);
    for (int i = 0; i < LENGTH(idlers); i++) join_thread(idlers[i]);
    end_jam(&self);
}

TEST(a_task_gives_up_its_room_when_it_starts) {
    jam self;
    start_jam(&self, 100, BOBBIN_REJECT);
    plug second = PLUG;
    post(self.pool, plug_task, &second);
    CHECK_EQ(fill(&self), 99);
    plug_pull(&self.busy);
    latch_wait(&second.started);
    CHECK_EQ(fill(&self), 1);
    plug_pull(&second);
    bobbin_pool_destroy(self.pool);
}

TEST(every_kind_of_ready_task_takes_room) {
    jam self;
    start_jam(&self, 5, BOBBIN_REJECT);
    bobbin_group *group = new_group(self.pool, 0);
    CHECK_OK(bobbin_group_post(group, return_task, NULL));
    POST(self.pool, return_task, NULL, .lane = BOBBIN_LANE_BATCH);
    POST(self.pool, return_task, NULL, .lane = BOBBIN_LANE_IO);
    POST(self.pool, return_task, NULL, .priority = 7);
    CHECK_EQ(fill(&self), 1);
    CHECK_EQ(bobbin_group_post(group, return_task, NULL), BOBBIN_FULL);
    end_jam(&self);
    CHECK_OK(bobbin_group_wait(group));
    bobbin_group_destroy(group);
}

/* ---- Who passes it ---- */

static int post_a_hundred(void *arg) {
    for (int i = 0; i < 100; i++) post_one(arg);
    return 0;
}

static int post_from_range(void *self, size_t begin, size_t end, unsigned slot) {
    (void)begin, (void)end, (void)slot;
    return post_a_hundred(self);
}

TEST(workers_loop_callers_timers_and_dependants_pass_the_limit) {
    jam self;
    start_jam(&self, 1, BOBBIN_REJECT);
    bobbin_task *promise = new_promise(self.pool);
    post(self.pool, post_a_hundred, &self);
    CHECK_OK(bobbin_for(self.pool, 1, post_from_range, &self, NULL));
    POST_MANY(self.pool, 100, count_task, &self.runs, .after = &promise, .after_count = 1);
    POST_MANY(self.pool, 100, count_task, &self.runs, .delay_ns = BOBBIN_MS(1));
    CHECK_OK(bobbin_resolve(promise, 0));
    bobbin_release(promise);
    CHECK_EQ(fill(&self), 0);
    plug_pull(&self.busy);
    EVENTUALLY(self.runs == 400);
    bobbin_pool_destroy(self.pool);
}

static int post_from_start_hook(void *arg, unsigned index) {
    jam *self = arg;
    (void)index;
    latch_wait(&self->leave);
    return post_a_hundred(self);
}

TEST(a_start_hook_passes_the_limit_rather_than_wait_for_its_own_worker) {
    jam self = {.leave = LATCH(1)};
    self.pool = POOL(.max_threads = 1, .capacity = 1, .on_thread_start = post_from_start_hook, .user = &self);
    post_one(&self);
    latch_count_down(&self.leave);
    settle(self.pool);
    CHECK_EQ(self.runs, 101);
    bobbin_pool_destroy(self.pool);
}

static int fill_task(void *self) {
    return fill(self);
}

TEST(another_pools_worker_is_an_outside_thread) {
    jam self;
    start_jam(&self, 10, BOBBIN_REJECT);
    CHECK_EQ(run_on(NULL, fill_task, &self), 10);
    end_jam(&self);
}

/* ---- The policies ---- */

static void never_construct(void *copy, void *arg) {
    CHECK(!copy && !arg);
}

static void never_destroy(void *copy) {
    CHECK(!copy);
}

TEST(reject_calls_nothing_of_the_task) {
    jam self;
    start_jam(&self, 1, BOBBIN_REJECT);
    post_one(&self);
    fate refused = {0};
    bobbin_task *handle = (bobbin_task *)&handle;
    bobbin_task_options plain = {.cleanup = fate_cleanup};
    bobbin_task_options copied = {.copy = sizeof refused, .construct = never_construct, .destroy = never_destroy};
    CHECK_EQ(bobbin_post(self.pool, fate_task, &refused), BOBBIN_FULL);
    CHECK_EQ(bobbin_submit(self.pool, fate_task, &refused, &plain, NULL), BOBBIN_FULL);
    CHECK_EQ(bobbin_submit(self.pool, fate_task, &refused, &copied, &handle), BOBBIN_FULL);
    CHECK(handle == NULL);
    end_jam(&self);
    CHECK_EQ(refused.runs + refused.cleanups + self.log.count, 0);
}

TEST(block_is_the_default_and_waits_for_room) {
    jam self;
    start_jam(&self, 3, 0);
    fill(&self);
    pthread_t blocked[4];
    for (int i = 0; i < LENGTH(blocked); i++) blocked[i] = start_thread(post_one, &self);
    linger();
    CHECK_EQ(self.accepted, 3);
    plug_pull(&self.busy);
    for (int i = 0; i < LENGTH(blocked); i++) join_thread(blocked[i]);
    bobbin_pool_destroy(self.pool);
    CHECK_EQ(self.runs, 7);
}

TEST(a_blocked_submitter_takes_the_first_room_there_is) {
    jam self;
    start_jam(&self, 1000, BOBBIN_BLOCK);
    post(self.pool, await_latch_task, &self.leave);
    fill(&self);
    pthread_t blocked = start_thread(post_one, &self);
    linger();
    plug_pull(&self.busy);
    join_thread(blocked);
    latch_count_down(&self.leave);
    bobbin_pool_destroy(self.pool);
}

static void *post_until_closed(void *self) {
    CHECK_EQ(bobbin_post(((jam *)self)->pool, return_task, NULL), BOBBIN_CLOSED);
    return NULL;
}

TEST(shutdown_releases_blocked_submitters) {
    for (int mode = BOBBIN_DRAIN; mode <= BOBBIN_DISCARD; mode++) {
        jam self;
        start_jam(&self, 2, BOBBIN_BLOCK);
        fill(&self);
        pthread_t blocked[4];
        for (int i = 0; i < LENGTH(blocked); i++) blocked[i] = start_thread(post_until_closed, &self);
        linger();
        CHECK_EQ(bobbin_pool_shutdown(self.pool, (bobbin_shutdown_mode)mode, 0), BOBBIN_TIMEOUT);
        for (int i = 0; i < LENGTH(blocked); i++) join_thread(blocked[i]);
        plug_pull(&self.busy);
        CHECK_OK(bobbin_pool_shutdown(self.pool, (bobbin_shutdown_mode)mode, BOBBIN_FOREVER));
        bobbin_pool_destroy(self.pool);
        CHECK_EQ(self.runs, mode == BOBBIN_DRAIN ? 2 : 0);
    }
}

TEST(a_submit_blocked_on_a_stuck_pool_is_reported_once) {
    jam self;
    start_jam(&self, 1, BOBBIN_BLOCK);
    fill(&self);
    pthread_t blocked = start_thread(post_one, &self);
    EVENTUALLY(self.log.count);
    linger();
    plug_pull(&self.busy);
    join_thread(blocked);
    bobbin_pool_destroy(self.pool);
    CHECK_ERRORS(self.log, 1, BOBBIN_STALLED);
}

TEST(caller_runs_does_the_whole_task_in_the_submitter) {
    jam self;
    start_jam(&self, 1, BOBBIN_CALLER_RUNS);
    post_one(&self);
    CHECK_EQ(self.runs, 0);

    fate extra = {0};
    bobbin_task *handle = SUBMIT(self.pool, fate_task, &extra, .cleanup = fate_cleanup);
    CHECK_FATE(extra, 1, 0);
    CHECK(pthread_equal(extra.ran_on, pthread_self()) && pthread_equal(extra.cleaned_on, pthread_self()));
    CHECK(bobbin_ready(handle, 0));
    bobbin_release(handle);

    bobbin_pool *seen = NULL;
    post(self.pool, note_pool_task, &seen);
    CHECK(seen == self.pool && bobbin_current_pool() == NULL);
    post(self.pool, return_task, AS_ARG(5));
    CHECK_ERRORS(self.log, 1, 5);
    end_jam(&self);
}

static void *post_plug(void *arg) {
    jam *self = arg;
    post(self->pool, plug_task, &self->busy);
    return NULL;
}

TEST(shutdown_waits_for_a_task_that_its_caller_runs) {
    jam self;
    start_jam(&self, 1, BOBBIN_CALLER_RUNS);
    post_one(&self);
    jam in_caller = {.pool = self.pool, .busy = PLUG};
    pthread_t caller = start_thread(post_plug, &in_caller);
    latch_wait(&in_caller.busy.started);
    plug_pull(&self.busy);
    CHECK_EQ(bobbin_pool_wait(self.pool, BOBBIN_MS(10)), BOBBIN_TIMEOUT);
    CHECK_EQ(bobbin_pool_shutdown(self.pool, BOBBIN_DRAIN, BOBBIN_MS(10)), BOBBIN_TIMEOUT);
    plug_pull(&in_caller.busy);
    CHECK_OK(bobbin_pool_shutdown(self.pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
    bobbin_pool_destroy(self.pool);
    join_thread(caller);
}

TEST(drop_oldest_takes_the_submitters_own_first) {
    jam self;
    start_jam(&self, 4, BOBBIN_DROP_OLDEST);
    on_threads(1, post_one, &self);
    int stamps[10] = {0};
    for (int i = 0; i < LENGTH(stamps); i++) {
        post(self.pool, stamp_task, &stamps[i]);
        if (i < 3) continue;
        CHECK_ERRORS(self.log, i - 2, BOBBIN_DROPPED);
        CHECK(self.log.last_arg == &stamps[i - 3]);
    }
    end_jam(&self);
    CHECK_EQ(self.runs, 1);
    for (int i = 0; i < 7; i++) CHECK_EQ(stamps[i], 0);
    check_ascending(&stamps[7], 3);
}

TEST(drop_oldest_takes_anothers_when_it_has_none) {
    jam self;
    start_jam(&self, 1, BOBBIN_DROP_OLDEST);
    int stamp = 0;
    post(self.pool, stamp_task, &stamp);
    on_threads(1, post_one, &self);
    CHECK_ERRORS(self.log, 1, BOBBIN_DROPPED);
    end_jam(&self);
    CHECK_EQ(stamp, 0);
    CHECK_EQ(self.runs, 1);
}

TEST(drop_oldest_spares_a_task_that_passed_the_limit) {
    jam self;
    start_jam(&self, 1, BOBBIN_DROP_OLDEST);
    bobbin_task *go = new_promise(self.pool);
    POST(self.pool, count_task, &self.runs, .after = &go, .after_count = 1, .lane = BOBBIN_LANE_BATCH);
    CHECK_OK(bobbin_resolve(go, 0));
    bobbin_release(go);
    POST(self.pool, idle_task, NULL, .lane = BOBBIN_LANE_BATCH);
    post(self.pool, count_task, &self.runs);
    CHECK_ERRORS(self.log, 1, BOBBIN_DROPPED);
    end_jam(&self);
    CHECK_EQ(self.runs, 2);
}

TEST(a_dropped_task_of_any_lane_tells_its_handle_and_group) {
    for (int lane = BOBBIN_LANE_AUTO; lane <= BOBBIN_LANE_IO; lane++) {
        jam self;
        start_jam(&self, 2, BOBBIN_REJECT);
        bobbin_group *group = new_group(self.pool, 0);
        fate victim = {0};
        bobbin_task *handle = SUBMIT(self.pool, fate_task, &victim, .cleanup = fate_cleanup, .lane = (bobbin_lane)lane);
        POST(self.pool, return_task, NULL, .group = group, .lane = (bobbin_lane)lane);
        POST_MANY(self.pool, 2, count_task, &self.runs, .overflow = BOBBIN_DROP_OLDEST, .lane = BOBBIN_LANE_BATCH);
        CHECK_FATE(victim, 0, BOBBIN_DROPPED);
        CHECK(pthread_equal(victim.cleaned_on, pthread_self()));
        CHECK_EQ(wait_and_release(handle), BOBBIN_DROPPED);
        plug_pull(&self.busy);
        int code = bobbin_group_wait(group);
        bobbin_group_destroy(group);
        bobbin_pool_destroy(self.pool);
        /* The second victim is the member, or the first newcomer if its lane is searched first. */
        CHECK_EQ(code, self.runs == 2 ? BOBBIN_DROPPED : 0);
        CHECK_EQ(victim.cleanups, 1);
    }
}

/* ---- Floods ---- */

enum { OFFERED = SCALED(1000000), FLOODERS = 2, ROOM = 100, CORES = 2 };

typedef struct {
    bobbin_pool *pool;
    atomic_int accepted, ran, refused, dropped;
} flood;

static void count_drop(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    (void)name, (void)fn, (void)arg;
    CHECK_EQ(code, BOBBIN_DROPPED);
    ((flood *)user)->dropped++;
}

static int offer_task(void *arg) {
    flood *self = arg;
    bool outside = !bobbin_current_pool();
    for (int i = 0; i < OFFERED / FLOODERS; i++) {
        int code = bobbin_post(self->pool, count_task, &self->ran);
        CHECK(code == 0 || (code == BOBBIN_FULL && outside));
        if (code) self->refused++;
        int accepted = code ? 0 : ++self->accepted;
        /* Each thread may hold one task that has left the pool and is not yet counted. */
        if (outside) CHECK_THAT(accepted - self->ran - self->dropped, <=, ROOM + CORES + FLOODERS);
    }
    return 0;
}

static void *offer_thread(void *self) {
    offer_task(self);
    return NULL;
}

static void check_flood(bobbin_overflow overflow, bool from_tasks) {
    flood self = {0};
    self.pool = POOL(.cpus = CORES, .max_threads = CORES, .capacity = ROOM, .overflow = overflow,
                     .on_error = count_drop, .user = &self);
    if (from_tasks)
        POST_MANY(self.pool, FLOODERS, offer_task, &self, 0);
    else
        on_threads(FLOODERS, offer_thread, &self);
    settle(self.pool);
    CHECK_EQ(self.ran + self.refused + self.dropped, OFFERED);
    if (overflow != BOBBIN_REJECT) CHECK_EQ(self.refused, 0);
    if (overflow != BOBBIN_DROP_OLDEST || from_tasks) CHECK_EQ(self.dropped, 0);
    CHECK_EQ(balanced_stats(self.pool).rejected, self.refused);
    CHECK_EQ(balanced_stats(self.pool).dropped, self.dropped);
    bobbin_pool_destroy(self.pool);
}

TEST(a_flood_from_outside_is_bounded_and_accounted_for) {
    for (int policy = BOBBIN_BLOCK; policy <= BOBBIN_DROP_OLDEST; policy++) check_flood((bobbin_overflow)policy, false);
}

TEST(a_flood_from_tasks_all_runs) {
    for (int policy = BOBBIN_BLOCK; policy <= BOBBIN_DROP_OLDEST; policy++) check_flood((bobbin_overflow)policy, true);
}
