/* Handles, dependants, children, groups, cancels and timers. */
#include "stage.h"

static void graph_with_a_cancel(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    part *parts = self->parts;
    REQUIRE(submit(&parts[0], model_choose(2) ? run : fail, any_rank()) == 0);
    REQUIRE(submit(&parts[1], run, (bobbin_task_options){.after = &parts[0].handle, .after_count = 1}) == 0);
    os_thread *canceller = thread_start(cancel_one, self);
    bobbin_task *both[] = {parts[0].handle, parts[1].handle};
    REQUIRE(submit(&parts[2], run, (bobbin_task_options){.after = both, .after_count = 2, .always = true}) == 0);
    bobbin_wait(parts[2].handle);
    REQUIRE(parts[0].cleanups && parts[1].cleanups && parts[2].runs && !(parts[0].code && parts[1].runs));
    bobbin__os_thread_join(canceller);
    stage_close(self);
}

TEST(dependants_hear_of_every_ending) {
    process_check(graph_with_a_cancel, RUNS);
}

static int have_children(void *arg) {
    part *self = arg;
    bool has_two = !submit(self + 1, run, (bobbin_task_options){.child = true}) &&
                   !submit(self + 2, run, (bobbin_task_options){.child = true});
    if (has_two && model_choose(2)) {
        int code = bobbin_wait(self[1].handle);
        REQUIRE(self[1].cleanups == 1 && code == self[1].code);
    }
    return run(self);
}

static void family_with_a_cancel(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    REQUIRE(submit(self->parts, have_children, (bobbin_task_options){0}) == 0);
    dawdle();
    if (model_choose(2)) bobbin_cancel(self->parts[0].handle);
    bobbin_wait(self->parts[0].handle);
    for (unsigned i = 0; i < TASKS; i++) REQUIRE(self->parts[i].cleanups == self->parts[i].is_accepted);
    stage_close(self);
}

TEST(parent_ends_after_its_children) {
    process_check(family_with_a_cancel, RUNS);
}

static void group_of_three(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    bool fails = model_choose(2);
    bobbin_group *group;
    REQUIRE(bobbin_group_create(self->pool, BOBBIN_FAIL_FAST, &group) == 0);
    REQUIRE(bobbin_group_post(group, fails ? fail : run, &self->parts[0]) == 0);
    REQUIRE(bobbin_group_post(group, run, &self->parts[1]) == 0);
    REQUIRE(submit(&self->parts[2], run, (bobbin_task_options){.group = group}) == 0);
    if (model_choose(4)) {
        REQUIRE(bobbin_group_wait(group) == (fails ? FAILURE : 0) && self->parts[2].cleanups == 1);
        if (!fails) require_all_ran(self);
    }
    bobbin_group_destroy(group);
    stage_close(self);
}

TEST(group_may_be_destroyed_as_its_last_member_ends) {
    process_check(group_of_three, RUNS);
}

static int await_the_promise(void *arg) {
    stage *self = ((part *)arg)->stage;
    REQUIRE(bobbin_wait(self->promise) == 0 && self->shared == 1);
    return run(arg);
}

static int keep_the_promise(void *arg) {
    stage *self = ((part *)arg)->stage;
    self->shared = 1;
    REQUIRE(bobbin_resolve(self->promise, 0) == 0);
    return run(arg);
}

static void promise_between_tasks(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    REQUIRE(bobbin_promise(self->pool, NULL, &self->promise) == 0);
    post(&self->parts[0], await_the_promise);
    post(&self->parts[1], keep_the_promise);
    await_the_promise(&self->parts[2]);
    REQUIRE(bobbin_pool_wait(self->pool, BOBBIN_FOREVER) == 0);
    bobbin_release(self->promise);
    stage_close(self);
}

TEST(a_waiting_task_hands_its_core_over) {
    process_check(promise_between_tasks, RUNS);
}

static void timers_with_a_cancel(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    REQUIRE(submit(&self->parts[0], run, (bobbin_task_options){.delay_ns = BOBBIN_MS(1)}) == 0);
    REQUIRE(submit(&self->parts[1], run, (bobbin_task_options){.timeout_ns = BOBBIN_MS(0.1)}) == 0);
    if (model_choose(2)) cancel_one(self);
    bobbin_wait(self->parts[0].handle);
    stage_close(self);
}

TEST(timers_race_with_cancels_and_runs) {
    process_check(timers_with_a_cancel, RUNS);
}

static void interrupt(void *arg) {
    run(arg);
}

static int await_an_interruption(void *arg) {
    part *self = arg;
    bobbin_on_cancel(interrupt, self);
    if (model_choose(4)) await_runs(self->stage, 1);
    return BOBBIN_CANCELLED;
}

static int have_a_child_to_interrupt(void *arg) {
    submit((part *)arg + 1, await_an_interruption, (bobbin_task_options){.child = true});
    return BOBBIN_CANCELLED;
}

static void handler_with_a_cancel(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    bobbin_fn *fn = model_choose(2) ? await_an_interruption : have_a_child_to_interrupt;
    REQUIRE(submit(self->parts, fn, (bobbin_task_options){0}) == 0);
    for (unsigned times = model_choose(4); times--;) dawdle();
    if (model_choose(4))
        bobbin_cancel(self->parts[0].handle);
    else
        REQUIRE(bobbin_pool_shutdown(self->pool, BOBBIN_DISCARD, BOBBIN_FOREVER) == 0);
    REQUIRE(bobbin_wait(self->parts[0].handle) == BOBBIN_CANCELLED);
    stage_close(self);
}

TEST(a_cancel_reaches_a_handler_that_is_being_set) {
    process_check(handler_with_a_cancel, RUNS);
}

static int await_in_range(void *arg, size_t begin, size_t end, unsigned slot) {
    (void)begin, (void)end, (void)slot;
    return await_an_interruption(arg);
}

static int loop_in_other_pool(void *arg) {
    part *guest = arg;
    return bobbin_for(guest->stage->pool, 1, await_in_range, guest, NULL);
}

static void discard(void *arg) {
    for (unsigned times = model_choose(4); times--;) dawdle();
    REQUIRE(bobbin_pool_shutdown(((stage *)arg)->pool, BOBBIN_DISCARD, BOBBIN_FOREVER) == 0);
}

static void handler_in_two_pools(void) {
    stage *self = stage_open((bobbin_pool_options){.cpus = 1, .max_threads = 1});
    stage *other = stage_open((bobbin_pool_options){.cpus = 1, .max_threads = 1});
    bobbin_task *task;
    REQUIRE(bobbin_submit(self->pool, loop_in_other_pool, other->parts, NULL, &task) == 0);
    os_thread *closer = thread_start(discard, other);
    for (unsigned times = model_choose(4); times--;) dawdle();
    if (model_choose(4)) bobbin_cancel(task);
    bobbin_wait(task);
    bobbin_release(task);
    bobbin__os_thread_join(closer);
    stage_close(other);
    stage_close(self);
}

TEST(a_handler_in_two_pools_fires_once_for_either) {
    process_check(handler_in_two_pools, RUNS);
}

static int beat(void *arg) {
    stage *self = ((part *)arg)->stage;
    self->shared++;
    FETCH_ADD(&self->ran, 1, relaxed);
    bobbin__os_futex_wake(&self->ran);
    return 0;
}

static void period_with_a_cancel(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    REQUIRE(submit(self->parts, beat, (bobbin_task_options){.period_ns = BOBBIN_MS(0.2)}) == 0);
    uint32_t beats = model_choose(3);
    await_runs(self, beats);
    dawdle();
    bool never_ran = bobbin_cancel(self->parts[0].handle);
    REQUIRE(bobbin_wait(self->parts[0].handle) == BOBBIN_CANCELLED);
    REQUIRE(self->shared >= (int)beats && never_ran == !self->shared);
    stage_close(self);
}

TEST(periodic_task_is_cancelled_in_or_between_runs) {
    process_check(period_with_a_cancel, RUNS);
}

static void across_two_pools(void) {
    stage *first = stage_open((bobbin_pool_options){.max_threads = 1});
    stage *second = stage_open((bobbin_pool_options){.max_threads = 1});
    REQUIRE(submit(first->parts, run, (bobbin_task_options){0}) == 0);
    REQUIRE(submit(second->parts, run, (bobbin_task_options){.after = &first->parts[0].handle, .after_count = 1}) == 0);
    bobbin_task *both[] = {second->parts[0].handle, first->parts[0].handle};
    if (model_choose(2)) REQUIRE(bobbin_wait_any(both, 2, BOBBIN_FOREVER, NULL) == 0 && first->parts[0].runs == 1);
    stage_close(second);
    stage_close(first);
}

TEST(a_dependant_in_another_pool_races_with_that_pools_end) {
    process_check(across_two_pools, RUNS);
}

static void resolve_the_promise(void *arg) {
    REQUIRE(bobbin_resolve(((stage *)arg)->promise, 0) == 0);
}

/* With no handle, the member's only reference is its edge's or its entry's, whose holder drops it on seeing a claim. */
static void unhandled_member_with_a_cancel(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    bobbin_task_options options = {.after = &self->promise, .after_count = 1, .cleanup = clean_up};
    REQUIRE(bobbin_group_create(self->pool, 0, &options.group) == 0);
    REQUIRE(bobbin_promise(self->pool, NULL, &self->promise) == 0);
    self->parts[0].is_accepted = bobbin_submit(self->pool, run, self->parts, &options, NULL) == 0;
    os_thread *resolver = thread_start(resolve_the_promise, self);
    bobbin_group_cancel(options.group);
    REQUIRE(bobbin_group_wait(options.group) == self->parts[0].code && self->parts[0].cleanups == 1);
    bobbin__os_thread_join(resolver);
    bobbin_group_destroy(options.group);
    bobbin_release(self->promise);
    stage_close(self);
}

TEST(a_cancel_keeps_alive_a_member_that_has_no_handle) {
    process_check(unhandled_member_with_a_cancel, RUNS);
}
