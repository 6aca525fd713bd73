/* libdispatch, through its function-pointer calls, which copy no block. It chooses its own number of threads. */
#include "peers/even_split.h"

#ifndef __has_feature
#define __has_feature(x) 0
#endif
#ifndef __has_extension
#define __has_extension(x) 0
#endif
#include <dispatch/dispatch.h>

#define PEER_VERSION "API " TEXT(DISPATCH_API_VERSION)

static dispatch_queue_t ranked[3], global;
static dispatch_group_t shared_group;

static void peer_start(void) {
    ranked[0] = dispatch_get_global_queue(DISPATCH_QUEUE_PRIORITY_LOW, 0);
    ranked[1] = global = dispatch_get_global_queue(DISPATCH_QUEUE_PRIORITY_DEFAULT, 0);
    ranked[2] = dispatch_get_global_queue(DISPATCH_QUEUE_PRIORITY_HIGH, 0);
    shared_group = dispatch_group_create();
}

/* Every supported ABI lets a caller ignore a returned int; a wrapper would cost this peer an allocation a task. */
static inline dispatch_function_t as_function(task_fn *fn) {
    return (dispatch_function_t)(void (*)(void))fn;
}

#define HAS_QUEUES
#define peer_queue_destroy dispatch_release
typedef dispatch_queue_t peer_queue;

/* With a target, queues share the global queue's threads and do not each get their own. */
static inline peer_queue peer_queue_create(void) {
    return dispatch_queue_create_with_target(NULL, DISPATCH_QUEUE_SERIAL, global);
}

static inline void peer_queue_post(peer_queue queue, task_fn *fn, void *arg) {
    dispatch_async_f(queue, arg, as_function(fn));
}

#define POSTS_ANYWHERE
static inline void peer_post(task_fn *fn, void *arg) {
    peer_queue_post(global, fn, arg);
}

#define HAS_PRIORITIES
static inline void peer_post_ranked(int rank, task_fn *fn, void *arg) {
    peer_queue_post(ranked[rank + 1], fn, arg);
}

#define HAS_URGENT
static void peer_post_urgent(task_fn *fn, void *arg) {
    peer_post_ranked(1, fn, arg);
}

#define HAS_GROUPS
typedef dispatch_group_t peer_group;

static inline void peer_group_open(peer_group *group) {
    *group = dispatch_group_create();
}

static inline void peer_group_post(peer_group *group, task_fn *fn, void *arg) {
    dispatch_group_async_f(*group, global, arg, as_function(fn));
}

static inline void peer_group_close(peer_group *group) {
    dispatch_group_wait(*group, DISPATCH_TIME_FOREVER);
    dispatch_release(*group);
}

/* One group stands for all the handles, which is cheaper than a group for each. */
#define HAS_FUTURES
typedef dispatch_group_t peer_future;

static inline void peer_submit(peer_future *future, task_fn *fn, void *arg) {
    *future = shared_group;
    peer_group_post(future, fn, arg);
}

static inline void peer_await(peer_future *future) {
    dispatch_group_wait(*future, DISPATCH_TIME_FOREVER);
}

#define HAS_CHILDREN
static inline void peer_child(task_fn *fn, void *arg) {
    peer_group_post(&shared_group, fn, arg);
}

static inline void peer_run_parent(task_fn *fn, void *arg) {
    peer_child(fn, arg);
    peer_await(&shared_group);
}

#define HAS_FOR
static inline void peer_for(size_t count, range_fn *body, void *arg) {
    dispatch_apply_f(settings.workers, DISPATCH_APPLY_AUTO, &(struct even_split){count, body, arg}, run_part);
}

#define HAS_TIMERS
typedef dispatch_source_t peer_timer;

static inline void peer_post_after(uint64_t ns, task_fn *fn, void *arg) {
    dispatch_after_f(dispatch_time(DISPATCH_TIME_NOW, (int64_t)ns), global, arg, as_function(fn));
}

static inline peer_timer peer_timer_start(uint64_t ns, task_fn *fn) {
    peer_timer timer = dispatch_source_create(DISPATCH_SOURCE_TYPE_TIMER, 0, 0, global);
    dispatch_source_set_timer(timer, dispatch_time(DISPATCH_TIME_NOW, (int64_t)ns), DISPATCH_TIME_FOREVER, 0);
    dispatch_source_set_event_handler_f(timer, as_function(fn));
    dispatch_activate(timer);
    return timer;
}

static inline void peer_timer_cancel(peer_timer timer) {
    dispatch_source_cancel(timer);
    dispatch_release(timer);
}

#include "workloads/all.h"
