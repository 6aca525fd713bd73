/* Posts, futures and queues through bobbin.hpp. */
#include "support.hpp"

#include <array>
#include <poll.h>
#include <pthread.h>
#include <string>
#include <unistd.h>

namespace {

/* Notices if it is ever moved as bytes, and counts the living. */
struct anchored {
    static inline std::atomic<int> alive{0};
    const anchored *self = this;
    anchored() { alive++; }
    anchored(anchored &&other) noexcept : anchored() { other.verify(); }
    ~anchored() {
        verify();
        alive--;
    }
    void verify() const { CHECK(self == this); }
};

struct throws_on_copy {
    bool armed;
    explicit throws_on_copy(bool arm) : armed(arm) {}
    throws_on_copy(const throws_on_copy &other) : armed(other.armed) {
        if (armed) throw oops{5};
    }
    int operator()() const { return 6; }
};

int seven() {
    return 7;
}

} // namespace

TEST(bad_settings_throw) {
    CHECK_EQ(failure_of([] { bobbin::pool pool(BOBBIN_THREAD_LIMIT + 1); }), BOBBIN_INVALID);
    bobbin::pool pool(1);
    CHECK_EQ(failure_of([&] { pool.post([] {}, bobbin::options().priority(99)); }), BOBBIN_INVALID);
    CHECK_EQ(failure_of([&] { bobbin::queue(pool).fd(); }), BOBBIN_INVALID);
    CHECK(std::string(bobbin::error(BOBBIN_FULL).what()) == bobbin_strerror(BOBBIN_FULL));
}

TEST(destructor_drains_callables_of_every_size) {
    static std::atomic<int> sum;
    {
        bobbin::pool pool(2);
        std::array<int, 5000> large{};
        large.back() = 1000;
        pool.post([] { sum += 1; });
        pool.post([small = short{10}] { sum += small; });
        pool.post([owned = std::make_unique<int>(100)] { sum += *owned; });
        pool.post([large] { sum += large.back(); });
        pool.post([] { bobbin::current.post([] { sum += 10000; }); });
    }
    CHECK_EQ(sum, 11111);
}

TEST(futures_carry_their_types) {
    bobbin::pool pool(2);
    CHECK_EQ(pool.submit(seven).get(), 7);
    CHECK_EQ(bobbin::current.submit(seven).get(), 7);
    CHECK(pool.submit([text = std::string("short")] { return text + "er"; }).get() == "shorter");
    CHECK_EQ(*pool.submit([owned = std::make_unique<int>(3)]() mutable { return std::move(owned); }).get(), 3);
    int written = 0;
    pool.submit([&] { written = 1; }).get();
    CHECK_EQ(written, 1);
}

TEST(a_used_future_refuses) {
    bobbin::pool pool(1);
    auto result = pool.submit(seven);
    CHECK(result.valid());
    CHECK(result.ready(std::chrono::hours::max()));
    CHECK_EQ(result.get(), 7);
    CHECK(!result.valid());
    CHECK_EQ(failure_of([&] { result.get(); }), BOBBIN_INVALID);
    CHECK_EQ(failure_of([&] { result.then([](int) {}); }), BOBBIN_INVALID);
}

TEST(captures_die_with_the_task_and_values_with_the_future) {
    bobbin::future<anchored> result;
    {
        bobbin::pool pool(2);
        result = pool.submit([capture = anchored()] {
            capture.verify();
            return anchored();
        });
        CHECK(result.ready(1h));
        CHECK_EQ(anchored::alive, 1);
    }
    result.get().verify();
    CHECK_EQ(anchored::alive, 0);
}

TEST(unrun_tasks_destroy_their_captures) {
    fixture test(1);
    test.plug();
    auto cancelled = test.pool.submit([capture = anchored()] { CHECK(false); });
    auto late = test.pool.submit([capture = anchored()] { CHECK(false); }, bobbin::options().delay(1h).timeout(0s));
    test.pool.post([capture = anchored()] { CHECK(false); }, bobbin::options().delay(1h));
    CHECK(!cancelled.ready(-1s));
    CHECK(cancelled.cancel());
    CHECK(!test.pool.wait(1ms));
    test.unplugged.open();
    CHECK_EQ(failure_of([&] { cancelled.get(); }), BOBBIN_CANCELLED);
    CHECK_EQ(failure_of([&] { late.get(); }), BOBBIN_TIMEOUT);
    CHECK(test.pool.shutdown(BOBBIN_DISCARD));
    CHECK_EQ(anchored::alive, 0);
}

TEST(a_refused_callable_is_not_moved_from) {
    fixture test(1, 1);
    test.plug();
    test.pool.post([] {});
    int seen = 0;
    auto task = [&seen, owned = std::make_unique<int>(4)] { seen = *owned; };
    CHECK_EQ(test.pool.try_post(std::move(task)), BOBBIN_FULL);
    task(); // NOLINT(bugprone-use-after-move): that is the promise under test
    CHECK_EQ(seen, 4);
    test.unplugged.open();
    test.pool.shutdown();
    CHECK_EQ(failure_of([&] { test.pool.post([] {}); }), BOBBIN_CLOSED);
}

TEST(a_throwing_copy_fails_the_submit) {
    fixture test(1);
    CHECK_EQ(failure_of([&] { test.pool.submit(throws_on_copy(true)).get(); }), 5);
    bobbin_stats stats;
    CHECK_OK(bobbin_pool_stats(test.pool.native(), &stats));
    CHECK_EQ(stats.submitted, 0);
    CHECK_EQ(test.pool.submit(throws_on_copy(false)).get(), 6);
}

TEST(overaligned_captures_are_aligned) {
    struct alignas(256) wide {
        int value;
    };
    bobbin::pool pool(1);
    auto address = [capture = wide{1}] { return reinterpret_cast<uintptr_t>(&capture); };
    std::array<bobbin::future<uintptr_t>, 16> results;
    for (auto &result : results) result = pool.submit(address);
    for (auto &result : results) CHECK_EQ(result.get() % alignof(wide), 0);
}

TEST(an_exception_reaches_the_waiter_and_spares_the_worker) {
    fixture test(1);
    for (int id = 1; id <= 100; id++)
        CHECK_EQ(failure_of([&] { test.pool.submit([id] { throw oops{id}; }).get(); }), id);
    CHECK_EQ(failure_of([&] { test.pool.submit([] { throw bobbin::error(42); }).get(); }), 42);
    auto zero = test.pool.submit([] { throw bobbin::error(0); });
    CHECK_EQ(bobbin_wait(zero.native()), BOBBIN_EXCEPTION);
    CHECK_EQ(test.threads_started, 1);
    CHECK_EQ(test.errors, 0);
}

TEST(an_exception_without_a_waiter_reaches_on_error) {
    fixture test(1);
    test.pool.post([] { throw oops{1}; });
    test.pool.post([capture = anchored()] { throw oops{2}; });
    static_cast<void>(test.pool.submit([] { throw oops{3}; }));
    test.pool.shutdown();
    CHECK_EQ(test.errors, 3);
    CHECK_EQ(test.last_error, BOBBIN_EXCEPTION);
    CHECK_EQ(test.threads_started, 1);
}

TEST(a_running_task_sees_its_cancellation) {
    fixture test(1);
    auto result = test.pool.submit([&] {
        test.plugged.open();
        bobbin::blocking announced;
        test.unplugged.wait();
        bobbin::throw_if_cancelled();
    });
    test.plugged.wait();
    CHECK(!result.cancel());
    test.unplugged.open();
    CHECK_EQ(bobbin_wait(result.native()), BOBBIN_CANCELLED);
}

TEST(pthread_exit_passes_through) {
    fixture test(1);
    auto result = test.pool.submit([capture = anchored()] {
        anchored local;
        bobbin::current.submit([] { pthread_exit(nullptr); }).get();
    });
    CHECK_EQ(failure_of([&] { result.get(); }), BOBBIN_ABORTED);
    CHECK_EQ(anchored::alive, 0);
    CHECK_EQ(test.pool.submit(seven).get(), 7);
    CHECK_EQ(test.threads_started, 2);
}

TEST(pthread_cancel_passes_through) {
    fixture test(1);
    auto result = test.pool.submit([] {
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
        pthread_cancel(pthread_self());
        pthread_testcancel();
    });
    CHECK_EQ(failure_of([&] { result.get(); }), BOBBIN_ABORTED);
    CHECK_EQ(test.pool.submit(seven).get(), 7);
}

TEST(then_passes_values_on_the_same_pool) {
    bobbin::pool pool(2);
    auto result = pool.submit([] {})
                      .then([] { return std::make_unique<int>(20); })
                      .then([extra = std::make_unique<int>(1)](std::unique_ptr<int> half) { return *half + *extra; })
                      .then([&](int value) {
                          CHECK(bobbin_current_pool() == pool.native());
                          return std::to_string(2 * value);
                      });
    CHECK(result.get() == "42");
}

TEST(a_failure_skips_then_and_reaches_always) {
    fixture test(2);
    auto skipped = test.pool.submit([]() -> int { throw oops{9}; }).then([](int) { CHECK(false); });
    auto recovered = skipped.always([](bobbin::future<void> ended) { return failure_of([&] { ended.get(); }); });
    CHECK_EQ(recovered.get(), 9);

    auto delayed = test.pool.submit([] {}, bobbin::options().delay(1h));
    CHECK(delayed.cancel());
    CHECK_EQ(failure_of([&] { delayed.then([] { CHECK(false); }).get(); }), BOBBIN_CANCELLED);
    test.pool.shutdown();
    CHECK_EQ(test.errors, 0);
}

TEST(a_refused_then_keeps_the_future) {
    bobbin::pool pool(1);
    auto result = pool.submit(seven);
    CHECK_EQ(failure_of([&] { result.then([](int) {}, bobbin::options().period(1s)); }), BOBBIN_INVALID);
    pool.shutdown();
    CHECK_EQ(failure_of([&] { result.then([](int) {}); }), BOBBIN_CLOSED);
    CHECK_EQ(result.get(), 7);
}

TEST(a_long_chain_needs_little_stack) {
    bobbin_pool_options settings{};
    settings.max_threads = 1;
    settings.stack_size = size_t{256} * 1024;
    bobbin::pool pool(settings);
    latch built;
    auto chain = pool.submit([&] { return built.wait(), 0; });
    for (int i = 0; i < 50000; i++) chain = chain.then([](int sum) { return sum + 1; });
    built.open();
    CHECK_EQ(chain.get(), 50000);
}

TEST(a_periodic_task_keeps_its_state_until_it_throws) {
    bobbin::pool pool(1);
    auto tick = [runs = std::make_unique<int>(0)] {
        if (++*runs == 3) throw oops{*runs};
    };
    CHECK_EQ(failure_of([&] { pool.submit(std::move(tick), bobbin::options().period(1ms)).get(); }), 3);
}

TEST(a_queue_keeps_order) {
    bobbin::pool pool(4);
    bobbin::queue line(pool);
    int next = 0;
    for (int i = 0; i < 1000; i++) pool.post([&next, i] { CHECK_EQ(next++, i); }, bobbin::options().in(line));
    CHECK_EQ(pool.submit([&] { return next; }, bobbin::options().in(line)).get(), 1000);
}

TEST(a_continuation_runs_on_the_event_loop) {
    bobbin::pool pool(2);
    bobbin_queue_options settings{};
    settings.manual = true;
    bobbin::queue loop(pool, settings);
    auto where = pool.submit(seven).then([](int) { return std::this_thread::get_id(); }, bobbin::options().in(loop));
    pollfd watched{loop.fd(), POLLIN, 0};
    CHECK_EQ(poll(&watched, 1, -1), 1);
    CHECK_EQ(loop.run(), 1);
    CHECK(where.get() == std::this_thread::get_id());
}
