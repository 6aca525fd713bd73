/* The executor, with the real Asio. */
#include "bobbin/asio.hpp"
#include "support.hpp"

#include <asio/bind_executor.hpp>
#include <asio/defer.hpp>
#include <asio/dispatch.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>

static_assert(asio::execution::is_executor<bobbin::asio_context::executor_type>::value);

namespace {

struct asio_fixture : fixture {
    using fixture::fixture;
    bobbin::asio_context context{pool};
    bobbin::asio_context::executor_type executor = context.get_executor();

    void check_on_pool() const {
        CHECK(bobbin_current_pool() == pool.native());
        CHECK(executor.running_in_this_thread());
    }
};

} // namespace

TEST(post_and_defer_never_run_in_place) {
    asio_fixture test(1);
    int steps = 0;
    asio::post(test.context, [&, owned = std::make_unique<int>(1)] {
        test.check_on_pool();
        asio::post(test.executor, [&] { CHECK_THAT(steps++, >, 0); });
        asio::defer(test.executor, [&] { CHECK_THAT(steps++, >, 0); });
        steps += *owned;
    });
    test.context.wait();
    CHECK_EQ(steps, 3);
}

TEST(dispatch_runs_in_place_only_inside_a_handler) {
    asio_fixture test(2);
    int steps = 0;
    CHECK(!test.executor.running_in_this_thread());
    asio::dispatch(test.executor, [&] {
        test.check_on_pool();
        asio::dispatch(test.executor, [&] { steps++; });
        CHECK_EQ(steps++, 1);
        CHECK_EQ(failure_of([&] { test.context.wait(); }), BOBBIN_DEADLOCK);
    });
    test.context.wait();
    CHECK_EQ(steps, 2);
}

TEST(a_strand_keeps_order_past_exceptions) {
    asio_fixture test(4);
    auto strand = asio::make_strand(test.executor);
    int next = 0;
    for (int i = 0; i < 5000; i++)
        asio::post(strand, [&, i] {
            CHECK(strand.running_in_this_thread());
            CHECK_EQ(next++, i);
            if (i % 1000 == 0) throw oops{i};
        });
    test.context.wait();
    CHECK_EQ(next, 5000);
    test.pool.shutdown();
    CHECK_EQ(test.errors, 5);
    CHECK_EQ(test.last_error, BOBBIN_EXCEPTION);
}

TEST(timers_complete_on_the_pool) {
    asio_fixture test(2);
    asio::steady_timer soon(test.executor, 5ms), never(test.executor, 1h);
    bool aborted = false;
    never.async_wait([&](asio::error_code code) {
        test.check_on_pool();
        aborted = code == asio::error::operation_aborted;
    });
    soon.async_wait([&](asio::error_code code) {
        test.check_on_pool();
        CHECK(!code);
        never.cancel();
    });
    test.context.wait();
    CHECK(aborted);
}

TEST(an_io_context_completes_on_a_bound_strand) {
    asio_fixture test(2);
    asio::io_context io;
    auto strand = asio::make_strand(test.executor);
    asio::steady_timer timer(io, 1ms);
    bool fired = false;
    timer.async_wait(asio::bind_executor(strand, [&](asio::error_code code) {
        test.check_on_pool();
        fired = !code && strand.running_in_this_thread();
    }));
    std::thread loop([&] { io.run(); });
    test.context.wait();
    CHECK(fired);
    loop.join();
}

TEST(a_work_guard_holds_wait) {
    asio_fixture test(1);
    auto guard = asio::make_work_guard(test.executor);
    bool released = false;
    test.pool.post(
        [&] {
            released = true;
            guard.reset();
        },
        bobbin::options().delay(10ms));
    test.context.wait();
    CHECK(released);
    test.pool.wait();
}

TEST(a_full_pool_loses_no_handler) {
    asio_fixture test(1, 2);
    int ran = 0;
    for (int i = 0; i < 2000; i++) asio::post(test.executor, [&] { ran++; });
    test.context.wait();
    CHECK_EQ(ran, 2000);
}

TEST(a_closed_pool_destroys_handlers_unrun) {
    asio_fixture test(1);
    auto owned = std::make_shared<int>();
    test.pool.shutdown();
    asio::post(test.executor, [owned] { CHECK(false); });
    CHECK_EQ(owned.use_count(), 1);
    test.context.wait();
}

static void repost(const bobbin::asio_context::executor_type &executor, const std::shared_ptr<int> &owned) {
    asio::post(executor, [executor, owned] { repost(executor, owned); });
}

TEST(the_destructor_ends_endless_work) {
    bobbin::pool pool(2);
    auto owned = std::make_shared<int>();
    for (int round = 0; round < 50; round++) {
        {
            bobbin::asio_context context(pool);
            auto timer = std::make_shared<asio::steady_timer>(context.get_executor(), 1h);
            timer->async_wait([timer, owned](asio::error_code) { CHECK(false); });
            repost(context.get_executor(), owned);
        }
        CHECK_EQ(owned.use_count(), 1);
    }
}
