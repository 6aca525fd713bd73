/* Mistakes that can be detected get a code, and nothing runs. */
#include "task_support.h"

static void forbidden_cleanup(void *arg, int code) {
    (void)code;
    forbidden_task(arg);
}

static int try_submit(bobbin_pool *pool, bobbin_fn *fn, bobbin_task_options options) {
    bobbin_task *task = (bobbin_task *)&options;
    options.cleanup = forbidden_cleanup;
    int code = bobbin_submit(pool, fn, NULL, &options, &task);
    CHECK(!task);
    return code;
}

TEST(wrong_task_options_are_refused) {
    bobbin_pool *pool = POOL(0), *other = POOL(0);
    bobbin_task *input = new_promise(pool);
    bobbin_group *own_group = new_group(pool, 0), *foreign_group = new_group(other, 0);
    bobbin_queue *foreign_queue = QUEUE(other, 0);
    const bobbin_task_options mistakes[] = {
        {.after = &input},
        {.after_count = 1},
        {AFTER(input, NULL)},
        {.after = &input, .after_count = BOBBIN_COUNT_LIMIT + 1},
        {.after = &input, .after_count = SIZE_MAX},
        {.lane = BOBBIN_LANE_IO + 1},
        {.lane = (bobbin_lane)-1},
        {.priority = 8},
        {.priority = -9},
        {.overflow = BOBBIN_DROP_OLDEST + 1},
        {.overflow = (bobbin_overflow)-1},
        {.copy = BOBBIN_SIZE_LIMIT + 1},
        {.copy = SIZE_MAX},
        {.destroy = count_call},
        {.reserved[3] = 1},
        {.group = foreign_group},
        {.queue = foreign_queue},
        {.child = true, .group = own_group},
    };
    for (int i = 0; i < LENGTH(mistakes); i++) CHECK_EQ(try_submit(pool, forbidden_task, mistakes[i]), BOBBIN_INVALID);
    CHECK_EQ(try_submit(pool, NULL, (bobbin_task_options){0}), BOBBIN_INVALID);
    CHECK_EQ(try_submit(pool, NULL, (bobbin_task_options){AFTER(input), .period_ns = 1}), BOBBIN_INVALID);
    CHECK_EQ(try_submit(NULL, forbidden_task, (bobbin_task_options){.child = true}), BOBBIN_INVALID);
    CHECK_EQ(try_submit(NULL, forbidden_task, (bobbin_task_options){.group = own_group, .queue = foreign_queue}),
             BOBBIN_INVALID);
    CHECK_EQ(stats_of(pool).submitted + stats_of(other).submitted, 0);
    resolve_and_release(input, 0);
    CHECK_OK(wait_and_destroy(own_group));
    CHECK_OK(wait_and_destroy(foreign_group));
    bobbin_queue_destroy(foreign_queue);
    bobbin_pool_destroy(other);
    bobbin_pool_destroy(pool);
}

static int adopt_in_task(void *pool) {
    return try_submit(pool, forbidden_task, (bobbin_task_options){.child = true});
}

TEST(a_child_cannot_go_to_another_pool) {
    bobbin_pool *pool = POOL(0), *other = POOL(0);
    CHECK_EQ(RUN(pool, adopt_in_task, other, 0), BOBBIN_INVALID);
    bobbin_pool_destroy(other);
    bobbin_pool_destroy(pool);
}

TEST(wrong_queue_options_are_refused) {
    bobbin_pool *pool = POOL(0);
    const bobbin_queue_options mistakes[] = {
        {.concurrency = BOBBIN_COUNT_LIMIT + 1},
        {.overflow = BOBBIN_DROP_OLDEST + 1},
        {.reserved[3] = 1},
    };
    bobbin_queue *queue;
    for (int i = 0; i < LENGTH(mistakes); i++)
        CHECK_EQ(bobbin_queue_create(pool, &mistakes[i], &queue), BOBBIN_INVALID);
    CHECK_EQ(bobbin_queue_create(pool, NULL, NULL), BOBBIN_INVALID);
    bobbin_pool_destroy(pool);
}

static int forbidden_range(void *arg, size_t begin, size_t end, unsigned slot) {
    (void)begin, (void)end, (void)slot;
    return forbidden_task(arg);
}

TEST(wrong_loop_options_are_refused) {
    const bobbin_loop_options mistakes[] = {{.slots = BOBBIN_THREAD_LIMIT + 1}, {.reserved[3] = 1}};
    for (int i = 0; i < LENGTH(mistakes); i++)
        CHECK_EQ(bobbin_for(NULL, 1, forbidden_range, NULL, &mistakes[i]), BOBBIN_INVALID);
}

static int end_input(void *unused, void **item) {
    (void)unused, (void)item;
    return 0;
}

TEST(a_pipeline_refuses_reserved_fields_that_are_set) {
    bobbin_stage stage = {.fn = end_input};
    CHECK_OK(bobbin_pipeline(NULL, &stage, 1, NULL));
    CHECK_EQ(bobbin_pipeline(NULL, &stage, 1, &(bobbin_pipeline_options){.reserved[3] = 1}), BOBBIN_INVALID);
    stage.reserved[1] = 1;
    CHECK_EQ(bobbin_pipeline(NULL, &stage, 1, NULL), BOBBIN_INVALID);
}

TEST(calls_for_another_kind_of_object_are_refused) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_queue *queue;
    CHECK_OK(bobbin_queue_create(pool, NULL, &queue));
    plug busy = PLUG;
    plug_in(pool, &busy);
    bobbin_task *task = SUBMIT(pool, succeed_task, NULL, .queue = queue);
    CHECK_EQ(bobbin_resolve(task, FAILURE), BOBBIN_INVALID);
    CHECK_EQ(bobbin_queue_fd(queue), BOBBIN_INVALID);
    CHECK_EQ(bobbin_queue_run(queue, SIZE_MAX), 0);
    CHECK_EQ(bobbin_wait_any(&task, 0, 0, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_wait_any(&task, BOBBIN_COUNT_LIMIT + 1, 0, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_wait_any(TASKS(task, NULL), 2, 0, NULL), BOBBIN_INVALID);
    plug_pull(&busy);
    CHECK_OK(wait_and_release(task));
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

TEST(null_objects_are_refused) {
    CHECK_EQ(bobbin_wait(NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_wait_any(NULL, 1, 0, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_resolve(NULL, 0), BOBBIN_INVALID);
    CHECK_EQ(bobbin_promise(NULL, NULL, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_queue_fd(NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_queue_run(NULL, 1), 0);
    CHECK(!bobbin_ready(NULL, BOBBIN_FOREVER));
    CHECK(!bobbin_started(NULL));
    CHECK(!bobbin_cancel(NULL));
    CHECK(!bobbin_task_data(NULL));
    CHECK(!bobbin_retain(NULL));
    bobbin_release(NULL);
    bobbin_queue_destroy(NULL);
}

/* ---- Waiting for oneself ---- */

typedef struct {
    bobbin_task *root, *unrelated;
    bobbin_group *group;
    int generations, checked;
} ancestry;

static int wait_for_ancestors_task(void *arg) {
    ancestry *line = arg;
    CHECK_EQ(bobbin_wait(line->root), BOBBIN_DEADLOCK);
    CHECK_EQ(bobbin_wait_any(TASKS(line->root, line->root), 2, BOBBIN_FOREVER, NULL), BOBBIN_DEADLOCK);
    CHECK_EQ(bobbin_wait_any(TASKS(line->root, line->unrelated), 2, 1, NULL), BOBBIN_TIMEOUT);
    CHECK_EQ(bobbin_group_wait(line->group), BOBBIN_DEADLOCK);
    CHECK_EQ(bobbin_pool_wait(bobbin_current_pool(), BOBBIN_FOREVER), BOBBIN_DEADLOCK);
    if (++line->checked < line->generations) POST(NULL, wait_for_ancestors_task, line, .child = true);
    return 0;
}

TEST(waiting_for_oneself_or_an_ancestor_is_a_deadlock) {
    bobbin_pool *pool = POOL(.cpus = 2);
    bobbin_task *gate = new_promise(pool);
    ancestry line = {.unrelated = new_promise(pool), .group = new_group(pool, 0), .generations = 4};
    line.root = SUBMIT(pool, wait_for_ancestors_task, &line, AFTER(gate), .group = line.group);
    resolve_and_release(gate, 0);
    CHECK_OK(wait_and_destroy(line.group));
    CHECK_EQ(line.checked, 4);
    bobbin_release(line.root);
    resolve_and_release(line.unrelated, 0);
    bobbin_pool_destroy(pool);
}

static int wait_for_successor_task(void *queue) {
    bobbin_task *later = SUBMIT(NULL, succeed_task, NULL, .queue = queue);
    int code = bobbin_wait(later);
    CHECK_EQ(bobbin_wait_any(&later, 1, BOBBIN_FOREVER, NULL), code);
    bobbin_release(later);
    return code;
}

TEST(waiting_for_a_later_task_is_a_deadlock_only_in_a_serial_queue) {
    bobbin_pool *pool = POOL(0);
    for (unsigned concurrency = 1; concurrency <= 2; concurrency++) {
        bobbin_queue *queue = QUEUE(pool, .concurrency = concurrency);
        CHECK_EQ(RUN(pool, wait_for_successor_task, queue, .queue = queue), concurrency == 1 ? BOBBIN_DEADLOCK : 0);
        bobbin_task *earlier = SUBMIT(pool, fail_task, NULL, .queue = queue);
        CHECK_EQ(RUN(pool, await_handle_task, earlier, .queue = queue), FAILURE);
        bobbin_release(earlier);
        bobbin_queue_destroy(queue);
    }
    bobbin_pool_destroy(pool);
}

static int wait_outside_own_queue_task(void *other_queue) {
    bobbin_group *group = new_group(NULL, 0);
    CHECK_OK(bobbin_group_post(group, fail_task, NULL));
    CHECK_EQ(wait_and_destroy(group), FAILURE);
    return RUN(NULL, fail_task, NULL, .queue = other_queue);
}

TEST(a_serial_queues_task_may_wait_for_a_group_and_for_another_queue) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    bobbin_queue *queue = QUEUE(pool, 0), *other = QUEUE(pool, 0);
    CHECK_EQ(RUN(pool, wait_outside_own_queue_task, other, .queue = queue), FAILURE);
    bobbin_queue_destroy(other);
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

static int wait_for_own_pool_range(void *pool, size_t begin, size_t end, unsigned slot) {
    (void)begin, (void)end, (void)slot;
    CHECK_EQ(bobbin_pool_wait(pool, BOBBIN_FOREVER), BOBBIN_DEADLOCK);
    return 0;
}

static int wait_for_own_pool_arm(void *pool) {
    return wait_for_own_pool_range(pool, 0, 1, 0);
}

static int fork_on_other_pool_task(void *other) {
    bobbin_pool *own = bobbin_current_pool();
    CHECK_OK(bobbin_for(other, 100, wait_for_own_pool_range, own, NULL));
    return join_stolen(other, wait_for_own_pool_arm, own);
}

TEST(a_tasks_forks_on_another_pool_cannot_wait_for_its_own) {
    bobbin_pool *pool = POOL(0), *other = POOL(.cpus = 2);
    CHECK_OK(run_on(pool, fork_on_other_pool_task, other));
    bobbin_pool_destroy(other);
    bobbin_pool_destroy(pool);
}
