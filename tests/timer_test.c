/* Delays, periods and timeouts. A loaded machine may be late, so only "never early" is asserted. */
#include "task_support.h"

static int not_before_task(void *earliest) {
    CHECK_THAT(now_ns(), >=, *(uint64_t *)earliest);
    return 0;
}

static bobbin_task *submit_delayed(bobbin_pool *pool, uint64_t delay_ns, bobbin_lane lane) {
    uint64_t earliest = now_ns() + delay_ns;
    return SUBMIT(pool, not_before_task, &earliest, .copy = sizeof earliest, .delay_ns = delay_ns, .lane = lane);
}

TEST(no_delay_ends_early_whatever_is_cancelled_around_it) {
    static bobbin_task *tasks[5000];
    static bool prevented[LENGTH(tasks)];
    bobbin_pool *pool = POOL(.max_threads = 2);
    uint64_t seed = 1;
    for (int i = 0; i < LENGTH(tasks); i++) {
        tasks[i] = submit_delayed(pool, 1 + random_next(&seed) % BOBBIN_MS(30), (bobbin_lane)(i % 4));
        size_t victim = random_next(&seed) % (i + 1);
        prevented[victim] = bobbin_cancel(tasks[victim]);
    }
    for (int i = 0; i < LENGTH(tasks); i++) CHECK_EQ(wait_and_release(tasks[i]), prevented[i] ? BOBBIN_CANCELLED : 0);
    bobbin_pool_destroy(pool);
}

TEST(a_short_delay_overtakes_long_ones_which_cost_no_worker) {
    bobbin_pool *pool = POOL(0);
    const uint64_t delays[] = {HOUR_NS, INT64_MAX, BOBBIN_FOREVER - 1, BOBBIN_FOREVER};
    bobbin_group *group = new_group(pool, 0);
    for (int i = 0; i < LENGTH(delays); i++) POST(pool, forbidden_task, NULL, .delay_ns = delays[i], .group = group);
    settle(pool);
    CHECK(!bobbin_group_ready(group, MOMENT));
    CHECK_EQ(stats_of(pool).queued, LENGTH(delays));
    CHECK_EQ(stats_of(pool).threads, 0);
    CHECK_OK(wait_and_release(submit_delayed(pool, MOMENT, BOBBIN_LANE_AUTO)));
    bobbin_group_cancel(group);
    CHECK_EQ(wait_and_destroy(group), BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

TEST(a_task_waits_for_both_its_delay_and_its_inputs) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *gate = new_promise(pool);
    bobbin_task *soon = SUBMIT(pool, succeed_task, NULL, AFTER(gate), .delay_ns = 1);
    bobbin_task *late = SUBMIT(pool, forbidden_task, NULL, AFTER(gate), .delay_ns = HOUR_NS);
    CHECK(!bobbin_ready(soon, MOMENT));
    resolve_and_release(gate, 0);
    CHECK_OK(wait_and_release(soon));
    CHECK(!bobbin_ready(late, MOMENT));
    CHECK(bobbin_cancel(late));
    bobbin_release(late);
    bobbin_pool_destroy(pool);
}

TEST(timers_pass_the_capacity) {
    bobbin_pool *pool = POOL(.max_threads = 1, .capacity = 2, .overflow = BOBBIN_REJECT);
    bobbin_group *group = new_group(pool, 0);
    atomic_int runs = 0;
    plug busy = PLUG;
    plug_in(pool, &busy);
    for (int i = 0; i < 100; i++) POST(pool, count_task, &runs, .delay_ns = BOBBIN_MS(1), .group = group);
    CHECK(!bobbin_group_ready(group, MOMENT));
    plug_pull(&busy);
    CHECK_OK(wait_and_destroy(group));
    CHECK_EQ(runs, 100);
    bobbin_pool_destroy(pool);
}

TEST(a_timer_that_is_no_longer_needed_lets_go_of_its_task) {
    bobbin_pool *pool = POOL(0);
    atomic_int deaths = 0;
    void *counter = &deaths;
    const bobbin_task_options ways[] = {{.delay_ns = HOUR_NS}, {.period_ns = HOUR_NS}, {.timeout_ns = HOUR_NS}};
    for (int i = 0; i < 3000; i++) {
        bobbin_task_options options = ways[i % 3];
        options.copy = sizeof counter;
        options.destroy = count_through_copy;
        bobbin_task *task = submit_with(pool, succeed_task, &counter, options);
        if (!options.timeout_ns) bobbin_cancel(task);
        bobbin_release(task);
    }
    EVENTUALLY(deaths == 3000);
    bobbin_pool_destroy(pool);
}

/* ---- Periods ---- */

enum { BEATS = 8 };

typedef struct {
    int runs;
    long first_run_us;
    bool inside;
    uint64_t starts[BEATS], first_end;
} heartbeat;

static int beat_task(void *arg) {
    heartbeat *self = arg;
    CHECK(!self->inside);
    self->inside = true;
    self->starts[self->runs] = now_ns();
    if (self->runs == 0) {
        sleep_us(self->first_run_us);
        self->first_end = now_ns();
    }
    self->inside = false;
    return ++self->runs == BEATS ? FAILURE : 0;
}

TEST(a_periodic_task_repeats_until_it_fails_and_counts_once) {
    bobbin_pool *pool = POOL(.cpus = 4);
    heartbeat beat = {0};
    uint64_t before = now_ns(), period = BOBBIN_MS(1);
    CHECK_EQ(RUN(pool, beat_task, &beat, .delay_ns = MOMENT, .period_ns = period), FAILURE);
    CHECK_EQ(beat.runs, BEATS);
    for (int i = 0; i < BEATS; i++) CHECK_THAT(beat.starts[i], >=, before + MOMENT + i * period);
    settle(pool);
    bobbin_stats stats = stats_of(pool);
    CHECK_EQ(stats.submitted, 1);
    CHECK_EQ(stats.failed, 1);
    CHECK_EQ(stats.completed + stats.queued, 0);
    bobbin_pool_destroy(pool);
}

TEST(missed_runs_neither_overlap_nor_come_in_a_burst) {
    bobbin_pool *pool = POOL(.cpus = 4);
    heartbeat beat = {.first_run_us = 30000};
    uint64_t period = BOBBIN_MS(2);
    CHECK_EQ(RUN(pool, beat_task, &beat, .period_ns = period), FAILURE);
    /* One run may be overdue and the next just due; each of the others needs a period of its own. */
    CHECK_THAT(beat.starts[BEATS - 1] - beat.first_end, >=, (BEATS - 3) * period);
    bobbin_pool_destroy(pool);
}

TEST(a_periodic_task_starts_at_once_and_can_be_cancelled_between_runs) {
    bobbin_pool *pool = POOL(0);
    const uint64_t periods[] = {HOUR_NS, BOBBIN_FOREVER};
    for (int i = 0; i < LENGTH(periods); i++) {
        atomic_int calls = 0;
        bobbin_task *task = SUBMIT(pool, count_task, &calls, .period_ns = periods[i], .cleanup = count_cleanup);
        EVENTUALLY(calls == 1);
        settle(pool);
        CHECK(!bobbin_ready(task, MOMENT));
        CHECK(!bobbin_cancel(task));
        CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
        CHECK_EQ(calls, 2);
    }
    bobbin_pool_destroy(pool);
}

TEST(a_cancel_stops_a_periodic_task_at_any_point_of_its_cycle) {
    bobbin_pool *pool = POOL(.cpus = 2);
    atomic_int runs = 0;
    for (int round = 0; round < 300; round++) {
        bobbin_task *task = SUBMIT(pool, count_task, &runs, .period_ns = 1 + round * 100);
        bobbin_ready(task, round * (uint64_t)1000);
        bobbin_cancel(task);
        CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
    }
    int final = runs;
    bobbin_pool_destroy(pool);
    CHECK_EQ(runs, final);
}

TEST(a_periodic_task_frees_its_slot_between_runs) {
    bobbin_pool *pool = POOL(0);
    bobbin_queue *queue = QUEUE(pool, 0);
    heartbeat beat = {0};
    bobbin_task *hourly = SUBMIT(pool, succeed_task, NULL, .period_ns = HOUR_NS, .queue = queue);
    CHECK_EQ(RUN(pool, beat_task, &beat, .period_ns = 1000, .queue = queue), FAILURE);
    bobbin_queue_destroy(queue);
    bobbin_cancel(hourly);
    CHECK_EQ(wait_and_release(hourly), BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

/* ---- Timeouts ---- */

TEST(an_unstarted_task_times_out_wherever_it_waits) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_queue *serial = QUEUE(pool, 0), *manual = QUEUE(pool, .manual = true);
    bobbin_task *gate = new_promise(pool);
    plug busy = PLUG;
    plug_queue(serial, &busy);
    bobbin_task_options places[] = {
        {0}, {.lane = BOBBIN_LANE_IO}, {.queue = serial}, {.queue = manual}, {.delay_ns = HOUR_NS}, {AFTER(gate)},
    };
    for (int i = 0; i < LENGTH(places); i++) {
        uint64_t before = now_ns();
        places[i].timeout_ns = MOMENT;
        CHECK_EQ(wait_and_release(submit_with(pool, forbidden_task, NULL, places[i])), BOBBIN_TIMEOUT);
        CHECK_THAT(now_ns() - before, >=, MOMENT);
    }
    plug_pull(&busy);
    resolve_and_release(gate, 0);
    CHECK_EQ(bobbin_queue_run(manual, SIZE_MAX), 0);
    bobbin_queue_destroy(serial);
    bobbin_queue_destroy(manual);
    bobbin_pool_destroy(pool);
}

static int overstay_task(void *handler_calls) {
    bobbin_on_cancel(count_call, handler_calls);
    bobbin_task *child = SUBMIT(NULL, forbidden_task, NULL, .child = true, .delay_ns = HOUR_NS);
    CHECK_EQ(wait_and_release(child), BOBBIN_CANCELLED);
    CHECK(bobbin_cancelled());
    EVENTUALLY(*(atomic_int *)handler_calls == 1);
    return FAILURE;
}

TEST(a_running_task_is_cancelled_at_its_timeout) {
    bobbin_pool *pool = POOL(0);
    atomic_int handler_calls = 0;
    /* The limit doubles until the task has had time to start. */
    for (uint64_t limit = 1000; handler_calls == 0; limit *= 2) {
        int code = RUN(pool, overstay_task, &handler_calls, .timeout_ns = limit);
        CHECK_EQ(code, handler_calls ? FAILURE : BOBBIN_TIMEOUT);
    }
    bobbin_pool_destroy(pool);
}

TEST(a_timeout_ends_a_periodic_task) {
    bobbin_pool *pool = POOL(0);
    const uint64_t periods[] = {1000, HOUR_NS};
    for (int i = 0; i < LENGTH(periods); i++) {
        int code = RUN(pool, succeed_task, NULL, .period_ns = periods[i], .timeout_ns = MOMENT);
        CHECK(code == BOBBIN_TIMEOUT || code == BOBBIN_CANCELLED);
    }
    bobbin_pool_destroy(pool);
}

TEST(a_distant_timeout_changes_nothing) {
    bobbin_pool *pool = POOL(0);
    const uint64_t limits[] = {HOUR_NS, INT64_MAX, BOBBIN_FOREVER - 1, BOBBIN_FOREVER};
    for (int i = 0; i < LENGTH(limits); i++)
        CHECK_EQ(RUN(pool, fail_task, NULL, .timeout_ns = limits[i], .delay_ns = BOBBIN_MS(1)), FAILURE);
    bobbin_pool_destroy(pool);
}

TEST(a_timeout_that_races_with_the_start_ends_the_task_once) {
    bobbin_pool *pool = POOL(.cpus = 2);
    for (uint64_t round = 0; round < 2000; round++) {
        atomic_int calls = 0;
        int code = RUN(pool, count_task, &calls, .cleanup = count_cleanup, .delay_ns = round % 2 * 20000,
                       .timeout_ns = 1 + round * 30);
        CHECK(code == 0 || code == BOBBIN_TIMEOUT);
        CHECK_EQ(calls, code ? 1 : 2);
    }
    bobbin_pool_destroy(pool);
}
