#include "scenario.h"

#include "inject.h"
#include "pool_support.h"

/* Under AddressSanitizer each task is an allocation of its own, and so costs a run. */
enum { MANY = ADDRESSES_CHECKED ? 10 : 3000 };

static bobbin_pool *pool;
static atomic_int accepted, ended;

/* A call gives what it would have anyway or, once a request has been refused, a code that says so. */
static bool gave(int code, int expected) {
    if (code == expected) return true;
    if (!fault_has_struck() || (code != BOBBIN_NO_MEMORY && code != BOBBIN_NO_THREAD)) CHECK_EQ(code, expected);
    return false;
}

static bool ok(int code) {
    return gave(code, 0);
}

/* ---- Tasks that are counted in and out ---- */

static void count_end(void *arg, int code) {
    (void)arg;
    /* Only a lasting want of threads may cost an accepted task its run. */
    CHECK(code != BOBBIN_NO_THREAD || fault_is_lasting());
    ended++;
}

static int posted_task(void *arg) {
    count_end(arg, 0);
    return 0;
}

static void count_unrun_post(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    (void)user, (void)name;
    if (fn == posted_task) count_end(arg, code);
}

static void try_posts(int count) {
    for (int i = 0; i < count; i++) accepted += ok(bobbin_post(pool, posted_task, NULL));
}

static bobbin_task *try_submit(bobbin_fn *fn, void *arg, bobbin_task_options options) {
    bobbin_task *task;
    options.cleanup = count_end;
    bool taken = ok(bobbin_submit(pool, fn, arg, &options, &task));
    CHECK_EQ(task != NULL, taken);
    accepted += taken;
    return task;
}
#define TRY(fn, arg, ...) try_submit(fn, arg, (bobbin_task_options){__VA_ARGS__})

static void expect(bobbin_task *task, int code) {
    if (task) gave(wait_and_release(task), code);
}

/* ---- Joins, loops and algorithms ---- */

enum { ITEMS = 20000, PIPELINE_ITEMS = 50 };

static int count_slowly(void *total, size_t begin, size_t end, unsigned slot) {
    (void)slot;
    atomic_fetch_add((atomic_int *)total, (int)(end - begin));
    return burn_task(AS_ARG(20));
}

static int fold_indices(void *arg, size_t begin, size_t end, void *sum) {
    (void)arg;
    for (size_t i = begin; i < end; i++) *(size_t *)sum += i;
    return 0;
}

static int scan_indices(void *arg, size_t begin, size_t end, void *sum, bool final) {
    (void) final;
    return fold_indices(arg, begin, end, sum);
}

static void add_sums(void *arg, void *left, const void *right) {
    (void)arg;
    *(size_t *)left += *(const size_t *)right;
}

static int compare_ints(const void *left, const void *right, void *arg) {
    (void)arg;
    return *(const int *)left - *(const int *)right;
}

static int produce(void *count, void **item) {
    *item = *(int *)count < PIPELINE_ITEMS ? AS_ARG(++*(int *)count) : NULL;
    return 0;
}

static int pass_on(void *arg, void **item) {
    (void)item;
    return idle_task(arg);
}

static int consume(void *count, void **item) {
    (void)item;
    return count_task(count);
}

static void discard(void *count, void *item) {
    consume(count, &item);
}

static void use_loops(void) {
    int numbers[2] = {12, 13};
    CHECK_OK(bobbin_join(pool, fib_by_join, &numbers[0], fib_by_join, &numbers[1]));
    CHECK_EQ(numbers[0] + numbers[1], 377);

    atomic_int covered = 0;
    if (ok(bobbin_for(pool, 64, count_slowly, &covered, &(bobbin_loop_options){.grain = 1}))) CHECK_EQ(covered, 64);
    size_t sums[2] = {0};
    size_t total = (size_t)ITEMS * (ITEMS - 1) / 2;
    bool reduced = ok(bobbin_reduce(pool, ITEMS, &sums[0], sizeof *sums, fold_indices, add_sums, NULL, NULL));
    bool scanned = ok(bobbin_scan(pool, ITEMS, &sums[1], sizeof *sums, scan_indices, add_sums, NULL, NULL));
    CHECK_EQ(sums[0], reduced ? total : 0);
    CHECK_EQ(sums[1], scanned ? total : 0);
}

static void use_algorithms(void) {
    int keys[ITEMS];
    bool seen[ITEMS] = {0};
    for (int i = 0; i < ITEMS; i++) keys[i] = i * 7919 % ITEMS;
    bool sorted = ok(bobbin_sort(pool, keys, ITEMS, sizeof *keys, compare_ints, NULL));
    for (int i = 0; i < ITEMS; i++) {
        CHECK(!seen[keys[i]] && (!sorted || keys[i] == i));
        seen[keys[i]] = true;
    }

    int produced = 0;
    atomic_int consumed = 0;
    bobbin_stage stages[] = {
        {.fn = produce, .arg = &produced}, {.fn = pass_on, .parallel = true}, {.fn = consume, .arg = &consumed}};
    bobbin_pipeline_options options = {.discard = discard, .arg = &consumed};
    if (ok(bobbin_pipeline(pool, stages, LENGTH(stages), &options))) CHECK_EQ(produced, PIPELINE_ITEMS);
    CHECK_EQ(consumed, produced);
}

/* ---- Tasks ---- */

static int parent_task(void *unused) {
    try_posts(MANY); /* enough to make the worker's deque grow */
    bobbin_release(TRY(idle_task, unused, .child = true));
    expect(TRY(return_task, AS_ARG(5), 0), 5);
    bobbin_group *group;
    if (ok(bobbin_group_create(NULL, BOBBIN_FAIL_FAST, &group))) {
        for (int i = 0; i < MANY / 10; i++) accepted += ok(bobbin_group_post(group, posted_task, NULL));
        CHECK_OK(bobbin_group_wait(group));
        bobbin_group_destroy(group);
    }
    use_loops();
    return 0;
}

static int stop_on_third_run(void *runs) {
    return ++*(int *)runs == 3;
}

/* Everything is submitted before anything is waited for, since a pool with no worker takes seconds to give up. */
static void use_tasks(bobbin_group *group, bobbin_queue *queue, bobbin_task *promise) {
    bobbin_task *tasks[24];
    int count = 0;
    try_posts(MANY);
    tasks[count++] = TRY(parent_task, NULL, .name = "parent");
    tasks[count++] = TRY(idle_task, NULL, .copy = 16, .lane = BOBBIN_LANE_BATCH);
    tasks[count++] = TRY(idle_task, NULL, .copy = 100000, .priority = 3);
    tasks[count++] = TRY(idle_task, NULL, .delay_ns = BOBBIN_MS(1), .timeout_ns = HOUR_NS);
    tasks[count++] = TRY(sleep_task, AS_ARG(3000), 0);
    for (int i = 0; i < 4; i++) tasks[count++] = TRY(sleep_task, AS_ARG(1000), .lane = BOBBIN_LANE_IO, .group = group);
    for (int i = 0; i < 3; i++) tasks[count++] = TRY(idle_task, NULL, .queue = queue);
    if (promise) {
        bobbin_task *many[40];
        for (int i = 0; i < LENGTH(many); i++) many[i] = promise;
        tasks[count++] = TRY(await_handle_task, promise, 0);
        tasks[count++] = TRY(idle_task, NULL, .after = many, .after_count = 1);
        tasks[count++] = TRY(NULL, NULL, .after = many, .after_count = LENGTH(many));
        gave(bobbin_wait_any(many, LENGTH(many), BOBBIN_MS(1), NULL), BOBBIN_TIMEOUT);
        CHECK_OK(bobbin_resolve(promise, 0));
    }
    int runs = 0;
    bobbin_task *periodic = TRY(stop_on_third_run, &runs, .period_ns = BOBBIN_MS(0.5));
    bobbin_task *timed_out = TRY(idle_task, NULL, .delay_ns = HOUR_NS, .timeout_ns = BOBBIN_MS(1));
    bobbin_task *cancelled = TRY(idle_task, NULL, .delay_ns = HOUR_NS);
    CHECK_EQ(bobbin_cancel(cancelled), cancelled != NULL);
    for (int i = 0; i < MANY / 10; i++) bobbin_release(TRY(idle_task, NULL, .delay_ns = HOUR_NS));

    use_loops();
    use_algorithms();
    for (int i = 0; i < count; i++) expect(tasks[i], 0);
    expect(periodic, 1);
    expect(timed_out, BOBBIN_TIMEOUT);
    expect(cancelled, BOBBIN_CANCELLED);
    if (group) ok(bobbin_group_wait(group));
}

static void use_manual_queue(void) {
    bobbin_queue *manual;
    if (!ok(bobbin_queue_create(pool, &(bobbin_queue_options){.name = "manual", .manual = true}, &manual))) return;
    CHECK_THAT(bobbin_queue_fd(manual), >=, 0);
    bobbin_task *task = TRY(idle_task, NULL, .queue = manual);
    CHECK_EQ(bobbin_queue_run(manual, SIZE_MAX), task != NULL);
    expect(task, 0);
    bobbin_queue_destroy(manual);
}

static void use_pool(void) {
    if (ok(bobbin_pool_create(&(bobbin_pool_options){.min_threads = 2}, &pool))) bobbin_pool_destroy(pool);
    bobbin_pool_options options = {.name = "faults", .cpus = 2, .on_error = count_unrun_post};
    if (!ok(bobbin_pool_create(&options, &pool))) return;
    bobbin_group *group;
    bobbin_queue *queue;
    bobbin_task *promise;
    ok(bobbin_group_create(pool, 0, &group));
    ok(bobbin_queue_create(pool, &(bobbin_queue_options){.name = "pair", .concurrency = 2}, &queue));
    ok(bobbin_promise(pool, NULL, &promise));
    use_tasks(group, queue, promise);
    CHECK_OK(bobbin_pool_resize(pool, 3, 1, 0));

    bool tracing = ok(bobbin_trace_start(pool));
    use_manual_queue();
    try_posts(MANY / 10);
    FILE *sink = fopen("/dev/null", "w");
    CHECK(sink);
    ok(bobbin_pool_dump(pool, sink));
    ok(bobbin_pool_write_metrics(pool, sink));
    if (tracing) ok(bobbin_trace_stop(pool, sink));
    CHECK_OK(fclose(sink));

    try_posts(MANY / 10);
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DISCARD, BOBBIN_FOREVER));
    CHECK_EQ(ended, accepted);
    CHECK_EQ(balanced_stats(pool).submitted, accepted);
    bobbin_pool_destroy(pool);
    bobbin_release(promise);
    bobbin_queue_destroy(queue);
    bobbin_group_destroy(group);
}

void use_everything(void) {
    run_on_own_thread(use_pool);
    check_nothing_is_held();
}

void post_and_leave_alone(void) {
    latch barrier = LATCH(4);
    if (!ok(bobbin_pool_create(&(bobbin_pool_options){.cpus = 2, .on_error = ignore_error}, &pool))) return;
    for (int i = 0; i < 3; i++)
        if (!ok(bobbin_post(pool, meet_task, &barrier))) latch_count_down(&barrier);
    EVENTUALLY(fault_has_struck() || stats_of(pool).queued == 0);
    linger();
    end_fault();
    meet_task(&barrier);
    bobbin_pool_destroy(pool);
}

void use_shared_pool_twice(void) {
    static atomic_int runs;
    int first = ok(bobbin_post(NULL, count_task, &runs));
    end_fault();
    post(NULL, count_task, &runs);
    EVENTUALLY(runs == first + 1);
}

static int adopt_task(void *unused) {
    bobbin_release(TRY(idle_task, unused, .child = true, .copy = 1000));
    return 0;
}

static void post_parents(void) {
    if (!ok(bobbin_pool_create(&(bobbin_pool_options){.min_threads = 1, .max_threads = 1}, &pool))) return;
    for (int i = 0; i < MANY / 10; i++) ok(bobbin_post(pool, adopt_task, NULL));
    bobbin_pool_destroy(pool);
    CHECK_EQ(ended, accepted);
}

void give_posts_children(void) {
    run_on_own_thread(post_parents);
    check_nothing_is_held();
}

static void relent_once_stalled(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    (void)user, (void)name, (void)fn, (void)arg;
    CHECK_EQ(code, BOBBIN_STALLED);
    end_fault();
}

static int bury_and_wait_task(void *group) {
    accepted += ok(bobbin_group_post(group, posted_task, NULL));
    try_posts(MANY);
    return bobbin_group_wait(group);
}

static void wait_on_the_only_worker(void) {
    bobbin_pool_options options = {.min_threads = 1, .max_threads = 1, .on_error = relent_once_stalled};
    if (!ok(bobbin_pool_create(&options, &pool))) return;
    bobbin_group *group;
    if (ok(bobbin_group_create(pool, 0, &group))) expect(TRY(bury_and_wait_task, group, 0), 0);
    bobbin_group_destroy(group);
    bobbin_pool_destroy(pool);
    CHECK_EQ(ended, accepted);
}

void dig_under_posts(void) {
    run_on_own_thread(wait_on_the_only_worker);
    check_nothing_is_held();
}

void trace_by_variable(void) {
    CHECK_OK(setenv("BOBBIN_TRACE", "/dev/null", 1));
    give_posts_children();
}
