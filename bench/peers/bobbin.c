/* bobbin, through bobbin.h, with default options. */
#include "harness.h"

#include <bobbin.h>

#define PEER_VERSION VERSION_TEXT(BOBBIN_VERSION_MAJOR, BOBBIN_VERSION_MINOR, BOBBIN_VERSION_PATCH)
#define OK(call) REQUIRE((call) == 0)

static bobbin_pool *pool;

#define HAS_KEEP_ALIVE
static void peer_start(void) {
    uint64_t keep_alive_ns = settings.flags & SHORT_KEEP_ALIVE ? SHORT_KEEP_ALIVE_NS : 0;
    OK(bobbin_pool_create(&(bobbin_pool_options){.cpus = settings.workers, .keep_alive_ns = keep_alive_ns}, &pool));
}

#define POSTS_ANYWHERE
static inline void peer_post(task_fn *fn, void *arg) {
    OK(bobbin_post(pool, fn, arg));
}

#define HAS_URGENT
static void peer_post_urgent(task_fn *fn, void *arg) {
    OK(bobbin_submit(pool, fn, arg, &(bobbin_task_options){.lane = BOBBIN_LANE_IMMEDIATE}, NULL));
}

#define HAS_FUTURES
typedef bobbin_task *peer_future;

static inline void peer_submit(peer_future *future, task_fn *fn, void *arg) {
    OK(bobbin_submit(pool, fn, arg, NULL, future));
}

static inline void peer_await(peer_future *future) {
    OK(bobbin_wait(*future));
    bobbin_release(*future);
}

#define HAS_GRAPH
#define peer_node_drop bobbin_release
typedef bobbin_task *peer_node;

static inline peer_node peer_node_add(task_fn *fn, void *arg, const peer_node *after, size_t count) {
    peer_node node;
    OK(bobbin_submit(pool, fn, arg, &(bobbin_task_options){.after = count ? after : NULL, .after_count = count},
                     &node));
    return node;
}

static void peer_graph_run(peer_node last) {
    OK(bobbin_wait(last));
}

static void peer_graph_clear(void) {}

#define HAS_JOIN
#define HAS_SHOULD_FORK
#define peer_should_fork() bobbin_should_fork()
/* Inside an arm, a NULL pool is the arm's pool. */
static inline void peer_join(task_fn *a, void *a_arg, task_fn *b, void *b_arg) {
    bobbin_join(NULL, a, a_arg, b, b_arg);
}

static int nothing(void *arg) {
    (void)arg;
    return 0;
}

#define HAS_ENTER
static void peer_enter(task_fn *fn, void *arg) {
    OK(bobbin_join(pool, fn, arg, nothing, NULL));
}

#define HAS_FOR
static inline void peer_for(size_t count, range_fn *body, void *arg) {
    OK(bobbin_for(pool, count, body, arg, NULL));
}

#define HAS_SORT
static void peer_sort(uint64_t *keys, size_t count, compare_fn *compare) {
    OK(bobbin_sort(pool, keys, count, sizeof *keys, compare, NULL));
}

static void add_totals(void *arg, void *left, const void *right) {
    (void)arg;
    *(uint64_t *)left += *(const uint64_t *)right;
}

#define HAS_REDUCE
static inline uint64_t peer_reduce(size_t count, fold_fn *fold) {
    uint64_t total = 0;
    OK(bobbin_reduce(pool, count, &total, sizeof total, fold, add_totals, NULL, NULL));
    return total;
}

#define HAS_SCAN
static inline uint64_t peer_scan(size_t count, scan_fn *scan) {
    uint64_t total = 0;
    OK(bobbin_scan(pool, count, &total, sizeof total, scan, add_totals, NULL, NULL));
    return total;
}

#define HAS_PIPELINE
static inline void peer_pipeline(stage_fn *source, stage_fn *parallel, stage_fn *sink) {
    const bobbin_stage stages[] = {{.fn = source}, {.fn = parallel, .parallel = true}, {.fn = sink}};
    OK(bobbin_pipeline(pool, stages, 3, NULL));
}

#define HAS_GROUPS
#define HAS_CANCEL
typedef bobbin_group *peer_group;

static inline void peer_group_open(peer_group *group) {
    OK(bobbin_group_create(pool, 0, group));
}

static inline void peer_group_post(peer_group *group, task_fn *fn, void *arg) {
    OK(bobbin_group_post(*group, fn, arg));
}

static inline void peer_group_cancel(peer_group *group) {
    bobbin_group_cancel(*group);
}

static inline void peer_group_close(peer_group *group) {
    int code = bobbin_group_wait(*group);
    REQUIRE(code == 0 || code == BOBBIN_CANCELLED);
    bobbin_group_destroy(*group);
}

#define HAS_CHILDREN
static inline void peer_run_parent(task_fn *fn, void *arg) {
    peer_future parent;
    peer_submit(&parent, fn, arg);
    peer_await(&parent);
}

static inline void peer_child(task_fn *fn, void *arg) {
    static const bobbin_task_options as_child = {.child = true};
    OK(bobbin_submit(pool, fn, arg, &as_child, NULL));
}

#define HAS_PRIORITIES
static inline void peer_post_ranked(int rank, task_fn *fn, void *arg) {
    OK(bobbin_submit(pool, fn, arg, &(bobbin_task_options){.priority = rank}, NULL));
}

#define HAS_QUEUES
#define peer_queue_destroy bobbin_queue_destroy
typedef bobbin_queue *peer_queue;

static inline peer_queue peer_queue_create(void) {
    peer_queue queue;
    OK(bobbin_queue_create(pool, NULL, &queue));
    return queue;
}

static inline void peer_queue_post(peer_queue queue, task_fn *fn, void *arg) {
    OK(bobbin_submit(pool, fn, arg, &(bobbin_task_options){.queue = queue}, NULL));
}

#define HAS_MANUAL
static bobbin_queue *manual;

static inline void peer_manual_post(task_fn *fn, void *arg) {
    if (!manual) OK(bobbin_queue_create(pool, &(bobbin_queue_options){.manual = true}, &manual));
    peer_queue_post(manual, fn, arg);
}

static inline void peer_manual_run(void) {
    bobbin_queue_run(manual, SIZE_MAX);
}

#define HAS_TIMERS
typedef bobbin_task *peer_timer;

static inline void peer_post_after(uint64_t ns, task_fn *fn, void *arg) {
    OK(bobbin_submit(pool, fn, arg, &(bobbin_task_options){.delay_ns = ns}, NULL));
}

static inline peer_timer peer_timer_start(uint64_t ns, task_fn *fn) {
    peer_timer timer;
    OK(bobbin_submit(pool, fn, NULL, &(bobbin_task_options){.delay_ns = ns}, &timer));
    return timer;
}

static inline void peer_timer_cancel(peer_timer timer) {
    REQUIRE(bobbin_cancel(timer));
    bobbin_release(timer);
}

#define HAS_LIFE_CYCLE
static void peer_run_in_new_pool(unsigned workers, task_fn *fn, void *arg) {
    bobbin_pool *fresh;
    OK(bobbin_pool_create(&(bobbin_pool_options){.cpus = workers}, &fresh));
    OK(bobbin_post(fresh, fn, arg));
    bobbin_pool_destroy(fresh);
}

#define HAS_TRACE
static void peer_trace_start(void) {
    OK(bobbin_trace_start(pool));
}

static void peer_trace_stop(FILE *stream) {
    OK(bobbin_trace_stop(pool, stream));
}

#include "workloads/all.h"
