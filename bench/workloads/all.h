/* Every workload, written once. An adapter in peers/ defines the calls below that its peer has, and then includes
 * this file, so the workloads are compiled with it (as C or as C++) and its calls inline.
 *
 * always           PEER_VERSION; peer_start(), which follows `settings`
 * HAS_SURROUND     peer_surround(run, size): calls each run of a workload
 * HAS_POST         peer_post(fn, arg), from the main thread
 * HAS_PRODUCERS    peer_post() may be called from any outside thread
 * HAS_HELP         peer_help(): this thread has finished posting, and may now do the peer's work
 * HAS_SPAWN        peer_spawn(fn, arg), from a task; without HAS_POST, peer_enter() starts the first
 * POSTS_ANYWHERE   peer_post() serves for HAS_POST, HAS_PRODUCERS and HAS_SPAWN
 * HAS_URGENT       peer_post_urgent(fn, arg)
 * HAS_FUTURES      peer_future; peer_submit(&future, fn, arg); peer_await(&future)
 * HAS_GRAPH        peer_node; peer_node_add(fn, arg, after, count); peer_node_drop(node); peer_graph_run(last);
 *                  peer_graph_clear()
 * HAS_JOIN         peer_join(a, a_arg, b, b_arg)
 * HAS_ENTER        peer_enter(fn, arg): calls the root of a recursion where it may fork
 * HAS_SHOULD_FORK  peer_should_fork()
 * HAS_FOR          peer_for(count, body, arg)
 * HAS_SORT         peer_sort(keys, count, compare)
 * HAS_REDUCE       peer_reduce(count, fold), which returns the uint64_t total
 * HAS_SCAN         peer_scan(count, scan), likewise
 * HAS_PIPELINE     peer_pipeline(source, parallel, ordered_sink)
 * HAS_GROUPS       peer_group; peer_group_open(&group); peer_group_post(&group, fn, arg); peer_group_close(&group)
 * HAS_CANCEL       peer_group_cancel(&group)
 * HAS_CHILDREN     peer_run_parent(fn, arg), which waits for those that `fn` starts by peer_child(fn, arg)
 * HAS_PRIORITIES   peer_post_ranked(rank, fn, arg), for ranks -1, 0 and 1
 * HAS_QUEUES       peer_queue; peer_queue_create(); peer_queue_post(queue, fn, arg); peer_queue_destroy(queue)
 * HAS_MANUAL       peer_manual_post(fn, arg); peer_manual_run()
 * HAS_TIMERS       peer_post_after(ns, fn, arg); peer_timer; peer_timer_start(ns, fn); peer_timer_cancel(timer)
 * HAS_LIFE_CYCLE   peer_run_in_new_pool(workers, fn, arg): creates a pool, posts, drains and destroys
 * HAS_TRACE        peer_trace_start(); peer_trace_stop(stream)
 * HAS_KEEP_ALIVE   peer_start() obeys SHORT_KEEP_ALIVE
 *
 * A peer with HAS_POST and WANTS_FUTURES gets those of condvar_future.h. */
#ifndef BENCH_WORKLOADS_ALL_H
#define BENCH_WORKLOADS_ALL_H

#include "harness.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#ifdef POSTS_ANYWHERE
#define HAS_POST
#define HAS_PRODUCERS
#define HAS_SPAWN
#define peer_spawn peer_post
#endif

#ifndef HAS_SURROUND
static void peer_surround(void (*run)(size_t), size_t size) {
    run(size);
}
#endif

#ifndef HAS_HELP
static inline void peer_help(void) {}
#endif

#ifndef HAS_ENTER
static inline void peer_enter(task_fn *fn, void *arg) {
    fn(arg);
}
#endif

#ifdef WANTS_FUTURES
#include "peers/condvar_future.h"
#define HAS_FUTURES
#endif

static inline int empty_task(void *number) {
    tally(as_number(number));
    return 0;
}

static inline void report_ns_each(uint64_t start, size_t count) {
    report("ns", (double)(now_ns() - start) / (double)count);
}

static inline void report_ns_per_task(void (*once)(size_t), size_t count) {
    report("ns", ns_per_call(once, count) / (double)count);
}

static inline void report_share_of_ideal(double serial_ns, uint64_t start) {
    report("percent_of_ideal", 100 * serial_ns / settings.cores / (double)(now_ns() - start));
}

/* A gated task holds its worker until the gate opens, so that the tasks behind it stay queued. */
static OWN_CACHE_LINE bool gate_is_open;

static inline void set_gate(bool open) {
    __atomic_store_n(&gate_is_open, open, __ATOMIC_RELEASE);
}

static inline int gated_task(void *number) {
    while (!__atomic_load_n(&gate_is_open, __ATOMIC_ACQUIRE)) sched_yield();
    return empty_task(number);
}

#include "workloads/post.h"

#include "workloads/futures.h"

#include "workloads/algorithms.h"
#include "workloads/features.h"
#include "workloads/join.h"
#include "workloads/latency.h"
#include "workloads/memory.h"

static const struct workload workloads[] = {
#ifdef HAS_POST
    {"post_1", post_1, 2000000, 0},
    {"sweep", sweep, 1000, 0},
    {"wake", wake, 300, COLD | LATENCY},
    {"blocking", blocking, 1000, COLD | LATENCY},
    {"convoy", convoy, 10000, COLD | LATENCY},
    {"mixed", mixed, 20, COLD | LATENCY},
    {"scenario_compute", scenario_compute, 200, COLD | LATENCY},
    {"scenario_io", scenario_io, 200, COLD | LATENCY},
    {"scenario_both", scenario_both, 200, COLD | LATENCY},
    {"scenario_burst", scenario_burst, 300, COLD | LATENCY},
#endif
#ifdef HAS_PRODUCERS
    {"post_32", post_32, 2000000, 0},
#endif
#ifdef HAS_SPAWN
    {"post_tasks", post_tasks, 2000000, 0},
#endif
#ifdef HAS_URGENT
    {"urgent", urgent, 20, COLD | LATENCY},
#endif
#ifdef HAS_FUTURES
    {"futures_empty", futures_empty, 100000, 0},
    {"futures_small", futures_small, 100000, 0},
    {"round_trip", round_trip, 100, LATENCY},
#endif
#ifdef HAS_GRAPH
    {"graph", graph, 1024, 0},
#endif
#ifdef HAS_JOIN
    {"join", join, 35, 0},
    {"coarse_balanced", coarse_balanced, 32, 0},
    {"coarse_chain_left", coarse_chain_left, 32, 0},
    {"coarse_chain_right", coarse_chain_right, 32, 0},
    {"tree_search", tree_search, 2000, 0},
#endif
#ifdef HAS_SHOULD_FORK
    {"join_tuned", join_tuned, 35, 0},
#endif
#ifdef HAS_FOR
    {"loop_small", loop, 1024, 0},
    {"loop_large", loop, 65536, 0},
#endif
#ifdef HAS_SORT
    {"sort", sort, 10000000, COLD},
#endif
#ifdef HAS_REDUCE
    {"reduce", reduce, 10000000, 0},
#endif
#ifdef HAS_SCAN
    {"scan", scan, 10000000, 0},
#endif
#ifdef HAS_PIPELINE
    {"pipeline_light", pipeline_light, 50000, 0},
    {"pipeline_heavy", pipeline_heavy, 2000, 0},
#endif
#ifdef HAS_GROUPS
    {"group", group, 100000, 0},
#endif
#ifdef HAS_CANCEL
    {"cancel", cancel, 100000, 0},
#endif
#ifdef HAS_CHILDREN
    {"children", children, 100000, 0},
#endif
#ifdef HAS_PRIORITIES
    {"priorities", priorities, 100000, LATENCY},
#endif
#ifdef HAS_QUEUES
    {"serial_queues", serial_queues, 1, 0},
#endif
#ifdef HAS_MANUAL
    {"manual_queue", manual_queue, 100000, 0},
#endif
#ifdef HAS_TIMERS
    {"timers_fire", timers_fire, 50000, 0},
    {"timers_cancel", timers_cancel, 50000, 0},
#endif
#ifdef HAS_LIFE_CYCLE
    {"life_cycle", life_cycle, 2, 0},
#endif
#ifdef HAS_TRACE
    {"tracing", tracing, 20000, 0},
#endif
#if defined(HAS_POST) && defined(__linux__)
    {"memory_post", memory_post, 1000000, COLD},
    {"steady_post", steady_post, 10000, COLD},
    {"idle", idle, 100000, COLD},
#ifdef HAS_FUTURES
    {"memory_handle", memory_handle, 500000, COLD},
    {"steady_handle", steady_handle, 10000, COLD},
#endif
#ifdef HAS_KEEP_ALIVE
    {"memory_returned", memory_returned, 500000, COLD | SHORT_KEEP_ALIVE},
#endif
#endif
    {NULL, NULL, 0, 0}};

int main(int argc, char **argv) { /* NOLINT(misc-definitions-in-headers): each program includes this file once. */
    const struct peer peer = {PEER_VERSION, workloads, peer_start, peer_surround};
    return bench_main(argc, argv, &peer);
}

#endif
