/* Users' mistakes that a sanitizer must report, in spite of the pool's own ordering and its recycled memory. */
#include "task_support.h"

static int contested;
static atomic_int arrived;

/* Relaxed atomics keep both tasks inside at once, and order nothing. */
static void meet_unordered(int count) {
    atomic_fetch_add_explicit(&arrived, 1, memory_order_relaxed);
    while (atomic_load_explicit(&arrived, memory_order_relaxed) < count) continue;
}

static int racing_task(void *turn) {
    meet_unordered(2);
    /* One at a time, since ThreadSanitizer can miss two accesses in the same instant. */
    while (atomic_load_explicit(&arrived, memory_order_relaxed) < (intptr_t)turn) continue;
    contested++;
    meet_unordered(4);
    return 0;
}

TEST(race_between_tasks) {
    bobbin_pool *pool = POOL(.cpus = 2);
    post(pool, racing_task, AS_ARG(2));
    post(pool, racing_task, AS_ARG(3));
    bobbin_pool_destroy(pool);
    CHECK_EQ(contested, 2);
}

/* Others are submitted afterwards, which would take the record if it were recycled at once. */
static bobbin_task *released_handle(int **copy) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *task = SUBMIT(pool, succeed_task, NULL, .copy = sizeof **copy);
    *copy = bobbin_task_data(task);
    settle(pool);
    bobbin_release(task);
    for (int i = 0; i < 100; i++) SUBMIT(pool, succeed_task, NULL, .copy = sizeof **copy);
    return task;
}

TEST(wait_on_a_released_handle) {
    int *copy;
    CHECK_OK(bobbin_wait(released_handle(&copy)));
}

TEST(second_release) {
    int *copy;
    bobbin_release(released_handle(&copy));
}

TEST(read_of_a_released_copy) {
    int *copy;
    released_handle(&copy);
    CHECK_EQ(*copy, 0);
}
