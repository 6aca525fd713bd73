/* In a forked child, inherited pools are closed and the shared pool starts afresh. */
#include "host.h"

#include <poll.h>

static bobbin_pool *pool;
static atomic_int stop, posted;
static atomic_int *runs;

static int work_task(void *unused) {
    int number = 8;
    (void)unused;
    CHECK_OK(fib_by_join(&number));
    return count_task(runs);
}

static void *make_load(void *unused) {
    while (!stop) {
        bobbin_pool *brief = POOL(.cpus = 1);
        POST_MANY(pool, 20, work_task, NULL, 0);
        POST_MANY(NULL, 20, work_task, NULL, .lane = BOBBIN_LANE_BATCH);
        CHECK_OK(wait_and_release(SUBMIT(pool, work_task, NULL, .delay_ns = 1000)));
        CHECK_OK(run_on(NULL, work_task, NULL));
        posted += 42;
        bobbin_pool_destroy(brief);
    }
    return unused;
}

static void just_exit(void) {
    exit(0);
}

static void destroy_inherited_pool(void) {
    bobbin_pool_destroy(pool);
}

static void use_the_shared_pool(void) {
    check_pool_works(NULL);
}

static void use_a_new_pool(void) {
    bobbin_pool *fresh = POOL(0);
    check_pool_works(fresh);
    bobbin_pool_destroy(fresh);
}

static void use_inherited_pool(void) {
    atomic_int total = 0;
    bobbin_task *task;
    bobbin_group *group;
    bobbin_queue *queue;
    CHECK_EQ(bobbin_post(pool, work_task, NULL), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_submit(pool, work_task, NULL, NULL, &task), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_promise(pool, NULL, &task), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_group_create(pool, 0, &group), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_queue_create(pool, NULL, &queue), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_for(pool, 1000, count_range, &total, NULL), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_pool_resize(pool, 1, 0, 0), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_pool_wait(pool, BOBBIN_FOREVER), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_FOREVER), BOBBIN_CLOSED);
    CHECK_OK(bobbin_join(pool, count_task, &total, count_task, &total));
    CHECK_EQ(total, 2);
    bobbin_stats stats;
    int code = bobbin_pool_stats(pool, &stats);
    CHECK(code == 0 || code == BOBBIN_CLOSED);
}

static void fork_again(void) {
    use_the_shared_pool();
    CHECK_OK(in_child(use_the_shared_pool));
}

TEST(forking_under_load_hangs_nothing_and_repeats_nothing) {
    static void (*const children[])(void) = {just_exit,      destroy_inherited_pool, use_the_shared_pool,
                                             use_a_new_pool, use_inherited_pool,     fork_again};
    runs = counter_shared_with_children();
    pool = POOL(.cpus = 2);
    check_pool_works(pool);
    check_pool_works(NULL);
    pthread_t loader = start_thread(make_load, NULL);
    for (int round = 0; round < 200; round++) CHECK_OK(in_child(children[round % LENGTH(children)]));
    stop = 1;
    join_thread(loader);
    bobbin_pool_destroy(pool);
    settle(shared_pool());
    CHECK_EQ(*runs, posted);
}

static bobbin_task *finished, *unfinished, *promise;
static bobbin_group *group;
static bobbin_queue *manual;

static void use_inherited_handles(void) {
    CHECK_EQ(wait_and_release(finished), 5);
    CHECK_EQ(wait_and_release(unfinished), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_group_post(group, return_task, NULL), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_group_wait(group), BOBBIN_CLOSED);
    bobbin_group_destroy(group);
    bobbin_pool_destroy(pool);
}

TEST(waits_for_inherited_work_do_not_hang) {
    pool = POOL(0);
    group = new_group(pool, 0);
    latch gate = LATCH(1);
    finished = SUBMIT(pool, return_task, AS_ARG(5), 0);
    unfinished = SUBMIT(pool, await_latch_task, &gate, .group = group);
    CHECK_EQ(bobbin_wait(finished), 5);
    CHECK_OK(in_child(use_inherited_handles));
    latch_count_down(&gate);
    CHECK_OK(wait_and_release(unfinished));
    bobbin_release(finished);
    bobbin_group_destroy(group);
    bobbin_pool_destroy(pool);
}

static void act_on_inherited_work(void) {
    bobbin_task_options after_inherited = {.after = &promise, .after_count = 1};
    CHECK_EQ(bobbin_submit(NULL, idle_task, NULL, &after_inherited, NULL), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_wait_any(&promise, 1, BOBBIN_FOREVER, NULL), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_resolve(promise, 0), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_queue_fd(manual), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_queue_run(manual, 1), 0);
    CHECK(bobbin_cancel(unfinished));
    bobbin_group_cancel(group);
    bobbin_queue_destroy(manual);
}

TEST(a_child_cannot_touch_the_parents_work_or_its_descriptor) {
    pool = POOL(0);
    group = new_group(pool, 0);
    promise = new_promise(pool);
    manual = new_queue(pool, true);
    unfinished = SUBMIT(pool, idle_task, NULL, .group = group, .queue = manual);
    struct pollfd ready = {.fd = bobbin_queue_fd(manual), .events = POLLIN};
    CHECK_OK(in_child(act_on_inherited_work));
    CHECK_EQ(poll(&ready, 1, 0), 1);
    CHECK_EQ(bobbin_queue_run(manual, 1), 1);
    CHECK_OK(wait_and_release(unfinished));
    bobbin_release(promise);
    bobbin_queue_destroy(manual);
    bobbin_group_destroy(group);
    bobbin_pool_destroy(pool);
}

TEST(a_child_does_not_write_its_parents_trace) {
    char path[32];
    snprintf(path, sizeof path, "trace_%d.json", (int)getpid());
    CHECK_OK(setenv("BOBBIN_TRACE", path, 1));
    pool = POOL(0);
    CHECK_OK(in_child(just_exit));
    CHECK_EQ(access(path, F_OK), -1);
    bobbin_pool_destroy(pool);
    CHECK_OK(remove(path));
}

static int fork_task(void *unused) {
    (void)unused;
    return in_child(use_a_new_pool) | in_child(use_inherited_pool) | in_child(just_exit);
}

TEST(a_task_may_fork) {
    pool = POOL(0);
    CHECK_OK(run_on(pool, fork_task, NULL));
    check_pool_works(pool);
    bobbin_pool_destroy(pool);
}
