/* Refuses the n-th request for a resource, for every n, once and from then on. Each run is a process of its own. */
#include "host/host.h"
#include "inject.h"
#include "scenario.h"

/* Runs overlap, because one with no worker spends seconds waiting for the system to relent. */
enum { RUNS_AT_ONCE = 48, RUN_LIMIT_S = 40, NEVER_STRUCK = 77 };

static pid_t start_run(void (*scenario)(void), fault plan) {
    pid_t child = fork_child();
    if (child) return child;
    alarm(RUN_LIMIT_S);
    inject(plan);
    scenario();
    end_fault();
    exit_child(fault_has_struck() ? 0 : NEVER_STRUCK);
}

/* The number of requests varies with timing, so the sweep goes on until a whole round of runs has made too few. */
static void sweep(void (*scenario)(void), resource scarce, bool lasting) {
    enum { ROUND = 8 };
    pid_t runs[RUNS_AT_ONCE];
    int at_once = scarce == MEMORY && lasting ? RUNS_AT_ONCE : ROUND;
    int started = 0;
    int last_struck = 0;
    for (int nth = 1; nth <= started || nth <= last_struck + ROUND; nth++) {
        int wanted = nth <= last_struck + ROUND ? nth + at_once - 1 : 0;
        for (; started < wanted; started++)
            runs[started % RUNS_AT_ONCE] = start_run(scenario, (fault){scarce, started + 1, lasting});
        int code = await_child(runs[(nth - 1) % RUNS_AT_ONCE]);
        if (code == NEVER_STRUCK) continue;
        if (code) fprintf(stderr, "request %d was refused %s\n", nth, lasting ? "with all later ones" : "once");
        CHECK_OK(code);
        last_struck = nth;
    }
    printf("refused requests 1 to %d\n", last_struck);
    CHECK_THAT(last_struck, >, 0);
}

TEST(each_allocation_fails_once) {
    sweep(use_everything, MEMORY, false);
}

TEST(allocations_fail_from_each_one_on) {
    sweep(use_everything, MEMORY, true);
}

TEST(each_thread_fails_once) {
    sweep(use_everything, THREADS, false);
}

TEST(threads_fail_from_each_one_on) {
    sweep(use_everything, THREADS, true);
}

TEST(each_descriptor_fails_once) {
    sweep(use_everything, DESCRIPTORS, false);
}

TEST(descriptors_fail_from_each_one_on) {
    sweep(use_everything, DESCRIPTORS, true);
}

TEST(accepted_tasks_run_by_themselves_once_the_system_relents) {
    sweep(post_and_leave_alone, THREADS, true);
    sweep(post_and_leave_alone, MEMORY, true);
}

TEST(the_shared_pool_is_tried_again) {
    sweep(use_shared_pool_twice, THREADS, true);
    sweep(use_shared_pool_twice, MEMORY, true);
}

TEST(a_post_that_gets_no_record_gets_no_child) {
    sweep(give_posts_children, MEMORY, true);
}

TEST(a_lone_waiter_digs_again_once_there_is_memory) {
    sweep(dig_under_posts, MEMORY, true);
}

TEST(a_pool_works_without_the_trace_that_the_variable_asked_for) {
    sweep(trace_by_variable, MEMORY, false);
}

static bobbin_queue *manual;

static void run_manual_queue(void) {
    bobbin_queue_run(manual, 1);
}

static void exit_in_manual_queue(void) {
    bobbin_pool *pool = POOL(0);
    manual = new_queue(pool, true);
    bobbin_task *task = SUBMIT(pool, exit_task, NULL, .queue = manual);
    run_on_own_thread(run_manual_queue);
    CHECK_EQ(wait_and_release(task), BOBBIN_ABORTED);
    bobbin_queue_destroy(manual);
    bobbin_pool_destroy(pool);
}

TEST(a_thread_that_exits_in_a_manual_queues_task_leaks_nothing) {
    run_on_own_thread(exit_in_manual_queue);
    check_nothing_is_held();
}
