/* Handles: waiting, timed waits, waiting for any, and results. */
#include "task_support.h"

#include <string.h>

TEST(wait_returns_the_code_every_time) {
    bobbin_pool *pool = POOL(0);
    const intptr_t codes[] = {0, 1, -1, INT32_MAX, INT32_MIN, BOBBIN_TIMEOUT, BOBBIN_CANCELLED};
    for (int i = 0; i < LENGTH(codes); i++) {
        bobbin_task *task = SUBMIT(pool, return_task, (void *)codes[i], 0);
        CHECK_EQ(bobbin_wait(task), codes[i]);
        CHECK(bobbin_started(task));
        CHECK_EQ(wait_and_release(task), codes[i]);
    }
    bobbin_pool_destroy(pool);
}

TEST(options_and_pool_may_be_null) {
    atomic_int runs = 0;
    bobbin_task *task;
    CHECK_OK(bobbin_submit(NULL, count_task, &runs, NULL, &task));
    CHECK(bobbin_task_data(task) == &runs);
    CHECK_OK(wait_and_release(task));
    CHECK_EQ(runs, 1);
}

static int double_task(void *number) {
    *(int *)number *= 2;
    return 0;
}

TEST(each_of_many_futures_keeps_its_own_result) {
    enum { COUNT = SCALED(100000) };
    static bobbin_task *tasks[COUNT];
    bobbin_pool *pool = POOL(0);
    for (int i = 0; i < COUNT; i++) tasks[i] = SUBMIT(pool, double_task, &i, .copy = sizeof i);
    for (int i = 0; i < COUNT; i++) {
        CHECK_OK(bobbin_wait(tasks[i]));
        CHECK_EQ(*(int *)bobbin_task_data(tasks[i]), 2 * i);
        bobbin_release(tasks[i]);
    }
    bobbin_pool_destroy(pool);
}

TEST(round_trips_lose_no_wake_up) {
    bobbin_pool *pool = POOL(0);
    for (int i = 0; i < SCALED(10000); i++) {
        int number = i;
        CHECK_OK(RUN(pool, double_task, &number, 0));
        CHECK_EQ(number, 2 * i);
    }
    bobbin_pool_destroy(pool);
}

static void check_copy(bobbin_pool *pool, unsigned char *source, const unsigned char *expected, size_t size) {
    bobbin_task *task = SUBMIT(pool, succeed_task, source, .copy = size);
    unsigned char *copy = bobbin_task_data(task);
    CHECK(copy != source);
    CHECK_EQ((uintptr_t)copy % _Alignof(max_align_t), 0);
    CHECK_OK(bobbin_wait(task));
    CHECK_EQ(memcmp(copy, expected, size), 0);
    bobbin_release(task);
}

TEST(a_copy_of_any_size_is_aligned_and_is_zero_for_null) {
    enum { LARGEST = 1 << 20 };
    static unsigned char noise[LARGEST], zeros[LARGEST];
    uint64_t seed = 1;
    for (size_t i = 0; i < LARGEST; i++) noise[i] = (unsigned char)random_next(&seed);
    bobbin_pool *pool = POOL(0);
    for (size_t size = 1; size <= LARGEST; size += size < 512 ? 1 : size) {
        check_copy(pool, noise, noise, size);
        check_copy(pool, NULL, zeros, size);
    }
    bobbin_pool_destroy(pool);
}

TEST(ready_waits_out_its_limit) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    plug busy = PLUG;
    plug_in(pool, &busy);
    bobbin_task *task = SUBMIT(pool, succeed_task, NULL, 0);
    CHECK(!bobbin_ready(task, 0));
    uint64_t before = now_ns();
    CHECK(!bobbin_ready(task, MOMENT));
    CHECK_THAT(now_ns() - before, >=, MOMENT);
    CHECK(!bobbin_started(task));
    plug_pull(&busy);
    CHECK(bobbin_ready(task, BOBBIN_FOREVER));
    CHECK(bobbin_ready(task, 0));
    bobbin_release(task);
    bobbin_pool_destroy(pool);
}

TEST(huge_limits_do_not_wrap) {
    bobbin_pool *pool = POOL(0);
    const uint64_t limits[] = {BOBBIN_FOREVER - 1, (uint64_t)INT64_MAX + 1, INT64_MAX};
    for (int i = 0; i < LENGTH(limits); i++) {
        bobbin_task *first = SUBMIT(pool, succeed_task, NULL, .delay_ns = MOMENT);
        CHECK(bobbin_ready(first, limits[i]));
        bobbin_task *second = SUBMIT(pool, succeed_task, NULL, .delay_ns = MOMENT);
        CHECK_OK(bobbin_wait_any(&second, 1, limits[i], NULL));
        bobbin_release(first);
        bobbin_release(second);
    }
    bobbin_pool_destroy(pool);
}

static void *expect_failure(void *task) {
    CHECK_EQ(bobbin_wait(task), FAILURE);
    return NULL;
}

TEST(every_waiter_hears_the_end) {
    bobbin_pool *pool = POOL(.cpus = 2);
    bobbin_task *gate = new_promise(pool);
    bobbin_task *task = SUBMIT(pool, fail_task, NULL, AFTER(gate));
    pthread_t threads[8];
    bobbin_task *waiters[LENGTH(threads)];
    for (int i = 0; i < LENGTH(threads); i++) {
        threads[i] = start_thread(expect_failure, task);
        waiters[i] = SUBMIT(pool, await_handle_task, task, 0);
    }
    EVENTUALLY(stats_of(pool).blocked == LENGTH(waiters));
    resolve_and_release(gate, 0);
    for (int i = 0; i < LENGTH(threads); i++) {
        join_thread(threads[i]);
        CHECK_EQ(wait_and_release(waiters[i]), FAILURE);
    }
    bobbin_release(task);
    bobbin_pool_destroy(pool);
}

static int resolve_task(void *promise) {
    resolve_and_release(promise, FAILURE);
    return 0;
}

TEST(wait_any_names_the_one_that_finished) {
    static bobbin_task *promises[300];
    bobbin_pool *pools[] = {POOL(0), POOL(0)};
    for (int i = 0; i < LENGTH(promises); i++) promises[i] = new_promise(pools[i % 2]);
    uint64_t seed = 1;
    for (size_t left = LENGTH(promises); left > 0; left--) {
        size_t chosen = random_next(&seed) % left, index = SIZE_MAX;
        post(pools[0], resolve_task, bobbin_retain(promises[chosen]));
        CHECK_OK(bobbin_wait_any(promises, left, BOBBIN_FOREVER, &index));
        CHECK_EQ(index, chosen);
        CHECK_EQ(wait_and_release(promises[chosen]), FAILURE);
        promises[chosen] = promises[left - 1];
    }
    bobbin_pool_destroy(pools[0]);
    bobbin_pool_destroy(pools[1]);
}

TEST(wait_any_times_out_and_takes_repeats) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *open = new_promise(pool), *late = new_promise(pool);
    bobbin_task *tasks[] = {open, open, late, late};
    CHECK_EQ(bobbin_wait_any(tasks, 4, 0, NULL), BOBBIN_TIMEOUT);
    uint64_t before = now_ns();
    CHECK_EQ(bobbin_wait_any(tasks, 4, MOMENT, NULL), BOBBIN_TIMEOUT);
    CHECK_THAT(now_ns() - before, >=, MOMENT);
    CHECK_OK(bobbin_resolve(late, 0));
    size_t index = 0;
    CHECK_OK(bobbin_wait_any(tasks, 4, 0, &index));
    CHECK(tasks[index] == late);
    bobbin_release(late);
    resolve_and_release(open, 0);
    bobbin_pool_destroy(pool);
}

/* A waiter that leaves must take its record off every task, while those tasks are finishing. */
TEST(waiters_leave_while_tasks_finish) {
    bobbin_pool *pool = POOL(.cpus = 2);
    for (uint64_t round = 0; round < 3000; round++) {
        bobbin_task *tasks[3];
        for (int i = 0; i < LENGTH(tasks); i++) tasks[i] = SUBMIT(pool, succeed_task, NULL, 0);
        size_t index = 0;
        int code = bobbin_wait_any(tasks, LENGTH(tasks), round * 10, &index);
        CHECK(code == BOBBIN_TIMEOUT || (code == 0 && bobbin_ready(tasks[index], 0)));
        for (int i = 0; i < LENGTH(tasks); i++) CHECK_OK(wait_and_release(tasks[i]));
    }
    bobbin_pool_destroy(pool);
}
