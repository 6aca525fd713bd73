/* Tasks whose handles go early, or that never have one. Only then is a holder alone, and writes with plain stores. */
#include "stage.h"

typedef struct {
    stage *stage;
    bobbin_group *group;
    bobbin_queue *queue;
    bobbin_task *handles[TASKS]; /* for the meddler to release */
} mixture;

static int run_or_fail(void *arg) {
    return model_choose(4) ? run(arg) : fail(arg);
}

static int have_a_child(void *arg) {
    part *child = &((part *)arg)->stage->parts[TASKS - 1];
    bobbin_task_options options = {.child = true, .cleanup = clean_up, .delay_ns = model_choose(2) * BOBBIN_MS(0.1)};
    child->is_accepted = bobbin_submit(NULL, run_or_fail, child, &options, NULL) == 0;
    return run(arg);
}

static bobbin_task_options any_options(const mixture *self) {
    bobbin_task_options options = model_choose(3) ? (bobbin_task_options){0} : any_rank();
    options.cleanup = clean_up;
    if (model_choose(2)) options.group = self->group;
    if (!model_choose(3)) options.queue = self->queue;
    if (!model_choose(4)) options.delay_ns = BOBBIN_MS(0.1);
    if (!model_choose(4)) options.timeout_ns = BOBBIN_MS(0.2);
    return options;
}

static void meddle(void *arg) {
    mixture *self = arg;
    for (unsigned i = 0; i < TASKS; i++) {
        dawdle();
        unsigned choice = model_choose(8);
        if (choice == 0) bobbin_cancel(self->handles[i]);
        if (choice == 1) bobbin_ready(self->handles[i], BOBBIN_MS(0.1));
        if (choice == 2) bobbin_group_cancel(self->group);
        bobbin_release(self->handles[i]);
    }
}

static void mixture_of_holders(void) {
    bobbin_pool_options pool = {.capacity = model_choose(2), .overflow = BOBBIN_DROP_OLDEST};
    mixture self = {.stage = stage_open(pool)};
    bobbin_queue_options bound = {.concurrency = 1, .capacity = model_choose(2), .overflow = BOBBIN_DROP_OLDEST};
    REQUIRE(bobbin_queue_create(self.stage->pool, &bound, &self.queue) == 0);
    REQUIRE(bobbin_group_create(self.stage->pool, model_choose(2) ? BOBBIN_FAIL_FAST : 0, &self.group) == 0);
    bool last_is_child = model_choose(2);
    for (unsigned i = 0; i < (unsigned)TASKS - last_is_child; i++) {
        bobbin_task_options options = any_options(&self);
        options.after_count = i && self.handles[i - 1] && model_choose(2);
        if (options.after_count) options.after = &self.handles[i - 1];
        bobbin_fn *fn = last_is_child && !i ? have_a_child : run_or_fail;
        part *each = &self.stage->parts[i];
        REQUIRE(bobbin_submit(self.stage->pool, fn, each, &options, model_choose(2) ? &self.handles[i] : NULL) == 0);
        each->is_accepted = true;
    }
    os_thread *meddler = thread_start(meddle, &self);
    dawdle();
    if (!model_choose(3)) REQUIRE(bobbin_pool_shutdown(self.stage->pool, BOBBIN_DISCARD, BOBBIN_FOREVER) == 0);
    if (model_choose(2)) bobbin_group_cancel(self.group);
    bobbin__os_thread_join(meddler);
    bobbin_queue_destroy(self.queue);
    bobbin_group_destroy(self.group);
    stage_close(self.stage);
}

TEST(a_task_ends_once_and_is_freed_once_whoever_holds_it_last) {
    process_check(mixture_of_holders, RUNS);
}

static int await_and_release(void *arg) {
    part *self = arg;
    REQUIRE(bobbin_wait(self->handle) == 0 && self[-1].runs == 1);
    bobbin_release(self->handle);
    self->handle = NULL;
    return run(self);
}

static void follow_and_release(void *arg) {
    part *self = arg;
    process_maybe_skip_samples(self->stage->pool);
    bobbin_task_options options = {.after = &self->handle, .after_count = 1};
    REQUIRE(bobbin_submit(self->stage->pool, run, self, &options, NULL) == 0);
    bobbin_release(self->handle);
    self->handle = NULL;
}

/* Both handles share one reference, so the finisher is alone only once both have gone. */
static void two_handles_to_a_bare_task(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    part *parts = self->parts;
    REQUIRE(bobbin_submit(self->pool, run, parts, NULL, &parts[1].handle) == 0);
    parts[2].handle = bobbin_retain(parts[1].handle);
    os_thread *follower = thread_start(follow_and_release, &parts[2]);
    if (model_choose(2))
        post(&parts[1], await_and_release);
    else
        follow_and_release(&parts[1]);
    bobbin__os_thread_join(follower);
    REQUIRE(bobbin_pool_wait(self->pool, BOBBIN_FOREVER) == 0);
    require_all_ran(self);
    stage_close(self);
}

TEST(dependants_run_though_their_predecessor_has_lost_its_handles) {
    process_check(two_handles_to_a_bare_task, RUNS);
}
