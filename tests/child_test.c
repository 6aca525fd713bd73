/* Parents and children. */
#include "task_support.h"

static int adopt_gate_task(void *gate) {
    POST(NULL, succeed_task, NULL, .child = true, AFTER(gate));
    return 0;
}

static int grandparent_task(void *gate) {
    POST(NULL, adopt_gate_task, gate, .child = true);
    return 0;
}

TEST(a_parent_finishes_after_its_descendants_and_holds_no_thread) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    for (int code = 0; code <= FAILURE; code += FAILURE) {
        bobbin_task *gate = new_promise(pool);
        bobbin_task *parent = SUBMIT(pool, grandparent_task, gate, 0);
        settle(pool);
        CHECK(bobbin_started(parent));
        CHECK(!bobbin_ready(parent, 0));
        resolve_and_release(gate, code);
        CHECK_EQ(wait_and_release(parent), code);
    }
    bobbin_pool_destroy(pool);
}

typedef struct {
    intptr_t own, children[2], expected;
} family;

static int family_task(void *arg) {
    family *codes = arg;
    for (int i = 0; i < 2; i++) {
        bobbin_task *child = SUBMIT(NULL, return_task, (void *)codes->children[i], .child = true);
        CHECK(bobbin_ready(child, BOBBIN_FOREVER));
        bobbin_release(child);
    }
    return (int)codes->own;
}

TEST(a_real_failure_outranks_cancellation) {
    family families[] = {
        {0, {0, 0}, 0},
        {0, {0, FAILURE}, FAILURE},
        {FAILURE, {0, 0}, FAILURE},
        {0, {BOBBIN_CANCELLED, 0}, BOBBIN_CANCELLED},
        {0, {BOBBIN_CANCELLED, FAILURE}, FAILURE},
        {0, {FAILURE, BOBBIN_CANCELLED}, FAILURE},
        {BOBBIN_CANCELLED, {0, FAILURE}, FAILURE},
        {FAILURE, {BOBBIN_CANCELLED, 0}, FAILURE},
    };
    error_log errors = {0};
    bobbin_pool *pool = POOL(LOGGING_TO(&errors), .cpus = 2);
    for (int i = 0; i < LENGTH(families); i++) CHECK_EQ(RUN(pool, family_task, &families[i], 0), families[i].expected);
    bobbin_pool_destroy(pool);
    CHECK_EQ(errors.count, 0);
}

TEST(a_posted_parent_passes_its_childs_failure_on) {
    error_log errors = {0};
    bobbin_pool *pool = POOL(LOGGING_TO(&errors), .cpus = 2);
    bobbin_task *gate = new_promise(pool);
    bobbin_group *group = new_group(pool, 0);
    CHECK_OK(bobbin_group_post(group, grandparent_task, gate));
    post(pool, grandparent_task, gate);
    settle(pool);
    CHECK(!bobbin_group_ready(group, 0));
    CHECK_OK(bobbin_resolve(gate, FAILURE));
    CHECK_EQ(wait_and_destroy(group), FAILURE);
    settle(pool);
    CHECK_EQ(errors.count, 1);
    CHECK_EQ(errors.last_code, FAILURE);
    CHECK(errors.last_arg == gate);
    bobbin_stats stats = stats_of(pool);
    CHECK_EQ(stats.submitted, 6);
    CHECK_EQ(stats.failed, 6);
    bobbin_release(gate);
    bobbin_pool_destroy(pool);
}

enum { BROOD = 20000 };

static int adopt_into_group_task(void *group) {
    POST(NULL, fail_task, NULL, .child = true, .group = group);
    return 0;
}

TEST(a_child_and_its_parent_end_in_their_own_groups) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_group *parents = new_group(pool, 0), *children = new_group(pool, 0);
    CHECK_OK(bobbin_group_post(parents, adopt_into_group_task, children));
    CHECK_EQ(wait_and_destroy(parents), FAILURE);
    CHECK_EQ(wait_and_destroy(children), FAILURE);
    bobbin_pool_destroy(pool);
}

static int mark_task(void *mark) {
    ++*(char *)mark;
    return 0;
}

static int brood_task(void *marks) {
    for (int i = 0; i < BROOD; i++) POST(NULL, mark_task, (char *)marks + i, .child = true);
    return 0;
}

static void check_brood(void *marks, int code) {
    CHECK_OK(code);
    for (int i = 0; i < BROOD; i++) CHECK_EQ(((char *)marks)[i], 1);
}

TEST(a_parents_cleanup_sees_what_its_children_wrote) {
    bobbin_pool *pool = POOL(.cpus = 4);
    bobbin_task *parent = SUBMIT(pool, brood_task, NULL, .copy = BROOD, .cleanup = check_brood);
    check_brood(bobbin_task_data(parent), bobbin_wait(parent));
    bobbin_release(parent);
    bobbin_pool_destroy(pool);
}

typedef struct {
    latch started;
    bobbin_task *gate, *running, *delayed, *dependent, *unrelated;
} household;

static int household_task(void *arg) {
    household *home = arg;
    home->running = START_CANCELLABLE(NULL, .child = true);
    home->delayed = SUBMIT(NULL, forbidden_task, NULL, .child = true, .delay_ns = HOUR_NS);
    home->dependent = SUBMIT(NULL, grandparent_task, home->gate, .child = true);
    home->unrelated = SUBMIT(NULL, succeed_task, NULL, AFTER(home->gate));
    EVENTUALLY(bobbin_started(home->dependent));
    latch_count_down(&home->started);
    return 0;
}

TEST(cancellation_reaches_every_descendant_and_nothing_else) {
    bobbin_pool *pool = POOL(.cpus = 4);
    household home = {.started = LATCH(1), .gate = new_promise(pool)};
    bobbin_task *parent = SUBMIT(pool, household_task, &home, 0);
    latch_wait(&home.started);
    CHECK(!bobbin_cancel(parent));
    CHECK_EQ(wait_and_release(parent), BOBBIN_CANCELLED);
    CHECK_EQ(wait_and_release(home.running), BOBBIN_CANCELLED);
    CHECK_EQ(wait_and_release(home.delayed), BOBBIN_CANCELLED);
    CHECK_EQ(wait_and_release(home.dependent), BOBBIN_CANCELLED);
    resolve_and_release(home.gate, 0);
    CHECK_OK(wait_and_release(home.unrelated));
    bobbin_pool_destroy(pool);
}

static int late_children_task(void *started) {
    await_cancel_task(started);
    CHECK_EQ(RUN(NULL, forbidden_task, NULL, .child = true), BOBBIN_CANCELLED);
    POST(NULL, forbidden_task, NULL, .child = true, .delay_ns = HOUR_NS);
    return 0;
}

TEST(a_child_of_a_cancelled_parent_never_runs) {
    bobbin_pool *pool = POOL(0);
    latch started = LATCH(1);
    bobbin_task *parent = SUBMIT(pool, late_children_task, &started, 0);
    latch_wait(&started);
    bobbin_cancel(parent);
    CHECK_EQ(wait_and_release(parent), BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

static int troubled_children_task(void *runs) {
    bobbin_task *child = START_CANCELLABLE(NULL, .child = true);
    bobbin_cancel(child);
    CHECK_EQ(wait_and_release(child), BOBBIN_CANCELLED);
    CHECK_EQ(RUN(NULL, fail_task, NULL, .child = true), FAILURE);
    CHECK(!bobbin_cancelled());
    return RUN(NULL, count_task, runs, .child = true);
}

TEST(a_childs_end_cancels_neither_parent_nor_sibling) {
    bobbin_pool *pool = POOL(.cpus = 2);
    atomic_int runs = 0;
    CHECK_EQ(RUN(pool, troubled_children_task, &runs, 0), FAILURE);
    CHECK_EQ(runs, 1);
    bobbin_pool_destroy(pool);
}

static int urgent_parent_task(void *turn) {
    POST_IN_TURN(NULL, turn, 1, .priority = 1);
    POST_IN_TURN(NULL, turn, 0, .child = true);
    POST_IN_TURN(NULL, turn, 2, .child = true, .priority = -1);
    return 0;
}

TEST(a_child_takes_its_parents_priority) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    int turn = 0;
    CHECK_OK(RUN(pool, urgent_parent_task, &turn, .priority = 5));
    CHECK_EQ(turn, 3);
    bobbin_pool_destroy(pool);
}

static int report_blocked_task(void *unused) {
    (void)unused;
    return (int)stats_of(bobbin_current_pool()).blocked;
}

static int blocked_in_child_task(void *unused) {
    POST(NULL, report_blocked_task, unused, .child = true);
    return 0;
}

/* A worker counts as blocked while it runs an IO task. */
TEST(a_child_takes_its_parents_lane) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    CHECK_EQ(RUN(pool, blocked_in_child_task, NULL, .lane = BOBBIN_LANE_IO), 1);
    CHECK_EQ(RUN(pool, blocked_in_child_task, NULL, .lane = BOBBIN_LANE_BATCH), 0);
    bobbin_pool_destroy(pool);
}

typedef struct {
    int generations;
    latch *last_started;
} lineage;

static int lineage_task(void *arg) {
    lineage next = *(lineage *)arg;
    if (--next.generations == 0) return await_cancel_task(next.last_started);
    POST(NULL, lineage_task, &next, .copy = sizeof next, .child = true);
    return 0;
}

TEST(a_long_lineage_is_cancelled_and_ends_in_constant_stack) {
    bobbin_pool *pool = POOL(.stack_size = (size_t)256 << 10);
    latch last_started = LATCH(1);
    bobbin_task *first =
        SUBMIT(pool, lineage_task, (&(lineage){SCALED(200000), &last_started}), .copy = sizeof(lineage));
    latch_wait(&last_started);
    bobbin_cancel(first);
    CHECK_EQ(wait_and_release(first), BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

static int adopting_range(void *gate, size_t begin, size_t end, unsigned slot) {
    (void)slot;
    for (size_t i = begin; i < end; i++) adopt_gate_task(gate);
    return 0;
}

static int adopt_in_forks_task(void *gate) {
    CHECK_OK(bobbin_join(NULL, adopt_gate_task, gate, adopt_gate_task, gate));
    return bobbin_for(NULL, 1000, adopting_range, gate, NULL);
}

TEST(a_child_of_an_arm_or_range_belongs_to_the_task) {
    bobbin_pool *pool = POOL(.cpus = 4);
    bobbin_task *gate = new_promise(pool);
    bobbin_task *parent = SUBMIT(pool, adopt_in_forks_task, gate, 0);
    settle(pool);
    CHECK(!bobbin_ready(parent, 0));
    resolve_and_release(gate, FAILURE);
    CHECK_EQ(wait_and_release(parent), FAILURE);
    bobbin_pool_destroy(pool);
}
