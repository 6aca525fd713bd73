/* Serial, limited and bounded queues. */
#include "inspect_support.h"
#include "task_support.h"

TEST(a_serial_queue_keeps_order_across_lanes_and_priorities) {
    bobbin_pool *pool = POOL(.cpus = 4);
    bobbin_queue *queue = QUEUE(pool, 0);
    int turn = 0;
    for (int i = 0; i < 10000; i++)
        POST_IN_TURN(NULL, &turn, i, .queue = queue, .lane = (bobbin_lane)(i / 100 % 4), .priority = i % 16 - 8);
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
    CHECK_EQ(turn, 10000);
}

typedef struct {
    bobbin_queue *queue;
    int *total, turn;
} feeder;

static int add_task(void *total) {
    ++*(int *)total;
    return 0;
}

static int feed_task(void *arg) {
    feeder *self = arg;
    for (int i = 0; i < 2000; i++) {
        POST_IN_TURN(NULL, &self->turn, i, .queue = self->queue);
        POST(NULL, add_task, self->total, .queue = self->queue);
    }
    return 0;
}

static void *feed(void *arg) {
    feed_task(arg);
    return NULL;
}

TEST(a_serial_queue_excludes_and_keeps_each_submitters_order) {
    bobbin_pool *pool = POOL(.cpus = 4);
    bobbin_queue *queue = QUEUE(pool, .capacity = 16);
    int total = 0;
    feeder feeders[6];
    pthread_t threads[3];
    for (int i = 0; i < 6; i++) feeders[i] = (feeder){queue, &total, 0};
    for (int i = 0; i < 3; i++) {
        threads[i] = start_thread(feed, &feeders[i]);
        post(pool, feed_task, &feeders[3 + i]);
    }
    for (int i = 0; i < 3; i++) join_thread(threads[i]);
    bobbin_pool_destroy(pool);
    bobbin_queue_destroy(queue);
    CHECK_EQ(total, 6 * 2000);
}

TEST(tasks_start_in_the_order_they_became_ready) {
    bobbin_pool *pool = POOL(0);
    bobbin_queue *queue = QUEUE(pool, 0);
    bobbin_task *gate = new_promise(pool);
    int turn = 0;
    plug busy = PLUG;
    plug_queue(queue, &busy);
    POST(pool, forbidden_task, NULL, .queue = queue, .delay_ns = HOUR_NS);
    POST_IN_TURN(pool, &turn, 1, .queue = queue, AFTER(gate));
    POST_IN_TURN(pool, &turn, 0, .queue = queue);
    resolve_and_release(gate, 0);
    bobbin_task *last = SUBMIT_IN_TURN(pool, &turn, 2, .queue = queue);
    plug_pull(&busy);
    CHECK_OK(wait_and_release(last));
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

enum { SLOTS = 70 };

typedef struct {
    unsigned concurrency;
    latch all_in;
    int uses[SLOTS];
    atomic_bool taken[SLOTS];
} slot_table;

static int use_slot_task(void *arg) {
    slot_table *table = arg;
    unsigned slot = bobbin_slot();
    CHECK_THAT(slot, <, table->concurrency);
    CHECK(!atomic_exchange_explicit(&table->taken[slot], true, memory_order_relaxed));
    table->uses[slot]++;
    meet_task(&table->all_in);
    atomic_store_explicit(&table->taken[slot], false, memory_order_relaxed);
    return 0;
}

TEST(a_limited_queue_fills_its_slots_and_shares_none) {
    const unsigned limits[] = {1, 3, SLOTS};
    for (int i = 0; i < LENGTH(limits); i++) {
        bobbin_pool *pool = POOL(.cpus = SLOTS + 2);
        bobbin_queue *queue = QUEUE(pool, .concurrency = limits[i]);
        slot_table table = {.concurrency = limits[i], .all_in = LATCH((int)limits[i])};
        for (int task = 0; task < 2000; task++) POST(pool, use_slot_task, &table, .queue = queue);
        bobbin_queue_destroy(queue);
        bobbin_pool_destroy(pool);
        int uses = 0;
        for (int slot = 0; slot < SLOTS; slot++) uses += table.uses[slot];
        CHECK_EQ(uses, 2000);
    }
    CHECK_EQ(bobbin_slot(), 0);
}

TEST(the_largest_concurrency_works) {
    bobbin_pool *pool = POOL(0);
    bobbin_queue *queue = QUEUE(pool, .concurrency = BOBBIN_COUNT_LIMIT);
    CHECK_EQ(RUN(pool, fail_task, NULL, .queue = queue), FAILURE);
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

TEST(the_slot_comes_back_however_a_task_ends) {
    bobbin_pool *pool = POOL(0);
    bobbin_queue *queue = QUEUE(pool, 0);
    bobbin_task *running = START_CANCELLABLE(pool, .queue = queue);
    bobbin_task *failing = SUBMIT(pool, fail_task, NULL, .queue = queue);
    bobbin_task *cancelled = SUBMIT(pool, forbidden_task, NULL, .queue = queue);
    bobbin_task *timed_out = SUBMIT(pool, forbidden_task, NULL, .queue = queue, .timeout_ns = 1);
    bobbin_task *skipped = SUBMIT(pool, forbidden_task, NULL, .queue = queue, AFTER(failing));
    CHECK(bobbin_cancel(cancelled));
    CHECK_EQ(wait_and_release(cancelled), BOBBIN_CANCELLED);
    CHECK_EQ(wait_and_release(timed_out), BOBBIN_TIMEOUT);
    bobbin_cancel(running);
    CHECK_EQ(wait_and_release(running), BOBBIN_CANCELLED);
    CHECK_EQ(wait_and_release(failing), FAILURE);
    CHECK_EQ(wait_and_release(skipped), FAILURE);
    CHECK_OK(RUN(pool, succeed_task, NULL, .queue = queue));
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

TEST(the_slot_comes_back_from_a_task_that_got_it_but_no_worker) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_queue *queue = QUEUE(pool, 0);
    plug busy = PLUG;
    plug_in(pool, &busy);
    bobbin_task *head = SUBMIT(pool, forbidden_task, NULL, .queue = queue);
    bobbin_task *next = SUBMIT(pool, succeed_task, NULL, .queue = queue);
    CHECK(bobbin_cancel(head));
    bobbin_release(head);
    plug_pull(&busy);
    CHECK_OK(wait_and_release(next));
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

static int child_in_queue_task(void *queue) {
    POST(NULL, fail_task, NULL, .child = true, .queue = queue);
    return 0;
}

TEST(a_parent_that_has_returned_leaves_its_slot_to_its_child) {
    bobbin_pool *pool = POOL(0);
    bobbin_queue *queue = QUEUE(pool, 0);
    CHECK_EQ(RUN(pool, child_in_queue_task, queue, .queue = queue), FAILURE);
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

TEST(a_waiting_task_keeps_its_slot_and_the_backlog_costs_no_thread) {
    bobbin_pool *pool = POOL(.cpus = 2);
    bobbin_queue *queue = QUEUE(pool, 0);
    bobbin_task *gate = new_promise(pool);
    atomic_int runs = 0;
    POST(pool, await_handle_task, gate, .queue = queue);
    for (int i = 0; i < 100; i++) POST(pool, count_task, &runs, .queue = queue, .lane = BOBBIN_LANE_IO);
    CHECK_EQ(bobbin_pool_wait(pool, 4 * MOMENT), BOBBIN_TIMEOUT);
    CHECK_EQ(runs, 0);
    CHECK_THAT(stats_of(pool).peak_threads, <=, 3);
    CHECK_OK(bobbin_resolve(gate, 0));
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
    bobbin_release(gate);
    CHECK_EQ(runs, 100);
}

typedef struct {
    bobbin_queue *queue;
    atomic_int stop;
} treadmill;

static int requeue_task(void *arg) {
    treadmill *self = arg;
    if (!self->stop) POST(NULL, requeue_task, self, .queue = self->queue);
    return 0;
}

TEST(a_queue_that_never_empties_starves_nothing) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    treadmill mill = {QUEUE(pool, 0), 0};
    POST(pool, requeue_task, &mill, .queue = mill.queue);
    for (bobbin_lane lane = BOBBIN_LANE_AUTO; lane <= BOBBIN_LANE_IO; lane++)
        CHECK_OK(RUN(pool, succeed_task, NULL, .lane = lane, .priority = -8));
    CHECK_OK(RUN(pool, count_task, &mill.stop, 0));
    bobbin_pool_destroy(pool);
    bobbin_queue_destroy(mill.queue);
}

TEST(a_hundred_thousand_queues_are_fine) {
    enum { QUEUES = 100000 };
    static bobbin_queue *queues[QUEUES];
    static int turns[QUEUES];
    bobbin_pool *pool = POOL(.cpus = 2);
    for (int i = 0; i < QUEUES; i++) queues[i] = QUEUE(pool, .name = "connection");
    CHECK_EQ(stats_of(pool).threads, 0);
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < QUEUES; i++) POST_IN_TURN(pool, &turns[i], round, .queue = queues[i]);
    for (int i = 0; i < QUEUES; i++) bobbin_queue_destroy(queues[i]);
    bobbin_pool_destroy(pool);
    for (int i = 0; i < QUEUES; i++) CHECK_EQ(turns[i], 2);
}

/* ---- Bounds ---- */

/* A plugged serial queue with two tasks waiting, which is all that it may hold. */
typedef struct {
    bobbin_pool *pool;
    bobbin_queue *queue;
    plug busy;
    bobbin_task *oldest, *newest, *_Atomic extra;
} full_queue;

static void fill(full_queue *self, bobbin_overflow pool_policy, bobbin_overflow queue_policy) {
    *self = (full_queue){.pool = POOL(.cpus = 2, .overflow = pool_policy), .busy = PLUG};
    self->queue = QUEUE(self->pool, .capacity = 2, .overflow = queue_policy);
    plug_queue(self->queue, &self->busy);
    self->oldest = SUBMIT(NULL, succeed_task, NULL, .queue = self->queue);
    self->newest = SUBMIT(NULL, succeed_task, NULL, .queue = self->queue);
}

static void finish(full_queue *self, int code_of_oldest) {
    plug_pull(&self->busy);
    CHECK_EQ(wait_and_release(self->oldest), code_of_oldest);
    CHECK_OK(wait_and_release(self->newest));
    if (self->extra) CHECK_OK(wait_and_release(self->extra));
    bobbin_queue_destroy(self->queue);
    bobbin_pool_destroy(self->pool);
}

static int offer(full_queue *self, bobbin_overflow policy) {
    bobbin_task *task;
    bobbin_task_options options = {.queue = self->queue, .overflow = policy};
    int code = bobbin_submit(NULL, succeed_task, NULL, &options, &task);
    CHECK_EQ(task != NULL, code == 0);
    self->extra = task;
    return code;
}

static int offer_task(void *self) {
    return offer(self, 0);
}

static void *offer_and_succeed(void *self) {
    CHECK_OK(offer(self, 0));
    return NULL;
}

TEST(the_policy_is_the_calls_or_the_queues_or_the_pools) {
    const bobbin_overflow policies[][3] = {
        {BOBBIN_REJECT, 0, 0},
        {BOBBIN_DROP_OLDEST, BOBBIN_REJECT, 0},
        {BOBBIN_BLOCK, BOBBIN_DROP_OLDEST, BOBBIN_REJECT},
    };
    for (int i = 0; i < LENGTH(policies); i++) {
        full_queue full;
        fill(&full, policies[i][0], policies[i][1]);
        CHECK_EQ(offer(&full, policies[i][2]), BOBBIN_FULL);
        CHECK_EQ(stats_of(full.pool).rejected, 1);
        CHECK_OK(RUN(full.pool, succeed_task, NULL, 0));
        finish(&full, 0);
    }
}

TEST(a_full_queue_drops_its_oldest) {
    full_queue full;
    fill(&full, 0, BOBBIN_DROP_OLDEST);
    CHECK_OK(offer(&full, 0));
    CHECK(bobbin_ready(full.oldest, 0));
    finish(&full, BOBBIN_DROPPED);
}

TEST(a_task_that_has_its_slot_but_no_worker_is_still_the_oldest) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_queue *queue = QUEUE(pool, .capacity = 2, .overflow = BOBBIN_DROP_OLDEST);
    plug busy = PLUG;
    plug_in(pool, &busy);
    int turn = 0;
    bobbin_task *oldest = SUBMIT(pool, forbidden_task, NULL, .queue = queue);
    for (int i = 0; i < 2; i++) POST_IN_TURN(pool, &turn, i, .queue = queue);
    CHECK_EQ(wait_and_release(oldest), BOBBIN_DROPPED);
    plug_pull(&busy);
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
    CHECK_EQ(turn, 2);
}

TEST(a_cancelled_task_gives_its_room_back) {
    full_queue full;
    fill(&full, 0, BOBBIN_REJECT);
    CHECK(bobbin_cancel(full.oldest));
    CHECK_OK(offer(&full, 0));
    finish(&full, BOBBIN_CANCELLED);
}

TEST(a_submitter_waits_for_room_rather_than_run_out_of_turn) {
    const bobbin_overflow policies[] = {BOBBIN_BLOCK, BOBBIN_CALLER_RUNS};
    for (int i = 0; i < LENGTH(policies); i++) {
        full_queue full;
        fill(&full, 0, policies[i]);
        pthread_t submitter = start_thread(offer_and_succeed, &full);
        CHECK(!bobbin_ready(full.oldest, MOMENT));
        CHECK(!full.extra);
        plug_pull(&full.busy);
        join_thread(submitter);
        finish(&full, 0);
    }
}

TEST(the_pools_own_tasks_follow_the_policy_but_never_wait) {
    for (bobbin_overflow policy = BOBBIN_BLOCK; policy <= BOBBIN_DROP_OLDEST; policy++) {
        full_queue full;
        fill(&full, 0, policy);
        CHECK_EQ(RUN(full.pool, offer_task, &full, 0), policy == BOBBIN_REJECT ? BOBBIN_FULL : 0);
        finish(&full, policy == BOBBIN_DROP_OLDEST ? BOBBIN_DROPPED : 0);
    }
}

static void *offer_to_closing_pool(void *self) {
    CHECK_EQ(offer(self, 0), BOBBIN_CLOSED);
    return NULL;
}

TEST(a_shutdown_frees_blocked_submitters) {
    full_queue full;
    fill(&full, 0, BOBBIN_BLOCK);
    pthread_t submitters[4];
    for (int i = 0; i < 4; i++) submitters[i] = start_thread(offer_to_closing_pool, &full);
    CHECK(!bobbin_ready(full.oldest, MOMENT));
    CHECK_EQ(bobbin_pool_shutdown(full.pool, BOBBIN_DRAIN, 0), BOBBIN_TIMEOUT);
    for (int i = 0; i < 4; i++) join_thread(submitters[i]);
    plug_pull(&full.busy);
    CHECK_OK(bobbin_pool_shutdown(full.pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
    finish(&full, 0);
}

TEST(a_queues_backlog_counts_towards_the_pools_capacity) {
    bobbin_pool *pool = POOL(.capacity = 10, .overflow = BOBBIN_REJECT);
    bobbin_queue *queue = QUEUE(pool, 0);
    bobbin_task_options options = {.queue = queue};
    for (int round = 0; round < 2; round++) {
        plug busy = PLUG;
        plug_queue(queue, &busy);
        for (int i = 0; i < 10; i++) CHECK_OK(bobbin_submit(pool, succeed_task, NULL, &options, NULL));
        CHECK_EQ(bobbin_submit(pool, forbidden_task, NULL, &options, NULL), BOBBIN_FULL);
        plug_pull(&busy);
        settle(pool);
    }
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

TEST(a_task_that_the_pool_refuses_keeps_no_room_in_its_queue) {
    bobbin_pool *pool = POOL(.max_threads = 1, .capacity = 1, .overflow = BOBBIN_REJECT);
    bobbin_queue *queue = QUEUE(pool, .capacity = 1);
    plug busy = PLUG;
    plug_in(pool, &busy);
    post(pool, succeed_task, NULL);
    CHECK_EQ(bobbin_submit(pool, forbidden_task, NULL, &(bobbin_task_options){.queue = queue}, NULL), BOBBIN_FULL);
    plug_pull(&busy);
    settle(pool);
    CHECK_OK(RUN(pool, succeed_task, NULL, .queue = queue));
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

TEST(full_pool_drops_only_a_task_that_makes_room) {
    bobbin_pool *pool = POOL(.max_threads = 1, .capacity = 1, .overflow = BOBBIN_DROP_OLDEST);
    bobbin_queue *queue = QUEUE(pool, 0);
    plug busy = PLUG;
    plug_in(pool, &busy);
    bobbin_task *go = new_promise(pool);
    bobbin_task *past_capacity = SUBMIT(pool, succeed_task, NULL, .queue = queue, AFTER(go));
    resolve_and_release(go, 0);
    bobbin_task *admitted = SUBMIT(pool, forbidden_task, NULL, .queue = queue);
    bobbin_task *newest = SUBMIT(pool, succeed_task, NULL, .queue = queue);
    plug_pull(&busy);
    CHECK_OK(wait_and_release(past_capacity));
    CHECK_EQ(wait_and_release(admitted), BOBBIN_DROPPED);
    CHECK_OK(wait_and_release(newest));
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

TEST(full_queue_spares_a_periodic_task_that_has_started) {
    bobbin_pool *pool = POOL(0);
    bobbin_queue *queue = QUEUE(pool, .manual = true, .capacity = 1, .overflow = BOBBIN_DROP_OLDEST);
    bobbin_task *periodic = SUBMIT(pool, succeed_task, NULL, .queue = queue, .period_ns = 1);
    EVENTUALLY(bobbin_queue_run(queue, 1));
    linger();
    bobbin_task *oldest = SUBMIT(pool, forbidden_task, NULL, .queue = queue);
    bobbin_task *newest = SUBMIT(pool, forbidden_task, NULL, .queue = queue);
    CHECK_EQ(wait_and_release(oldest), BOBBIN_DROPPED);
    bobbin_queue_destroy(queue);
    CHECK_EQ(wait_and_release(periodic), BOBBIN_CANCELLED);
    CHECK_EQ(wait_and_release(newest), BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

TEST(full_queue_whose_places_are_all_delayed_waits_for_room) {
    bobbin_pool *pool = POOL(0);
    full_queue full = {.queue = QUEUE(pool, .capacity = 1, .overflow = BOBBIN_DROP_OLDEST)};
    bobbin_task *delayed = SUBMIT(pool, forbidden_task, NULL, .queue = full.queue, .delay_ns = HOUR_NS);
    pthread_t submitter = start_thread(offer_and_succeed, &full);
    EVENTUALLY(shows(bobbin_pool_dump, pool, "waiting for room") || full.extra);
    CHECK(!full.extra && bobbin_cancel(delayed));
    join_thread(submitter);
    CHECK_EQ(wait_and_release(delayed), BOBBIN_CANCELLED);
    CHECK_OK(wait_and_release(full.extra));
    bobbin_queue_destroy(full.queue);
    bobbin_pool_destroy(pool);
}
