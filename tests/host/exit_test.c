/* exit() never waits for a task, and pools work until the process is gone. */
#include "host.h"

enum { EXIT_CODE = 7 };

/* Static, since the tasks outlive the function that starts them. */
static reposter forever;
static latch started = LATCH(2);
static bobbin_pool *pool;

static void start_endless_work(void) {
    pool = POOL(0);
    post(pool, stuck_task, &started);
    post(NULL, stuck_task, &started);
    latch_wait(&started);
    post(pool, repost_task, &forever);
    post(NULL, repost_task, &forever);
    POST(NULL, return_task, NULL, .period_ns = BOBBIN_MS(1));
}

static void exit_from_main(void) {
    start_endless_work();
    exit(EXIT_CODE);
}

TEST(exit_does_not_wait_for_stuck_or_endless_tasks) {
    CHECK_EQ(in_child(exit_from_main), EXIT_CODE);
}

static void give_up_then_exit(void) {
    start_endless_work();
    CHECK_EQ(bobbin_pool_shutdown(pool, BOBBIN_DISCARD, BOBBIN_MS(100)), BOBBIN_TIMEOUT);
    bobbin_pool_destroy(pool);
    exit(EXIT_CODE);
}

TEST(a_pool_with_a_stuck_task_can_be_given_up) {
    CHECK_EQ(in_child(give_up_then_exit), EXIT_CODE);
}

static int exit_process(void *unused) {
    (void)unused;
    exit(EXIT_CODE);
}

static void destroy_pool(void) {
    bobbin_pool_destroy(pool);
}

static void exit_from_task(void) {
    pool = POOL(0);
    CHECK_OK(atexit(destroy_pool));
    run_on(pool, exit_process, NULL);
}

TEST(a_task_may_exit_into_a_handler_that_destroys_its_pool) {
    CHECK_EQ(in_child(exit_from_task), EXIT_CODE);
}

static void use_pools_and_leave(void) {
    check_pool_works(pool);
    check_pool_works(NULL);
    bobbin_pool_destroy(pool);
    pool = POOL(0);
    check_pool_works(pool);
    _exit(EXIT_CODE);
}

/* Registered before the first use, so it runs after any handler of the library's. */
static void exit_into_handler(void) {
    CHECK_OK(atexit(use_pools_and_leave));
    pool = POOL(0);
    check_pool_works(NULL);
    exit(0);
}

TEST(atexit_handlers_may_use_pools) {
    CHECK_EQ(in_child(exit_into_handler), EXIT_CODE);
}

static pthread_key_t key;
static atomic_int runs;

/* Asks to be called again, so that it also runs after the library's own destructor. */
static void post_from_destructor(void *calls_left) {
    post(pool, count_task, &runs);
    CHECK_OK(run_on(pool, count_task, &runs));
    CHECK_OK(pthread_setspecific(key, AS_ARG((intptr_t)calls_left - 1)));
}

static void *post_now_and_at_exit(void *unused) {
    post_from_destructor(AS_ARG(3));
    return unused;
}

TEST(thread_destructors_may_use_pools) {
    pool = POOL(0);
    CHECK_OK(pthread_key_create(&key, post_from_destructor));
    on_threads(8, post_now_and_at_exit, NULL);
    bobbin_pool_destroy(pool);
    CHECK_EQ(runs, 8 * 3 * 2);
}
