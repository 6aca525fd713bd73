/* Queues, capacity, resizing and the end of a pool. */
#include "stage.h"

static int run_alone(void *arg) {
    ((part *)arg)->stage->shared++;
    return run(arg);
}

static void submit_the_last(void *arg) {
    stage *self = arg;
    dawdle();
    submit(&self->parts[TASKS - 1], self->options.queue ? run_alone : run, self->options);
}

static void submit_from_two_threads(stage *self, bobbin_fn *fn) {
    os_thread *other = thread_start(submit_the_last, self);
    for (unsigned i = 0; i < TASKS - 1; i++) submit(&self->parts[i], fn, self->options);
    bobbin__os_thread_join(other);
}

static void serial_queue(void) {
    stage *self = stage_open((bobbin_pool_options){.cpus = 2});
    bobbin_queue_options options = {.concurrency = 1, .capacity = model_choose(2)};
    REQUIRE(bobbin_queue_create(self->pool, &options, &self->options.queue) == 0);
    submit_from_two_threads(self, run_alone);
    if (model_choose(2)) cancel_one(self);
    for (unsigned i = 0; i < TASKS; i++) bobbin_wait(self->parts[i].handle);
    bobbin_queue_destroy(self->options.queue);
    stage_close(self);
}

TEST(serial_queue_orders_its_tasks) {
    process_check(serial_queue, RUNS);
}

static int take_a_turn(void *arg) {
    ((stage *)arg)->shared++;
    return 0;
}

static int run_in_order(void *arg) {
    part *self = arg;
    for (part *later = self + 1; later < self->stage->parts + TASKS; later++) REQUIRE(!later->runs);
    return run_alone(self);
}

static void cancel_the_last(void *arg) {
    dawdle();
    bobbin_cancel(((stage *)arg)->parts[TASKS - 1].handle);
}

/* Enough tasks go first for the others to be left at the door, as it opens and shuts. The last one arrives
 * beside its cancel. */
static void backed_up_queue(void) {
    stage *self = stage_open((bobbin_pool_options){.cpus = 2});
    REQUIRE(bobbin_queue_create(self->pool, NULL, &self->options.queue) == 0);
    for (unsigned ahead = 2 + model_choose(2); ahead--;)
        REQUIRE(bobbin_submit(self->pool, take_a_turn, self, &self->options, NULL) == 0);
    for (unsigned i = 0; i < TASKS - 1; i++, dawdle()) submit(&self->parts[i], run_in_order, self->options);
    REQUIRE(bobbin_promise(self->pool, NULL, &self->promise) == 0);
    submit(&self->parts[TASKS - 1], run_in_order,
           (bobbin_task_options){.queue = self->options.queue, .after = &self->promise, .after_count = 1});
    os_thread *other = thread_start(model_choose(2) ? cancel_one : cancel_the_last, self);
    bobbin_resolve(self->promise, 0);
    bobbin_queue_destroy(self->options.queue);
    bobbin_release(self->promise);
    bobbin__os_thread_join(other);
    for (unsigned i = 0; i < TASKS; i++) bobbin_wait(self->parts[i].handle);
    stage_close(self);
}

TEST(backed_up_queue_keeps_order_and_strands_nothing_at_its_door) {
    process_check(backed_up_queue, RUNS);
}

static int use_own_slot(void *arg) {
    ((stage *)arg)->parts[bobbin_slot()].code++;
    return 0;
}

static void arrive_late(void *arg) {
    stage *self = arg;
    dawdle();
    submit(&self->parts[TASKS - 1], run, self->options);
}

/* Tasks leave the door out of turn, by a drop, a cancel or a discard, while another thread brings one more. */
static void crowded_door(void) {
    stage *self = stage_open((bobbin_pool_options){.cpus = 2});
    stage *slots = MODEL_NEW(stage);
    bobbin_queue_options options = {
        .concurrency = 1 + model_choose(2), .capacity = 4 + model_choose(3), .overflow = BOBBIN_DROP_OLDEST};
    REQUIRE(bobbin_queue_create(self->pool, &options, &self->options.queue) == 0);
    for (unsigned ahead = 2 + options.concurrency; ahead--;)
        REQUIRE(bobbin_submit(self->pool, use_own_slot, slots, &self->options, NULL) == 0);
    os_thread *other = thread_start(arrive_late, self);
    for (unsigned i = 0; i < TASKS - 1; i++) REQUIRE(submit(&self->parts[i], run, self->options) == 0);
    if (model_choose(2)) cancel_one(self);
    if (!model_choose(4)) REQUIRE(bobbin_pool_shutdown(self->pool, BOBBIN_DISCARD, BOBBIN_FOREVER) == 0);
    bobbin__os_thread_join(other);
    bobbin_queue_destroy(self->options.queue);
    stage_close(self);
    model_free(slots);
}

TEST(a_crowded_door_loses_no_task_and_shares_no_slot) {
    process_check(crowded_door, RUNS);
}

/* With no handle, a task's only reference is its entry's, which a worker drops on seeing another's claim. */
static void unhandled_tasks_in_a_full_queue(void) {
    stage *self = stage_open((bobbin_pool_options){.min_threads = 1});
    bobbin_queue_options bound = {.concurrency = 1, .capacity = 1, .overflow = BOBBIN_DROP_OLDEST};
    bobbin_task_options options = {.cleanup = clean_up};
    REQUIRE(bobbin_queue_create(self->pool, &bound, &options.queue) == 0);
    for (part *each = self->parts; each < self->parts + TASKS; each++, dawdle())
        each->is_accepted = bobbin_submit(self->pool, run, each, &options, NULL) == 0;
    bobbin_queue_destroy(options.queue);
    stage_close(self);
}

TEST(a_drop_keeps_alive_a_task_that_has_no_handle) {
    process_check(unhandled_tasks_in_a_full_queue, RUNS);
}

static void full_pool(void) {
    bobbin_overflow overflow = (bobbin_overflow)(BOBBIN_BLOCK + model_choose(4));
    stage *self = stage_open((bobbin_pool_options){.capacity = 1, .overflow = overflow});
    submit_from_two_threads(self, run);
    REQUIRE(bobbin_pool_wait(self->pool, BOBBIN_FOREVER) == 0);
    if (overflow == BOBBIN_BLOCK || overflow == BOBBIN_CALLER_RUNS) require_all_ran(self);
    stage_close(self);
}

TEST(a_full_pool_loses_nothing_under_any_policy) {
    process_check(full_pool, RUNS);
}

static void shut_down(void *arg) {
    dawdle();
    REQUIRE(bobbin_pool_shutdown(((stage *)arg)->pool, model_choose(2) ? BOBBIN_DRAIN : BOBBIN_DISCARD,
                                 BOBBIN_FOREVER) == 0);
}

static void submits_beside_a_shutdown(void) {
    stage *self = stage_open((bobbin_pool_options){.capacity = model_choose(2)});
    self->options = any_rank();
    os_thread *closer = thread_start(shut_down, self);
    submit_from_two_threads(self, run);
    bobbin__os_thread_join(closer);
    for (unsigned i = 0; i < TASKS; i++) REQUIRE(self->parts[i].cleanups == self->parts[i].is_accepted);
    stage_close(self);
}

TEST(a_submit_beside_a_shutdown_is_refused_or_ends) {
    process_check(submits_beside_a_shutdown, RUNS);
}

static int keep_promise(void *arg) {
    REQUIRE(bobbin_resolve(((stage *)arg)->promise, 0) == 0);
    return 0;
}

static void drain(void *arg) {
    REQUIRE(bobbin_pool_shutdown(((stage *)arg)->pool, BOBBIN_DRAIN, BOBBIN_FOREVER) == 0);
}

static void promise_keeper_beside_a_drain(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    REQUIRE(bobbin_promise(self->pool, NULL, &self->promise) == 0);
    os_thread *closer = thread_start(drain, self);
    int code = bobbin_post(self->pool, keep_promise, self);
    bobbin__os_thread_join(closer);
    REQUIRE(bobbin_wait(self->promise) == code);
    bobbin_release(self->promise);
    stage_close(self);
}

TEST(a_drain_closes_no_promise_before_an_accepted_task_arrives) {
    process_check(promise_keeper_beside_a_drain, 3 * RUNS);
}

static int run_and_clean_up(void *arg) {
    clean_up(arg, run(arg));
    return 0;
}

static void clean_up_after_error(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    (void)user, (void)name;
    if (fn) clean_up(arg, code);
}

static void post_each(void *arg) {
    stage *self = arg;
    process_maybe_skip_samples(self->pool);
    for (part *each = self->parts; each < self->parts + TASKS; each++)
        each->is_accepted = bobbin_post(self->pool, run_and_clean_up, each) == 0;
}

static void posts_beside_a_shutdown(void) {
    bobbin_pool_options options = {
        .capacity = model_choose(3), .overflow = (bobbin_overflow)model_choose(5), .on_error = clean_up_after_error};
    stage *self = stage_open(options);
    os_thread *poster = thread_start(post_each, self);
    dawdle();
    shut_down(self);
    bobbin__os_thread_join(poster);
    stage_close(self);
}

TEST(a_post_beside_a_shutdown_is_refused_run_or_reported) {
    process_check(posts_beside_a_shutdown, RUNS);
}

static void manual_queue(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    bobbin_queue *queue;
    REQUIRE(bobbin_queue_create(self->pool, &(bobbin_queue_options){.manual = true}, &queue) == 0);
    REQUIRE(submit(&self->parts[0], run, (bobbin_task_options){0}) == 0);
    bobbin_task_options options = {.queue = queue, .after = &self->parts[0].handle, .after_count = 1};
    REQUIRE(submit(&self->parts[1], run, options) == 0);
    os_thread *other = thread_start(model_choose(2) ? cancel_one : shut_down, self);
    for (unsigned times = model_choose(3); times--; dawdle()) bobbin_queue_run(queue, SIZE_MAX);
    bobbin_queue_destroy(queue);
    bobbin__os_thread_join(other);
    stage_close(self);
}

TEST(manual_queue_is_run_and_destroyed_as_its_task_arrives) {
    process_check(manual_queue, RUNS);
}

static int destroy_own_pool(void *arg) {
    bobbin_pool_destroy(bobbin_current_pool());
    return run(arg);
}

static void destruction_from_inside(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    REQUIRE(submit(&self->parts[0], run, any_rank()) == 0);
    REQUIRE(submit(&self->parts[1], destroy_own_pool, any_rank()) == 0);
    self->pool = NULL;
    for (unsigned i = 0; i < 2; i++) REQUIRE(bobbin_wait(self->parts[i].handle) == 0);
    stage_close(self);
}

TEST(a_pool_that_its_task_destroys_frees_itself) {
    process_check(destruction_from_inside, RUNS);
}

static void resize_and_look(void *arg) {
    stage *self = arg;
    for (unsigned times = 2; times--; dawdle()) {
        bobbin_stats stats;
        REQUIRE(bobbin_pool_resize(self->pool, 1 + model_choose(2), 0, 1 + model_choose(2)) == 0);
        REQUIRE(bobbin_pool_stats(self->pool, &stats) == 0 && stats.threads <= 2);
    }
}

static void submits_beside_a_resize(void) {
    stage *self = stage_open((bobbin_pool_options){0});
    os_thread *other = thread_start(resize_and_look, self);
    for (unsigned i = 0; i < TASKS; i++, dawdle()) REQUIRE(submit(&self->parts[i], run, any_rank()) == 0);
    await_runs(self, TASKS);
    bobbin__os_thread_join(other);
    stage_close(self);
}

TEST(a_resize_strands_no_task) {
    process_check(submits_beside_a_resize, RUNS / 4);
}
