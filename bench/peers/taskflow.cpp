// Taskflow.
#include "harness.h"

#include <future>
#include <taskflow/taskflow.hpp>

#define PEER_VERSION tf::version()

static tf::Executor *executor;
static tf::Taskflow *flow;

static void peer_start() {
    executor = new tf::Executor(settings.workers);
    flow = new tf::Taskflow;
}

#define POSTS_ANYWHERE
static inline void peer_post(task_fn *fn, void *arg) {
    executor->silent_async([=] { fn(arg); });
}

#define HAS_FUTURES
struct peer_future {
    alignas(std::future<void>) unsigned char storage[sizeof(std::future<void>)];
};

static inline void peer_submit(peer_future *future, task_fn *fn, void *arg) {
    new (future->storage) std::future<void>(executor->async([=] { fn(arg); }));
}

static inline void peer_await(peer_future *future) {
    auto *result = std::launder(reinterpret_cast<std::future<void> *>(future->storage));
    result->get();
    std::destroy_at(result);
}

#define HAS_GRAPH
using peer_node = tf::Task;

static inline peer_node peer_node_add(task_fn *fn, void *arg, peer_node *after, size_t count) {
    peer_node node = flow->emplace([=] { fn(arg); });
    for (size_t i = 0; i < count; i++) after[i].precede(node);
    return node;
}

static inline void peer_node_drop(const peer_node &) {}

static void peer_graph_run(const peer_node &) {
    executor->run(*flow).wait();
}

static void peer_graph_clear() {
    flow->clear();
}

#define HAS_ENTER
static void peer_enter(task_fn *fn, void *arg) {
    executor->async([=] { fn(arg); }).get();
}

#define HAS_JOIN
static inline void peer_join(task_fn *a, void *a_arg, task_fn *b, void *b_arg) {
    tf::TaskGroup group = executor->task_group();
    group.silent_async([=] { b(b_arg); });
    a(a_arg);
    group.corun();
}

#define HAS_LIFE_CYCLE
static void peer_run_in_new_pool(unsigned workers, task_fn *fn, void *arg) {
    tf::Executor fresh(workers);
    fresh.silent_async([=] { fn(arg); });
}

#include "workloads/all.h"
