// bobbin, through bobbin.hpp. Its lambdas capture what the C++ peers' do: a function and its argument.
#include "harness.h"

#include <bobbin.hpp>
#include <functional>
#include <optional>

#define PEER_VERSION VERSION_TEXT(BOBBIN_VERSION_MAJOR, BOBBIN_VERSION_MINOR, BOBBIN_VERSION_PATCH)

static bobbin::pool *pool;

static void peer_start() {
    pool = new bobbin::pool(settings.workers);
}

#define POSTS_ANYWHERE
static inline void peer_post(task_fn *fn, void *arg) {
    pool->post([=] { fn(arg); });
}

#define HAS_FUTURES
using peer_future = bobbin::future<int>;

static inline void peer_submit(peer_future *future, task_fn *fn, void *arg) {
    new (future) peer_future(pool->submit([=] { return fn(arg); }));
}

static inline void peer_await(peer_future *future) {
    REQUIRE(future->get() == 0);
}

#define HAS_ENTER
static void peer_enter(task_fn *fn, void *arg) {
    pool->join([=] { fn(arg); }, [] {});
}

#define HAS_JOIN
static inline void peer_join(task_fn *a, void *a_arg, task_fn *b, void *b_arg) {
    bobbin::join([=] { a(a_arg); }, [=] { b(b_arg); });
}

#define HAS_FOR
static inline void peer_for(size_t count, range_fn *body, void *arg) {
    pool->parallel_for(count, [=](size_t begin, size_t end, unsigned slot) { body(arg, begin, end, slot); });
}

#define HAS_REDUCE
static inline uint64_t peer_reduce(size_t count, fold_fn *fold) {
    const auto add = [=](size_t begin, size_t end, uint64_t total) {
        fold(nullptr, begin, end, &total);
        return total;
    };
    return pool->parallel_reduce(count, uint64_t{0}, add, std::plus<>());
}

#define HAS_GROUPS
using peer_group = std::optional<bobbin::group>;

static inline void peer_group_open(peer_group *group) {
    group->emplace(*pool);
}

static inline void peer_group_post(peer_group *group, task_fn *fn, void *arg) {
    (*group)->post([=] { fn(arg); });
}

static inline void peer_group_close(peer_group *group) {
    (*group)->wait();
}

#include "workloads/all.h"
