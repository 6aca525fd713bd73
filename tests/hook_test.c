/* Hooks that call back into the library while a task ends. */
#include "task_support.h"

/* ---- A task's hooks hold up whatever the task does ---- */

static void destroy_group_in_cleanup(void *group, int code) {
    (void)code;
    bobbin_group_destroy(group);
}

static void destroy_group_in_copy(void *copy) {
    bobbin_group_destroy(*(bobbin_group **)copy);
}

TEST(cleanup_of_a_member_may_destroy_its_group) {
    bobbin_pool *pool = POOL(0);
    bobbin_group *group = new_group(pool, 0);
    CHECK_OK(RUN(pool, succeed_task, group, .group = group, .cleanup = destroy_group_in_cleanup));
    bobbin_pool_destroy(pool);
}

TEST(copy_of_a_member_may_own_its_group) {
    error_log log = {0};
    bobbin_pool *pool = POOL(LOGGING_TO(&log));
    bobbin_group *group = new_group(pool, 0);
    POST(pool, fail_task, &group, .group = group, .copy = sizeof(void *), .destroy = destroy_group_in_copy);
    bobbin_pool_destroy(pool);
    CHECK_ERRORS(log, 1, FAILURE);
}

TEST(copy_of_a_cancelled_member_may_own_its_group) {
    error_log log = {0};
    bobbin_pool *pool = POOL(LOGGING_TO(&log));
    bobbin_group *group = new_group(pool, 0);
    POST(pool, forbidden_task, &group, .group = group, .delay_ns = HOUR_NS, .copy = sizeof(void *),
         .destroy = destroy_group_in_copy);
    bobbin_group_cancel(group);
    CHECK_ERRORS(log, 1, BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

static void wait_in_vain_in_cleanup(void *handle, int code) {
    (void)code;
    CHECK_EQ(bobbin_wait(*(bobbin_task **)handle), BOBBIN_DEADLOCK);
}

TEST(cleanup_cannot_wait_for_its_own_task) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *task = SUBMIT(pool, forbidden_task, &task, .delay_ns = HOUR_NS, .cleanup = wait_in_vain_in_cleanup);
    CHECK(bobbin_cancel(task));
    CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

static int beget_task(void *handle) {
    bobbin_task_options options = {.child = true, .cleanup = wait_in_vain_in_cleanup};
    return bobbin_submit(NULL, succeed_task, handle, &options, NULL);
}

TEST(cleanup_cannot_wait_for_its_parent) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *go = new_promise(pool);
    bobbin_task *parent = SUBMIT(pool, beget_task, &parent, AFTER(go));
    resolve_and_release(go, 0);
    CHECK_OK(wait_and_release(parent));
    bobbin_pool_destroy(pool);
}

TEST(cleanup_cannot_wait_for_a_later_task_of_its_serial_queue) {
    bobbin_pool *pool = POOL(0);
    bobbin_queue *queue = QUEUE(pool, 0);
    plug first = PLUG;
    bobbin_task *later;
    plug_queue(queue, &first);
    POST(pool, succeed_task, &later, .queue = queue, .cleanup = wait_in_vain_in_cleanup);
    later = SUBMIT(pool, succeed_task, NULL, .queue = queue);
    plug_pull(&first);
    CHECK_OK(wait_and_release(later));
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

static void wait_in_cleanup(void *task, int code) {
    (void)code;
    CHECK_OK(bobbin_wait(task));
}

TEST(cleanup_that_holds_no_slot_may_wait_for_its_serial_queue) {
    bobbin_pool *pool = POOL(0);
    bobbin_queue *queue = QUEUE(pool, 0);
    bobbin_task *other = SUBMIT(pool, succeed_task, NULL, .queue = queue, .delay_ns = 4 * MOMENT);
    bobbin_task *task =
        SUBMIT(pool, forbidden_task, other, .queue = queue, .delay_ns = HOUR_NS, .cleanup = wait_in_cleanup);
    CHECK(bobbin_cancel(task));
    CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
    bobbin_release(other);
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}

static void act_as_a_task_in_cleanup(void *calls, int code) {
    (void)code;
    bobbin_on_cancel(count_call, calls);
    CHECK_EQ(bobbin_submit(NULL, forbidden_task, NULL, &(bobbin_task_options){.child = true}, NULL), BOBBIN_INVALID);
}

TEST(cleanup_leaves_no_handler_or_child_behind) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    atomic_int calls = 0;
    CHECK_OK(RUN(pool, succeed_task, &calls, .cleanup = act_as_a_task_in_cleanup));
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DISCARD, BOBBIN_FOREVER));
    CHECK_EQ(calls, 0);
    bobbin_pool_destroy(pool);
}

/* ---- Hooks on an outside thread hold up the pool's end ---- */

static void shut_down_in_vain(void *pool) {
    CHECK_EQ(bobbin_pool_wait(pool, BOBBIN_FOREVER), BOBBIN_DEADLOCK);
    CHECK_EQ(bobbin_pool_shutdown(pool, BOBBIN_DISCARD, BOBBIN_FOREVER), BOBBIN_DEADLOCK);
}

static void shut_down_on_error(void *pool, const char *name, bobbin_fn *fn, void *arg, int code) {
    (void)name, (void)fn, (void)arg, (void)code;
    shut_down_in_vain(*(bobbin_pool **)pool);
}

TEST(on_error_on_an_outside_thread_may_close_the_pool) {
    bobbin_pool *pool = POOL(.on_error = shut_down_on_error, .user = &pool);
    resolve_and_release(new_promise(pool), FAILURE);
    CHECK_EQ(bobbin_post(pool, forbidden_task, NULL), BOBBIN_CLOSED);
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
    bobbin_pool_destroy(pool);
}

static int shut_down_on_cancel_task(void *started) {
    bobbin_on_cancel(shut_down_in_vain, bobbin_current_pool());
    return await_cancel_task(started);
}

TEST(cancel_handler_may_close_the_pool) {
    for (int by_discard = 0; by_discard < 2; by_discard++) {
        bobbin_pool *pool = POOL(0);
        latch started = LATCH(1);
        bobbin_task *task = SUBMIT(pool, shut_down_on_cancel_task, &started, 0);
        latch_wait(&started);
        if (by_discard)
            CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DISCARD, BOBBIN_FOREVER));
        else
            CHECK(!bobbin_cancel(task));
        CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
        bobbin_pool_destroy(pool);
    }
}

static void destroy_pool_in_copy(void *copy) {
    bobbin_pool_destroy(*(bobbin_pool **)copy);
}

TEST(copy_of_a_cancelled_manual_task_may_own_the_pool) {
    gauge workers = {0};
    bobbin_pool *pool = POOL(.min_threads = 1, .on_error = ignore_error, WATCHED_BY(&workers));
    bobbin_queue *queue = QUEUE(pool, .manual = true);
    POST(pool, forbidden_task, &pool, .queue = queue, .copy = sizeof(void *), .destroy = destroy_pool_in_copy);
    bobbin_queue_destroy(queue);
    EVENTUALLY(workers.inside == 0);
}
