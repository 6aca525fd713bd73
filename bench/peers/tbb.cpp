// oneTBB. It counts the calling thread as a worker, which runs tasks while it waits. Where the caller only submits,
// tasks are enqueued in arenas that have a full set of workers.
#include "harness.h"

#include <array>
#include <deque>
#include <functional>
#include <oneapi/tbb.h>
#include <optional>

#define PEER_VERSION TBB_runtime_version()

static std::array<tbb::task_arena *, 3> ranked;
static tbb::task_group *shared_group;
static thread_local tbb::task_group *own_group;

static void peer_start() {
    const int workers = static_cast<int>(settings.workers);
    const bool caller_works = !(settings.flags & LATENCY);
    static const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, workers + !caller_works);
    using priority = tbb::task_arena::priority;
    ranked = {new tbb::task_arena(workers, 0, priority::low), new tbb::task_arena(workers, 0, priority::normal),
              new tbb::task_arena(workers, 0, priority::high)};
    own_group = shared_group = new tbb::task_group;
}

// The implicit arena never has more slots than there are cores.
#define HAS_SURROUND
static void peer_surround(void (*run)(size_t), size_t size) {
    if (settings.workers == settings.cores || settings.flags & LATENCY) return run(size);
    static tbb::task_arena arena(static_cast<int>(settings.workers));
    arena.execute([=] { run(size); });
}

#define HAS_PRIORITIES
static inline void peer_post_ranked(int rank, task_fn *fn, void *arg) {
    ranked[rank + 1]->enqueue([=] { fn(arg); });
}

#define HAS_URGENT
static void peer_post_urgent(task_fn *fn, void *arg) {
    peer_post_ranked(1, fn, arg);
}

#define HAS_POST
#define HAS_PRODUCERS
static inline void peer_post(task_fn *fn, void *arg) {
    if (settings.flags & LATENCY) return peer_post_ranked(0, fn, arg);
    if (!own_group) own_group = new tbb::task_group;
    own_group->run([=] { fn(arg); });
}

#define HAS_HELP
static void peer_help() {
    if (own_group) own_group->wait();
}

#define HAS_SPAWN
static inline void peer_spawn(task_fn *fn, void *arg) {
    shared_group->run([=] { fn(arg); });
}

#define HAS_CHILDREN
#define peer_child peer_spawn
static inline void peer_run_parent(task_fn *fn, void *arg) {
    shared_group->run_and_wait([=] { fn(arg); });
}

// oneTBB has no handles, so one wait for the group stands for them all. That wait would run a lone task on the caller,
// so a round trip sleeps on a condition variable.
namespace sleeping {
#include "peers/condvar_future.h"
}

#define HAS_FUTURES
struct peer_future {
    sleeping::peer_future lone;
};
static bool group_has_work;

static inline void peer_submit(peer_future *future, task_fn *fn, void *arg) {
    if (settings.flags & LATENCY) return sleeping::peer_submit(&future->lone, fn, arg);
    peer_spawn(fn, arg);
    if (!group_has_work) group_has_work = true;
}

static inline void peer_await(peer_future *future) {
    if (settings.flags & LATENCY) return sleeping::peer_await(&future->lone);
    if (!group_has_work) return;
    shared_group->wait();
    group_has_work = false;
}

#define HAS_GRAPH
using flow_node = tbb::flow::continue_node<tbb::flow::continue_msg>;
using peer_node = flow_node *;
struct flow {
    tbb::flow::graph graph;
    std::deque<flow_node> nodes;
};
static std::optional<flow> built;

static inline peer_node peer_node_add(task_fn *fn, void *arg, const peer_node *after, size_t count) {
    if (!built) built.emplace();
    flow_node &node = built->nodes.emplace_back(built->graph, [=](tbb::flow::continue_msg) { fn(arg); });
    for (size_t i = 0; i < count; i++) tbb::flow::make_edge(*after[i], node);
    return &node;
}

static inline void peer_node_drop(peer_node) {}

static void peer_graph_run(peer_node) {
    built->nodes.front().try_put({});
    built->graph.wait_for_all();
}

static void peer_graph_clear() {
    built.reset();
}

#define HAS_JOIN
static inline void peer_join(task_fn *a, void *a_arg, task_fn *b, void *b_arg) {
    tbb::parallel_invoke([=] { a(a_arg); }, [=] { b(b_arg); });
}

using range = tbb::blocked_range<size_t>;

#define HAS_FOR
static inline void peer_for(size_t count, range_fn *body, void *arg) {
    tbb::parallel_for(
        range(0, count), [=](const range &r) { body(arg, r.begin(), r.end(), 0); }, tbb::static_partitioner());
}

#define HAS_SORT
static void peer_sort(uint64_t *keys, size_t count, compare_fn *compare) {
    tbb::parallel_sort(keys, keys + count,
                       [=](const uint64_t &a, const uint64_t &b) { return compare(&a, &b, nullptr) < 0; });
}

#define HAS_REDUCE
static inline uint64_t peer_reduce(size_t count, fold_fn *fold) {
    const auto add = [=](const range &r, uint64_t total) {
        fold(nullptr, r.begin(), r.end(), &total);
        return total;
    };
    return tbb::parallel_reduce(range(0, count), uint64_t{0}, add, std::plus<>(), tbb::static_partitioner());
}

#define HAS_SCAN
static inline uint64_t peer_scan(size_t count, scan_fn *scan) {
    const auto add = [=](const range &r, uint64_t total, bool final) {
        scan(nullptr, r.begin(), r.end(), &total, final);
        return total;
    };
    return tbb::parallel_scan(range(0, count, 1024), uint64_t{0}, add, std::plus<>());
}

#define HAS_PIPELINE
static inline void peer_pipeline(stage_fn *source, stage_fn *parallel, stage_fn *sink) {
    const auto first = [=](tbb::flow_control &control) {
        void *item = nullptr;
        source(nullptr, &item);
        if (!item) control.stop();
        return item;
    };
    const auto middle = [=](void *item) {
        parallel(nullptr, &item);
        return item;
    };
    const auto last = [=](void *item) { sink(nullptr, &item); };
    tbb::parallel_pipeline(size_t{4} * settings.workers,
                           tbb::make_filter<void, void *>(tbb::filter_mode::serial_in_order, first) &
                               tbb::make_filter<void *, void *>(tbb::filter_mode::parallel, middle) &
                               tbb::make_filter<void *, void>(tbb::filter_mode::serial_in_order, last));
}

#define HAS_GROUPS
#define HAS_CANCEL
using peer_group = tbb::task_group;

static inline void peer_group_open(peer_group *) {}

static inline void peer_group_post(peer_group *group, task_fn *fn, void *arg) {
    group->run([=] { fn(arg); });
}

static inline void peer_group_cancel(peer_group *group) {
    group->cancel();
}

static inline void peer_group_close(peer_group *group) {
    group->wait();
}

#include "workloads/all.h"
