/* A user's correct program, in which no sanitizer may find fault. */
#include "task_support.h"

static int add_task(void *number) {
    ++*(int *)number;
    return 0;
}

static int adding_parent_task(void *number) {
    add_task(number);
    POST(NULL, add_task, number, .child = true);
    return 0;
}

static int adding_range(void *numbers, size_t begin, size_t end, unsigned slot) {
    (void)slot;
    for (size_t i = begin; i < end; i++) add_task((int *)numbers + i);
    return 0;
}

static int add_and_resolve_task(void *promise) {
    add_task(bobbin_task_data(promise));
    resolve_and_release(promise, 0);
    return 0;
}

/* One plain integer goes through every kind of hand-over. */
TEST(a_correct_program_has_no_report) {
    bobbin_pool *pool = POOL(.cpus = 4);
    bobbin_queue *queue = QUEUE(pool, 0);
    bobbin_group *group = new_group(pool, 0);
    static int numbers[10000];
    for (int round = 0; round < 100; round++) {
        numbers[0] = 0;
        post(pool, add_task, numbers);
        settle(pool);
        bobbin_task *first = SUBMIT(pool, adding_parent_task, numbers, .delay_ns = round % 2 * 1000);
        bobbin_task *second = SUBMIT(pool, add_task, numbers, AFTER(first), .lane = BOBBIN_LANE_IO);
        CHECK_OK(bobbin_wait_any(&second, 1, BOBBIN_FOREVER, NULL));
        POST_MANY(pool, 10, add_task, numbers, .queue = queue, .group = group);
        CHECK_OK(bobbin_group_wait(group));
        bobbin_task *promise;
        CHECK_OK(bobbin_promise(pool, numbers, &promise));
        post(pool, add_and_resolve_task, bobbin_retain(promise));
        CHECK_OK(wait_and_release(promise));
        CHECK_OK(bobbin_for(pool, LENGTH(numbers), adding_range, numbers, NULL));
        if (round % 10 == 0) CHECK_OK(join_stolen(pool, add_task, numbers));
        CHECK_EQ(numbers[0], 16 + (round % 10 == 0));
        bobbin_release(first);
        bobbin_release(second);
    }
    bobbin_group_destroy(group);
    bobbin_queue_destroy(queue);
    bobbin_pool_destroy(pool);
}
