/* Sleeping and waking. */
#include "stage.h"

static int run_after_the_others(void *arg) {
    await_runs(((part *)arg)->stage, TASKS - 1);
    return run(arg);
}

static void post_the_last(void *arg) {
    dawdle();
    post(&((stage *)arg)->parts[TASKS - 1], run);
}

static void posts_behind_a_blocked_one(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    os_thread *other = thread_start(post_the_last, self);
    post(&self->parts[0], run_after_the_others);
    dawdle();
    post(&self->parts[1], run);
    bobbin__os_thread_join(other);
    REQUIRE(bobbin_pool_wait(self->pool, BOBBIN_FOREVER) == 0);
    require_all_ran(self);
    stage_close(self);
}

TEST(no_post_is_stranded_behind_a_blocked_one) {
    process_check(posts_behind_a_blocked_one, RUNS);
}

static void one_at_a_time(bobbin_pool_options options) {
    stage *self = stage_open(options);
    for (unsigned i = 0; i < TASKS; i++) {
        if (model_choose(2))
            post(&self->parts[i], run);
        else if (model_choose(2))
            REQUIRE(bobbin_submit(self->pool, run, &self->parts[i], NULL, &self->parts[i].handle) == 0);
        else
            REQUIRE(submit(&self->parts[i], run, any_rank()) == 0);
        await_runs(self, i + 1);
        dawdle();
        if (self->parts[i].handle && model_choose(2))
            REQUIRE(bobbin_wait(self->parts[i].handle) == 0 && self->parts[i].runs == 1);
        bobbin_release(self->parts[i].handle);
        self->parts[i].handle = NULL;
    }
    stage_close(self);
}

static void tasks_as_workers_fall_asleep(void) {
    one_at_a_time((bobbin_pool_options){.min_threads = model_choose(2)});
}

TEST(a_task_wakes_a_worker_that_is_falling_asleep) {
    process_check(tasks_as_workers_fall_asleep, RUNS);
}

static void tasks_as_workers_expire(void) {
    one_at_a_time((bobbin_pool_options){.max_threads = 1, .keep_alive_ns = 1});
}

TEST(a_task_gets_a_worker_though_the_last_is_expiring) {
    process_check(tasks_as_workers_expire, RUNS);
}

static int run_and_post_the_next(void *arg) {
    part *self = arg;
    if (self + 1 < self->stage->parts + TASKS) post(self + 1, run_and_post_the_next);
    return run(self);
}

static void chain_of_posts(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    post(self->parts, run_and_post_the_next);
    dawdle();
    REQUIRE(bobbin_pool_wait(self->pool, BOBBIN_FOREVER) == 0);
    require_all_ran(self);
    stage_close(self);
}

TEST(pool_wait_outlasts_what_tasks_post) {
    process_check(chain_of_posts, RUNS);
}
