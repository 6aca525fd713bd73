/* At ten times the usual size, memory grows in proportion. Times are printed, and not judged. */
#include "footprint.h"
#include "task_support.h"

#include <sys/wait.h>
#include <unistd.h>

/* For what does not depend on the size: stacks, arenas, and rounding to huge pages. */
enum { FIXED_KIB = 8 * 1024 };

typedef void workload(bobbin_pool *pool, int count);

/* In a process of its own, so that memory kept from one size cannot serve the next. */
static void measure(workload *work, int count, long most_bytes_each) {
    pid_t child = fork();
    if (child == 0) {
        bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2, .capacity = SIZE_MAX);
        long before_kib = resident_kib();
        uint64_t start = now_ns();
        work(pool, count);
        bobbin_pool_destroy(pool);
        long grown_kib = process_status("VmHWM") - before_kib;
        fprintf(stderr, "%8d: %7.1f ns and %5.1f bytes each\n", count, (double)(now_ns() - start) / count,
                (double)grown_kib * 1024 / count);
        CHECK_THAT(grown_kib, <=, FIXED_KIB + (long long)count * most_bytes_each / 1024);
        _exit(0);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_OK(status);
}

static void check_linear(workload *work, int large, long most_bytes_each) {
    measure(work, large / 10, most_bytes_each);
    measure(work, large, most_bytes_each);
}

static void queue_posts(bobbin_pool *pool, int count) {
    plug busy[] = {PLUG, PLUG};
    for (int i = 0; i < 2; i++) plug_in(pool, &busy[i]);
    for (int i = 0; i < count; i++) post(pool, succeed_task, NULL);
    CHECK_EQ(stats_of(pool).queued, count);
    for (int i = 0; i < 2; i++) plug_pull(&busy[i]);
    settle(pool);
    CHECK_EQ(stats_of(pool).completed, count + 2);
}

TEST(ten_million_queued_tasks) {
    check_linear(queue_posts, 10000000, 24);
}

/* A wavefront that is built whole before any of it may run. */
static void run_graph(bobbin_pool *pool, int count) {
    bobbin_task *gate = new_promise(pool), *row[1000];
    for (int i = 0; i < LENGTH(row); i++) row[i] = bobbin_retain(gate);
    for (int i = 0; i < count; i++) {
        int x = i % LENGTH(row);
        bobbin_task *above = row[x];
        row[x] = SUBMIT(pool, succeed_task, NULL, AFTER(above, row[x ? x - 1 : 0]));
        bobbin_release(above);
    }
    resolve_and_release(gate, 0);
    for (int i = 0; i < LENGTH(row); i++) CHECK_OK(wait_and_release(row[i]));
    settle(pool);
    CHECK_EQ(stats_of(pool).completed, count);
}

TEST(a_graph_of_ten_million_nodes) {
    check_linear(run_graph, 10000000, 200);
}

static void fan_out(bobbin_pool *pool, int count) {
    bobbin_task *gate = new_promise(pool);
    POST_MANY(pool, count, succeed_task, NULL, AFTER(gate));
    resolve_and_release(gate, 0);
    settle(pool);
    CHECK_EQ(stats_of(pool).completed, count);
}

TEST(a_million_dependants_of_one_task) {
    check_linear(fan_out, 1000000, 200);
}

static void set_timers(bobbin_pool *pool, int count) {
    bobbin_group *group = new_group(pool, 0);
    uint64_t seed = 1;
    for (int i = 0; i < count; i++)
        POST(pool, forbidden_task, NULL, .group = group, .delay_ns = HOUR_NS + random_next(&seed) % HOUR_NS);
    CHECK_EQ(stats_of(pool).queued, count);
    bobbin_group_cancel(group);
    CHECK_EQ(wait_and_destroy(group), BOBBIN_CANCELLED);
}

TEST(a_million_timers) {
    check_linear(set_timers, 1000000, 300);
}

static void fire_timers(bobbin_pool *pool, int count) {
    bobbin_group *group = new_group(pool, 0);
    uint64_t seed = 1;
    for (int i = 0; i < count; i++)
        POST(pool, succeed_task, NULL, .group = group, .delay_ns = 1 + random_next(&seed) % BOBBIN_MS(20));
    CHECK_OK(wait_and_destroy(group));
}

TEST(a_million_timers_that_fire) {
    check_linear(fire_timers, 1000000, 300);
}

static void set_and_cancel(bobbin_pool *pool, int count, bobbin_task_options options) {
    for (int i = 0; i < count; i++) {
        bobbin_task *task = submit_with(pool, forbidden_task, NULL, options);
        CHECK(bobbin_cancel(task));
        CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
    }
}

static void cancel_timers(bobbin_pool *pool, int count) {
    set_and_cancel(pool, count, (bobbin_task_options){.delay_ns = HOUR_NS});
}

TEST(cancelled_timers_hold_no_memory) {
    check_linear(cancel_timers, 1000000, 0);
}

static void give_up_waits(bobbin_pool *pool, int count) {
    bobbin_task *open = new_promise(pool), *done = SUBMIT(pool, succeed_task, NULL, 0);
    for (int i = 0; i < count; i++) {
        CHECK(!bobbin_ready(open, 1));
        CHECK_OK(bobbin_wait_any(TASKS(open, done), 2, BOBBIN_FOREVER, NULL));
    }
    resolve_and_release(open, 0);
    bobbin_release(done);
}

TEST(abandoned_waits_hold_no_memory) {
    check_linear(give_up_waits, 1000000, 0);
}

static void *submit_a_little(void *pool) {
    post(pool, succeed_task, NULL);
    bobbin_release(SUBMIT(pool, succeed_task, NULL, 0));
    return NULL;
}

static void submit_from_threads(bobbin_pool *pool, int count) {
    for (int i = 0; i < count; i++) on_threads(1, submit_a_little, pool);
    settle(pool);
    CHECK_EQ(stats_of(pool).completed, 2 * count);
}

TEST(ten_thousand_submitting_threads_in_turn) {
    check_linear(submit_from_threads, 10000, 0);
}

static void make_idle_queues(bobbin_pool *pool, int count) {
    static bobbin_queue *queues[1000000];
    for (int i = 0; i < count; i++) queues[i] = QUEUE(pool, 0);
    for (int i = 0; i < count; i++) bobbin_queue_destroy(queues[i]);
}

TEST(a_million_idle_queues) {
    check_linear(make_idle_queues, 1000000, 400);
}
