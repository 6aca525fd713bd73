/* Joins and loops. */
#include "kernel.h"
#include "stage.h"

static int run_slowly(void *arg) {
    dawdle();
    return run(arg);
}

static int join_two(void *arg) {
    part *self = arg;
    return bobbin_join(self->stage->pool, run_slowly, self, run, self + 1);
}

static int run_range(void *arg, size_t begin, size_t end, unsigned slot) {
    (void)slot;
    while (begin < end) run_slowly(&((stage *)arg)->parts[begin++]);
    return 0;
}

static int fork_three(void *arg) {
    stage *self = arg;
    if (model_choose(2))
        REQUIRE(bobbin_join(self->pool, run_slowly, self->parts, join_two, self->parts + 1) == 0);
    else
        REQUIRE(bobbin_for(self->pool, TASKS, run_range, self, &(bobbin_loop_options){.grain = model_choose(2)}) == 0);
    require_all_ran(self);
    return 0;
}

static void joins_and_loops(void) {
    stage *self = stage_open((bobbin_pool_options){.cpus = 2});
    if (model_choose(2))
        fork_three(self);
    else
        REQUIRE(bobbin_post(self->pool, fork_three, self) == 0);
    stage_close(self);
}

TEST(joins_and_loops_return_with_all_their_work) {
    process_check(joins_and_loops, RUNS);
}

static int wait_in_the_first_item(void *arg, size_t begin, size_t end, unsigned slot) {
    stage *self = arg;
    if (!self->shared) return 0;
    if (begin == 0) await_runs(self, (uint32_t)(TASKS - end));
    return run_range(arg, begin, end, slot);
}

static void tiny_loop_turns_long(void) {
    stage *self = stage_open((bobbin_pool_options){.cpus = 2});
    model_leap_ns = 1;
    REQUIRE(bobbin_for(self->pool, 1, wait_in_the_first_item, self, NULL) == 0);
    model_leap_ns = MODEL_USUAL_LEAP_NS;
    for (unsigned times = model_choose(3); times--; dawdle())
        REQUIRE(bobbin_for(self->pool, TASKS, wait_in_the_first_item, self, NULL) == 0);
    self->shared = 1;
    REQUIRE(bobbin_for(self->pool, TASKS, wait_in_the_first_item, self, NULL) == 0);
    require_all_ran(self);
    stage_close(self);
}

TEST(help_comes_to_a_tiny_loop_that_turns_long) {
    process_check(tiny_loop_turns_long, RUNS);
}

typedef struct {
    bobbin_pool *pool;
    unsigned depth, leaves;
} tree;

static int count_leaves(void *arg) {
    tree *self = arg;
    self->leaves = 1;
    if (!self->depth) return 0;
    tree halves[] = {{self->pool, self->depth - 1, 0}, {self->pool, self->depth - 1, 0}};
    int code = bobbin_join(self->pool, count_leaves, &halves[0], count_leaves, &halves[1]);
    self->leaves = halves[0].leaves + halves[1].leaves;
    return code;
}

static void deep_joins(void) {
    stage *self = stage_open((bobbin_pool_options){.cpus = 2});
    tree root = {self->pool, 4, 0};
    REQUIRE(count_leaves(&root) == 0 && root.leaves == 16);
    stage_close(self);
}

TEST(joins_turn_plain_beside_thieves) {
    process_check(deep_joins, RUNS / 2);
}

static int have_a_child(void *arg) {
    dawdle();
    return submit(arg, run, (bobbin_task_options){.child = true});
}

static int have_children_in_both_arms(void *arg) {
    part *self = arg;
    REQUIRE(bobbin_join(self->stage->pool, have_a_child, self + 1, have_a_child, self + 2) == 0);
    return run(self);
}

static void post_with_children(void) {
    stage *self = stage_open((bobbin_pool_options){.cpus = 2});
    post(self->parts, have_children_in_both_arms);
    REQUIRE(bobbin_pool_wait(self->pool, BOBBIN_FOREVER) == 0);
    require_all_ran(self);
    stage_close(self);
}

TEST(two_arms_race_to_make_their_post_a_parent) {
    process_check(post_with_children, RUNS);
}
