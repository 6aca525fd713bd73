// Asio's thread_pool, strands, timers and io_context.
#include "harness.h"

#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#include <asio/thread_pool.hpp>
#include <asio/version.hpp>
#include <memory>

#define PEER_VERSION TEXT(ASIO_VERSION)

using pool_executor = asio::thread_pool::executor_type;
static asio::thread_pool *pool;
static asio::io_context *manual;

static void peer_start() {
    pool = new asio::thread_pool(settings.workers);
    manual = new asio::io_context(1);
}

#define HAS_POST
#define HAS_PRODUCERS
static inline void peer_post(task_fn *fn, void *arg) {
    asio::post(*pool, [=] { fn(arg); });
}

#define HAS_QUEUES
using peer_queue = asio::strand<pool_executor> *;

static inline peer_queue peer_queue_create() {
    return new asio::strand<pool_executor>(pool->get_executor());
}

static inline void peer_queue_post(peer_queue queue, task_fn *fn, void *arg) {
    asio::post(*queue, [=] { fn(arg); });
}

static inline void peer_queue_destroy(peer_queue queue) {
    delete queue;
}

#define HAS_MANUAL
static inline void peer_manual_post(task_fn *fn, void *arg) {
    asio::post(*manual, [=] { fn(arg); });
}

static inline void peer_manual_run() {
    manual->poll();
    manual->restart();
}

#define HAS_TIMERS
// Naming the executor's type spares each timer a polymorphic one.
using clock_type = std::chrono::steady_clock;
using pool_timer = asio::basic_waitable_timer<clock_type, asio::wait_traits<clock_type>, pool_executor>;
using peer_timer = pool_timer *;

static inline peer_timer new_timer(uint64_t ns) {
    return new pool_timer(pool->get_executor(), std::chrono::nanoseconds(ns));
}

static inline void peer_post_after(uint64_t ns, task_fn *fn, void *arg) {
    peer_timer timer = new_timer(ns);
    timer->async_wait([=](asio::error_code) {
        fn(arg);
        delete timer;
    });
}

static inline peer_timer peer_timer_start(uint64_t ns, task_fn *fn) {
    peer_timer timer = new_timer(ns);
    timer->async_wait([=](asio::error_code cancelled) {
        if (!cancelled) fn(nullptr);
    });
    return timer;
}

static inline void peer_timer_cancel(peer_timer timer) {
    REQUIRE(timer->cancel() == 1);
    delete timer;
}

#define HAS_LIFE_CYCLE
static void peer_run_in_new_pool(unsigned workers, task_fn *fn, void *arg) {
    asio::thread_pool fresh(workers);
    asio::post(fresh, [=] { fn(arg); });
    fresh.join();
}

#include "workloads/all.h"
