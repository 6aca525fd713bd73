/* What would stop the pool from scaling, counted on the machine of cores.h. Its threads take turns, so the test's own
 * counters are plain, and are no part of the traffic. */
#include "os/os.h"
#include "support.h"

#include <stdio.h>

enum { DEPTH = 13, TASKS = 1 << DEPTH, TASK_NS = 5000, LONG_LEAF_NS = 100000 };
enum { SETTLE_NS = 2000000, ROUNDS = 2000, SUBMITTERS = 1000 };

static const unsigned sizes[] = {2, 8, 64};
enum { SIZES = sizeof sizes / sizeof *sizes };

static bobbin_pool *pool;
static unsigned workers, ran, arrived;
static uint64_t task_ns;

static void sleep_until(uint64_t deadline_ns) {
    static atomic_u32 unchanging;
    bobbin__os_futex_wait(&unchanging, 0, deadline_ns);
}

static void settle(void) {
    CHECK_OK(bobbin_pool_wait(pool, BOBBIN_FOREVER));
    sleep_until(bobbin__os_now_ns() + SETTLE_NS);
}

static void open_pool(unsigned size) {
    workers = size;
    pool = POOL(.cpus = size, .min_threads = size, .max_threads = size);
    settle();
    ran = arrived = 0;
    task_ns = TASK_NS;
    lines_take_counts();
}

static int tiny(void *unused) {
    (void)unused;
    ran++;
    return 0;
}

static int work(void *unused) {
    core_spend(task_ns);
    return tiny(unused);
}

/* ---- Transfers ---- */

static void post_from_outside(void) {
    for (unsigned i = 0; i < TASKS; i++) CHECK_OK(bobbin_post(pool, work, NULL));
}

/* Node n of a binary tree posts nodes 2n and 2n + 1. */
static int post_children(void *node) {
    uintptr_t first = 2 * (uintptr_t)node;
    for (uintptr_t child = first; child < first + 2 && child <= TASKS; child++)
        CHECK_OK(bobbin_post(pool, post_children, (void *)child));
    return work(NULL);
}

static void post_from_tasks(void) {
    CHECK_OK(bobbin_post(pool, post_children, (void *)1));
}

static void submit_and_wait(void) {
    static bobbin_task *futures[TASKS];
    for (unsigned i = 0; i < TASKS; i++) CHECK_OK(bobbin_submit(pool, work, NULL, NULL, &futures[i]));
    for (unsigned i = 0; i < TASKS; i++) CHECK_OK(wait_and_release(futures[i]));
}

static int join_halves(void *depth) {
    void *below = (void *)((uintptr_t)depth - 1);
    return depth ? bobbin_join(pool, join_halves, below, join_halves, below) : work(NULL);
}

static void join_tree(void) {
    CHECK_OK(bobbin_post(pool, join_halves, (void *)DEPTH));
}

/* Long enough for the monitor to count every worker as running long work. */
static void join_long_tree(void) {
    task_ns = LONG_LEAF_NS;
    join_tree();
}

/* Transfers per 100 tasks, for each size of pool. From 8 workers up, a line that every task wrote would have about 90.
 */
typedef struct {
    unsigned in_all[SIZES], on_one_line[SIZES];
} bounds;

static void check_transfers(const char *name, void (*workload)(void), bounds most) {
    for (unsigned i = 0; i < SIZES; i++) {
        open_pool(sizes[i]);
        workload();
        settle();
        traffic seen = lines_take_counts();
        bobbin_pool_destroy(pool);
        fprintf(stderr, "%-17s %2u workers: %.3f transfers a task; busiest line %.3f, with %u writers\n", name, workers,
                (double)seen.transfers / TASKS, (double)seen.busiest_transfers / TASKS, seen.busiest_writers);
        CHECK_EQ(ran, TASKS);
        CHECK_THAT(seen.busiest_writers, >, 1);
        CHECK_THAT(seen.transfers * 100 / TASKS, <, most.in_all[i]);
        CHECK_THAT(seen.busiest_transfers * 100 / TASKS, <, most.on_one_line[i]);
    }
}

TEST(posts_from_outside_move_few_lines) {
    check_transfers("post from outside", post_from_outside, (bounds){{20, 30, 70}, {15, 20, 25}});
}

TEST(posts_from_tasks_move_few_lines) {
    check_transfers("post from tasks", post_from_tasks, (bounds){{10, 20, 100}, {5, 5, 15}});
}

TEST(futures_move_few_lines) {
    check_transfers("futures", submit_and_wait, (bounds){{150, 150, 200}, {15, 20, 25}});
}

TEST(joins_move_few_lines) {
    check_transfers("join", join_tree, (bounds){{10, 40, 250}, {5, 5, 15}});
}

TEST(long_joins_move_few_lines) {
    check_transfers("long join", join_long_tree, (bounds){{10, 60, 500}, {5, 15, 60}});
}

/* ---- Searching ---- */

/* Each worker queues a task, which makes it worth searching, and all run out of work together. */
static int meet(void *unused) {
    if (++arrived < workers) CHECK_OK(bobbin_post(pool, meet, NULL));
    while (arrived < workers) core_spend(TASK_NS);
    if (!ran) lines_take_counts();
    return tiny(unused);
}

static unsigned long loads_per_worker_to_fall_asleep(void) {
    CHECK_OK(bobbin_post(pool, meet, NULL));
    settle();
    CHECK_EQ(ran, workers);
    return lines_take_counts().loads / workers;
}

static unsigned long loads_per_lone_task(void) {
    for (unsigned i = 0; i < ROUNDS; i++) {
        CHECK_OK(bobbin_post(pool, tiny, NULL));
        sleep_until(bobbin__os_now_ns() + SETTLE_NS);
    }
    CHECK_EQ(ran, workers + ROUNDS);
    return lines_take_counts().loads / ROUNDS;
}

TEST(searching_grows_no_faster_than_the_workers) {
    unsigned long falling[SIZES], lone[SIZES];
    for (unsigned i = 0; i < SIZES; i++) {
        open_pool(sizes[i]);
        falling[i] = loads_per_worker_to_fall_asleep();
        lone[i] = loads_per_lone_task();
        bobbin_pool_destroy(pool);
        fprintf(stderr, "%2u idle workers: %lu loads each to fall asleep, %lu in all for a lone task\n", workers,
                falling[i], lone[i]);
        CHECK_THAT(falling[i], <, 3 * falling[0]);
        CHECK_THAT(lone[i], <, 2 * lone[0]);
    }
}

static void post_once_and_idle(void *unused) {
    CHECK_OK(bobbin_post(pool, tiny, unused));
    arrived++;
    sleep_until(OS_NEVER);
}

static int await_submitters(void *count) {
    while (arrived < (uintptr_t)count) core_spend(TASK_NS);
    return 0;
}

/* Each task follows the last at once, so the worker has no rest in which to tidy up. */
static unsigned long loads_per_round_trip(void) {
    lines_take_counts();
    for (unsigned i = 0; i < ROUNDS; i++) {
        unsigned before = ran;
        CHECK_OK(bobbin_post(pool, tiny, NULL));
        while (ran == before) cpu_relax();
    }
    return lines_take_counts().loads / ROUNDS;
}

static unsigned long loads_beside_submitters(unsigned count) {
    open_pool(1);
    CHECK_OK(bobbin_post(pool, await_submitters, (void *)(uintptr_t)count));
    for (unsigned i = 0; i < count; i++)
        bobbin__os_thread_detach(bobbin__os_thread_start(post_once_and_idle, NULL, 65536));
    while (ran < count) cpu_relax();
    loads_per_round_trip(); /* it may take a while to learn that they are idle */
    unsigned long loads = loads_per_round_trip();
    bobbin_pool_destroy(pool);
    fprintf(stderr, "%4u idle submitters: %lu loads a task\n", count, loads);
    return loads;
}

TEST(idle_submitters_cost_a_worker_nothing) {
    unsigned long alone = loads_beside_submitters(0);
    CHECK_THAT(loads_beside_submitters(SUBMITTERS), <, 2 * alone);
}
