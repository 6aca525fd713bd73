/* Continuations and graphs, through `after`. */
#include "task_support.h"

TEST(a_dependant_waits_for_all_even_when_one_fails) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *first = new_promise(pool), *second = new_promise(pool);
    bobbin_task *dependant = SUBMIT(pool, forbidden_task, NULL, AFTER(first, second));
    resolve_and_release(first, FAILURE);
    CHECK(!bobbin_ready(dependant, MOMENT));
    resolve_and_release(second, 0);
    CHECK_EQ(bobbin_wait(dependant), FAILURE);
    CHECK(!bobbin_started(dependant));
    bobbin_release(dependant);
    bobbin_pool_destroy(pool);
}

static void check_flow(bobbin_pool *pool, const int codes[2], int expected, size_t finished_before) {
    bobbin_task *inputs[] = {new_promise(pool), new_promise(pool)};
    atomic_int runs = 0;
    for (size_t i = 0; i < finished_before; i++) CHECK_OK(bobbin_resolve(inputs[i], codes[i]));
    bobbin_task *plain = SUBMIT(pool, count_task, &runs, .after = inputs, .after_count = 2);
    bobbin_task *gather = SUBMIT(pool, NULL, NULL, .after = inputs, .after_count = 2);
    bobbin_task *handler = SUBMIT(pool, count_task, &runs, .after = inputs, .after_count = 2, .always = true);
    for (size_t i = finished_before; i < 2; i++) CHECK_OK(bobbin_resolve(inputs[i], codes[i]));
    for (size_t i = 0; i < 2; i++) bobbin_release(inputs[i]);
    CHECK_EQ(wait_and_release(plain), expected);
    CHECK_EQ(wait_and_release(gather), expected);
    CHECK_OK(wait_and_release(handler));
    CHECK_EQ(runs, expected ? 1 : 2);
}

TEST(failure_flows_to_dependants_and_always_handles_it) {
    const struct {
        int codes[2], expected;
    } flows[] = {
        {{0, 0}, 0},
        {{0, FAILURE}, FAILURE},
        {{FAILURE, 0}, FAILURE},
        {{BOBBIN_CANCELLED, 0}, BOBBIN_CANCELLED},
        {{BOBBIN_CANCELLED, FAILURE}, FAILURE},
        {{FAILURE, BOBBIN_CANCELLED}, FAILURE},
    };
    error_log errors = {0};
    bobbin_pool *pool = POOL(LOGGING_TO(&errors), .cpus = 2);
    for (int i = 0; i < LENGTH(flows); i++)
        for (size_t finished = 0; finished <= 2; finished++)
            check_flow(pool, flows[i].codes, flows[i].expected, finished);
    bobbin_pool_destroy(pool);
    CHECK_EQ(errors.count, 0);
}

TEST(after_is_copied_and_may_repeat_a_task) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *gate = new_promise(pool);
    for (size_t count = 1; count <= 40; count++) {
        bobbin_task *inputs[40];
        for (size_t i = 0; i < count; i++) inputs[i] = gate;
        bobbin_task *next = SUBMIT(pool, succeed_task, NULL, .after = inputs, .after_count = count);
        for (size_t i = 0; i < count; i++) inputs[i] = NULL;
        CHECK(!bobbin_ready(next, 0));
        resolve_and_release(gate, 0);
        CHECK_OK(wait_and_release(next));
        gate = new_promise(pool);
    }
    resolve_and_release(gate, 0);
    bobbin_pool_destroy(pool);
}

TEST(a_dependant_keeps_no_finished_task_alive) {
    bobbin_pool *pool = POOL(0);
    atomic_int deaths = 0;
    void *counter = &deaths;
    bobbin_task *gate = new_promise(pool);
    bobbin_task *early =
        SUBMIT(pool, succeed_task, &counter, .copy = sizeof counter, .destroy = count_through_copy, .delay_ns = MOMENT);
    bobbin_task *dependant = SUBMIT(pool, succeed_task, NULL, AFTER(early, gate));
    bobbin_release(early);
    EVENTUALLY(deaths == 1);
    resolve_and_release(gate, 0);
    CHECK_OK(wait_and_release(dependant));
    bobbin_pool_destroy(pool);
}

static int in_pool_task(void *pool) {
    return bobbin_current_pool() == pool ? 0 : FAILURE;
}

TEST(a_dependant_of_another_pools_task_runs_in_its_own_pool) {
    bobbin_pool *pools[] = {POOL(0), POOL(0)};
    bobbin_task *gate = new_promise(pools[1]), *last = bobbin_retain(gate);
    for (int i = 0; i < 100; i++) {
        bobbin_task *next = SUBMIT(pools[i % 2], in_pool_task, pools[i % 2], AFTER(last));
        bobbin_release(last);
        last = next;
    }
    resolve_and_release(gate, 0);
    CHECK_OK(wait_and_release(last));
    bobbin_pool_destroy(pools[0]);
    bobbin_pool_destroy(pools[1]);
}

TEST(dependants_pass_the_capacity) {
    bobbin_pool *pool = POOL(.max_threads = 1, .capacity = 2, .overflow = BOBBIN_REJECT);
    bobbin_task *gate = new_promise(pool);
    atomic_int runs = 0;
    plug busy = PLUG;
    plug_in(pool, &busy);
    for (int i = 0; i < 100; i++) POST(pool, count_task, &runs, AFTER(gate));
    resolve_and_release(gate, 0);
    plug_pull(&busy);
    bobbin_pool_destroy(pool);
    CHECK_EQ(runs, 100);
}

TEST(a_wide_fan_opens_and_closes) {
    static bobbin_task *fan[20000];
    bobbin_pool *pool = POOL(.cpus = 4);
    bobbin_task *gate = new_promise(pool);
    atomic_int runs = 0;
    for (int i = 0; i < LENGTH(fan); i++) fan[i] = SUBMIT(pool, count_task, &runs, AFTER(gate));
    resolve_and_release(gate, 0);
    CHECK_OK(RUN(pool, NULL, NULL, .after = fan, .after_count = LENGTH(fan)));
    CHECK_EQ(runs, LENGTH(fan));
    for (int i = 0; i < LENGTH(fan); i++) bobbin_release(fan[i]);
    bobbin_pool_destroy(pool);
}

TEST(dependants_of_one_task_run_side_by_side) {
    bobbin_pool *pool = POOL(.cpus = 4, .max_threads = 4);
    for (int round = 0; round < 50; round++) {
        latch barrier = LATCH(4);
        bobbin_group *group = new_group(pool, 0);
        bobbin_task *gate = new_promise(pool);
        bobbin_task *source = SUBMIT(pool, succeed_task, NULL, AFTER(gate));
        for (int i = 0; i < 4; i++) POST(pool, meet_task, &barrier, AFTER(source), .group = group);
        resolve_and_release(gate, 0);
        bobbin_release(source);
        CHECK_OK(wait_and_destroy(group));
    }
    bobbin_pool_destroy(pool);
}

enum { SIDE = 200 };

static int cell_task(void *arg) {
    uint32_t *cell = arg;
    *cell = cell[-1] + cell[-SIDE];
    return 0;
}

TEST(a_wavefront_built_while_it_runs_matches_the_serial_one) {
    static uint32_t parallel[SIDE * SIDE], serial[SIDE * SIDE];
    bobbin_pool *pool = POOL(.cpus = 4);
    bobbin_task *row[SIDE];
    for (size_t i = 0; i < SIDE; i++) {
        parallel[i] = parallel[i * SIDE] = serial[i] = serial[i * SIDE] = 1;
        row[i] = SUBMIT(pool, succeed_task, NULL, 0);
    }
    for (size_t y = 1; y < SIDE; y++) {
        for (size_t x = 1; x < SIDE; x++) {
            bobbin_task *above = row[x];
            row[x] = SUBMIT(pool, cell_task, &parallel[y * SIDE + x], AFTER(row[x - 1], above));
            bobbin_release(above);
            cell_task(&serial[y * SIDE + x]);
        }
    }
    CHECK_OK(bobbin_wait(row[SIDE - 1]));
    for (int i = 0; i < LENGTH(serial); i++) CHECK_EQ(parallel[i], serial[i]);
    for (size_t i = 0; i < SIDE; i++) bobbin_release(row[i]);
    bobbin_pool_destroy(pool);
}

/* ---- A million continuations, on small stacks ---- */

enum { CHAIN = SCALED(1000000) };

typedef struct {
    bobbin_fn *link;
    void (*start)(bobbin_task *head);
    int expected;
    atomic_int runs;
} chain;

static int chain_task(void *arg) {
    chain *self = arg;
    bobbin_task *head = new_promise(NULL), *last = bobbin_retain(head);
    for (int i = 0; i < CHAIN; i++) {
        bobbin_task *next = SUBMIT(NULL, self->link, &self->runs, AFTER(last));
        bobbin_release(last);
        last = next;
    }
    self->start(head);
    CHECK_EQ(wait_and_release(last), self->expected);
    return 0;
}

static int runs_in_chain(bobbin_fn *link, void (*start)(bobbin_task *), int expected) {
    bobbin_pool *pool = POOL(.stack_size = (size_t)256 << 10);
    chain self = {link, start, expected, 0};
    CHECK_OK(RUN(pool, chain_task, &self, 0));
    bobbin_pool_destroy(pool);
    return self.runs;
}

static void succeed(bobbin_task *head) {
    resolve_and_release(head, 0);
}

static void fail(bobbin_task *head) {
    resolve_and_release(head, FAILURE);
}

static void cancel(bobbin_task *head) {
    bobbin_cancel(head);
    bobbin_release(head);
}

TEST(a_long_chain_succeeds) {
    CHECK_EQ(runs_in_chain(count_task, succeed, 0), CHAIN);
}

TEST(a_long_chain_of_gatherers_succeeds) {
    CHECK_EQ(runs_in_chain(NULL, succeed, 0), 0);
}

TEST(a_long_chain_fails) {
    CHECK_EQ(runs_in_chain(count_task, fail, FAILURE), 0);
}

TEST(a_long_chain_is_cancelled) {
    CHECK_EQ(runs_in_chain(count_task, cancel, BOBBIN_CANCELLED), 0);
}

TEST(a_long_chain_is_released_unrun) {
    CHECK_EQ(runs_in_chain(count_task, bobbin_release, BOBBIN_ABORTED), 0);
}
