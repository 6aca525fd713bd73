/* Work that forks, and whose child goes back into the library in place of calling exec or _exit. The child must come to
 * an end, and must run none of the parent's other tasks. */
#include "host.h"

static bobbin_pool *pool;
static atomic_int *runs;
static bobbin_fn *childs_ending;
static bool is_child;

static void do_nothing(void *unused) {
    (void)unused;
}

static int fork_task(void *announces) {
    if (announces) {
        bobbin_on_cancel(do_nothing, NULL);
        bobbin_blocking_begin();
    }
    pid_t child = fork_child();
    if (child) {
        CHECK_OK(await_child(child));
        return 0;
    }
    is_child = true;
    bobbin_blocking_end();
    return childs_ending(AS_ARG(5));
}

/* `work` returns how many times it has the counter raised. */
static void with_each_ending(bobbin_pool_options options, int (*work)(void *announces)) {
    static bobbin_fn *const endings[] = {idle_task, return_task, exit_task};
    runs = counter_shared_with_children();
    for (int i = 0; i < 2 * LENGTH(endings); i++) {
        *runs = 0;
        childs_ending = endings[i / 2];
        pool = make_pool(options);
        int expected = work(AS_ARG(i % 2));
        if (is_child) exit_child(0);
        bobbin_pool_destroy(pool);
        CHECK_EQ(*runs, expected);
    }
}
#define WITH_EACH_ENDING(work, ...) with_each_ending((bobbin_pool_options){__VA_ARGS__}, work)

static int post_both(void *announces) {
    /* Enough first for most posts to go by value. */
    for (int i = 0; i < 100; i++) post(pool, count_task, runs);
    post(pool, fork_task, announces);
    POST(pool, fork_task, announces, .name = "with a record");
    for (int i = 0; i < 100; i++) post(pool, count_task, runs);
    return 200;
}

TEST(on_a_worker) {
    WITH_EACH_ENDING(post_both, .max_threads = 1);
}

static int wait_for_group_task(void *announces) {
    bobbin_group *group = new_group(pool, 0);
    POST(pool, count_task, runs, .group = group);
    POST(pool, fork_task, announces, .group = group);
    POST(pool, count_task, runs, .group = group);
    int code = bobbin_group_wait(group);
    CHECK_EQ(code, is_child ? BOBBIN_CLOSED : 0);
    bobbin_group_destroy(group);
    return 2;
}

static int help_a_waiter(void *announces) {
    return run_on(pool, wait_for_group_task, announces);
}

TEST(inside_a_wait) {
    WITH_EACH_ENDING(help_a_waiter, .max_threads = 1);
}

static int run_manual_queue(void *announces) {
    bobbin_queue *queue = new_queue(pool, true);
    POST(pool, fork_task, announces, .queue = queue);
    POST(pool, count_task, runs, .queue = queue);
    size_t ran = bobbin_queue_run(queue, SIZE_MAX);
    CHECK_EQ(ran, is_child ? 1 : 2);
    bobbin_queue_destroy(queue);
    return 1;
}

TEST(in_a_manual_queue) {
    WITH_EACH_ENDING(run_manual_queue, .cpus = 1);
}

static int overflow_into_caller(void *announces) {
    plug busy = PLUG;
    plug_in(pool, &busy);
    for (int i = 0; i < 100; i++) post(pool, count_task, runs);
    post(pool, fork_task, announces);
    if (!is_child) POST(pool, fork_task, announces, .name = "with a record");
    if (is_child) return 0;
    plug_pull(&busy);
    settle(pool);
    return 100;
}

TEST(in_a_submitter_that_runs_it) {
    WITH_EACH_ENDING(overflow_into_caller, .max_threads = 1, .capacity = 1, .overflow = BOBBIN_CALLER_RUNS);
}

static int fork_in_thief(void *announces) {
    return join_stolen(pool, fork_task, announces);
}

TEST(in_a_stolen_arm) {
    WITH_EACH_ENDING(fork_in_thief, .cpus = 2);
}

typedef struct {
    plug thief;
    void *announces;
} robbery;

static int fork_once_robbed(void *arg) {
    robbery *self = arg;
    latch_wait(&self->thief.started);
    fork_task(self->announces);
    if (!is_child) plug_pull(&self->thief);
    return 0;
}

static int fork_beside_thief(void *announces) {
    robbery self = {PLUG, announces};
    int code = bobbin_join(pool, fork_once_robbed, &self, plug_task, &self.thief);
    CHECK_EQ(code, is_child ? BOBBIN_CLOSED : 0);
    return 0;
}

TEST(in_a_join_whose_other_arm_stays_in_the_parent) {
    WITH_EACH_ENDING(fork_beside_thief, .cpus = 2);
}

/* Does nothing without an argument, which points to the one for fork_task(). */
static int fork_range(void *announces, size_t begin, size_t end, unsigned slot) {
    (void)slot;
    if (!announces) return 0;
    if (is_child) *runs += (int)(end - begin);
    return begin ? 0 : fork_task(*(void **)announces);
}

static int fork_in_loop(void *announces) {
    int code = bobbin_for(pool, 100, fork_range, &announces, NULL);
    CHECK(is_child || code == 0);
    return 0;
}

static int fork_in_tiny_loop(void *announces) {
    for (int i = 0; i < 1000; i++) CHECK_OK(bobbin_for(pool, 100, fork_range, NULL, NULL));
    return fork_in_loop(announces);
}

TEST(in_a_range) {
    WITH_EACH_ENDING(fork_in_loop, .cpus = 2);
}

TEST(in_a_range_of_a_tiny_loop) {
    WITH_EACH_ENDING(fork_in_tiny_loop, .cpus = 4);
}

static int make_two_items(void *made, void **item) {
    if (*(int *)made < 2) *item = AS_ARG(++*(int *)made);
    return 0;
}

static int fork_beside_item(void *arg, void **item) {
    return *item == AS_ARG(1) ? fork_once_robbed(arg) : plug_task(&((robbery *)arg)->thief);
}

static int fork_in_pipeline(void *announces) {
    int made = 0;
    robbery self = {PLUG, announces};
    bobbin_stage stages[] = {{.fn = make_two_items, .arg = &made},
                             {.fn = fork_beside_item, .arg = &self, .parallel = true}};
    int code = bobbin_pipeline(pool, stages, 2, NULL);
    CHECK_EQ(code, is_child ? BOBBIN_CLOSED : 0);
    return 0;
}

TEST(in_a_stage_while_another_item_stays_in_the_parent) {
    WITH_EACH_ENDING(fork_in_pipeline, .cpus = 2);
}
