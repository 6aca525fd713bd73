/* Groups, joins and loops through bobbin.hpp. */
#include "support.hpp"

#include <functional>
#include <pthread.h>
#include <string>
#include <vector>

namespace {

long fib(int n) {
    if (n < 2) return n;
    auto [a, b] = bobbin::join([n] { return fib(n - 1); }, [n] { return fib(n - 2); });
    return a + b;
}

/* Deep enough that the joins near the root are forks, and those near the leaves plain calls. */
void visit_leaves(int begin, int end, const std::function<void(int)> &leaf) {
    if (end - begin == 1) return leaf(begin);
    int middle = (begin + end) / 2;
    bobbin::join([&] { visit_leaves(begin, middle, leaf); }, [&] { visit_leaves(middle, end, leaf); });
}

bobbin_loop_options grain(size_t size) {
    bobbin_loop_options settings{};
    settings.grain = size;
    return settings;
}

std::string append_digits(size_t begin, size_t end, std::string text) {
    for (size_t i = begin; i < end; i++) text += std::to_string(i);
    return text;
}

} // namespace

TEST(a_group_waits_for_members_and_their_captures) {
    bobbin::pool pool(4);
    auto sum = std::make_shared<std::atomic<int>>(0);
    bobbin::group members(pool);
    for (int i = 0; i < 500; i++) members.post([&members, sum] { members.post([sum] { ++*sum; }); });
    members.wait();
    CHECK_EQ(*sum, 500);
    CHECK_EQ(sum.use_count(), 1);
}

TEST(a_group_rethrows_once_and_can_be_used_again) {
    fixture test(4);
    bobbin::group members(test.pool);
    for (int id = 1; id <= 20; id++) {
        members.post([] { throw bobbin::error(BOBBIN_CANCELLED); });
        for (int i = 0; i < 10; i++) members.post([id] { throw oops{id}; });
        CHECK_EQ(failure_of([&] { members.wait(); }), id);
        members.wait();
    }
    CHECK_EQ(test.errors, 0);
}

TEST(a_group_fails_fast_or_is_cancelled) {
    fixture test(1);
    bobbin::group members(test.pool, BOBBIN_FAIL_FAST);
    members.post([] { CHECK(false); }, bobbin::options().delay(1h));
    members.post([] { throw oops{1}; });
    CHECK_EQ(failure_of([&] { members.wait(); }), 1);

    members.post([] { CHECK(false); }, bobbin::options().delay(1h));
    CHECK(!members.ready());
    members.cancel();
    CHECK_EQ(failure_of([&] { members.wait(); }), BOBBIN_CANCELLED);
}

TEST(a_group_that_nobody_waits_for_tells_on_error) {
    fixture test(2);
    bobbin::group(test.pool).post([] { throw oops{1}; });
    CHECK_EQ(test.errors, 1);
    CHECK_EQ(test.last_error, BOBBIN_EXCEPTION);
}

TEST(pthread_exit_passes_through_a_group_and_a_join) {
    bobbin_pool_options settings{};
    settings.max_threads = 1;
    settings.on_error = [](void *, const char *, bobbin_fn *, void *, int code) { CHECK_EQ(code, BOBBIN_ABORTED); };
    bobbin::pool pool(settings);
    auto in_group = pool.submit([] { bobbin::group().post([] { pthread_exit(nullptr); }); });
    CHECK_EQ(failure_of([&] { in_group.get(); }), BOBBIN_ABORTED);
    auto in_wait = pool.submit([] {
        bobbin::group members;
        members.post([] {});
        members.post([] { pthread_exit(nullptr); });
        members.wait();
    });
    CHECK_EQ(failure_of([&] { in_wait.get(); }), BOBBIN_ABORTED);
    auto in_join = pool.submit([] {
        visit_leaves(0, 1 << 16, [](int leaf) {
            if (leaf == 50000) pthread_exit(nullptr);
        });
    });
    CHECK_EQ(failure_of([&] { in_join.get(); }), BOBBIN_ABORTED);
}

TEST(join_returns_both_results) {
    bobbin::pool pool(2);
    CHECK_EQ(fib(24), 46368);
    auto [owned, where] = pool.join([] { return std::make_unique<long>(fib(24)); }, bobbin_current_pool);
    CHECK_EQ(*owned, 46368);
    CHECK(where == pool.native());
}

TEST(join_runs_both_arms_and_throws_the_leftmost) {
    bobbin::pool pool(2);
    std::atomic<int> visited{0};
    auto leaf = [&](int index) {
        visited++;
        if (index % 5000 == 4999) throw oops{index};
    };
    CHECK_EQ(failure_of([&] { pool.submit([&] { visit_leaves(0, 1 << 16, leaf); }).get(); }), 4999);
    CHECK_EQ(visited, 1 << 16);
    CHECK_EQ(failure_of([&] { pool.join([] {}, [] { throw oops{2}; }); }), 2);
    CHECK_EQ(failure_of([&] { pool.join([] { throw bobbin::error(1); }, [] { throw oops{2}; }); }), 1);
}

TEST(loops_cover_each_index_once) {
    bobbin::pool pool(3);
    std::vector<int> hits(10000);
    auto hit_range = [&](size_t begin, size_t end) {
        for (size_t i = begin; i < end; i++) hits[i]++;
    };
    pool.parallel_for(hits.size(), [&](size_t i) { hits[i]++; });
    pool.parallel_for(hits.size(), hit_range, grain(7));
    pool.parallel_for(hits.size(), [&](size_t begin, size_t end, unsigned slot) {
        CHECK_THAT(slot, <, 3);
        hit_range(begin, end);
    });
    pool.parallel_for(0, [](size_t) { CHECK(false); });
    for (int count : hits) CHECK_EQ(count, 3);
}

TEST(nested_loops_rethrow) {
    fixture test(3);
    auto row = [](size_t y) {
        bobbin::current.parallel_for(100, [y](size_t x) {
            if (y >= 60 && x == 30) throw oops{8};
        });
    };
    CHECK_EQ(failure_of([&] { test.pool.parallel_for(100, row, grain(1)); }), 8);
    CHECK_EQ(test.errors, 0);
}

TEST(reduce_folds_numbers_and_objects_in_order) {
    bobbin::pool pool(3);
    auto add_range = [](size_t begin, size_t end, size_t sum) {
        for (size_t i = begin; i < end; i++) sum += i;
        return sum;
    };
    CHECK_EQ(pool.parallel_reduce(10000, size_t{0}, add_range, std::plus<>()), 49995000);
    for (size_t count : {0, 1, 1000})
        CHECK(pool.parallel_reduce(count, std::string(), append_digits, std::plus<>(), grain(3)) ==
              append_digits(0, count, ""));
}

TEST(reduce_rethrows_from_fold_and_combine) {
    bobbin::pool pool(3);
    auto bad_fold = [](size_t begin, size_t end, std::string text) {
        return begin > 500 ? throw oops{1} : append_digits(begin, end, std::move(text));
    };
    auto bad_combine = [](const std::string &, const std::string &) -> std::string { throw oops{2}; };
    CHECK_EQ(failure_of([&] { return pool.parallel_reduce(1000, std::string(), bad_fold, std::plus<>(), grain(20)); }),
             1);
    for (size_t count : {40, 1000})
        CHECK_EQ(failure_of(
                     [&] { return pool.parallel_reduce(count, std::string(), append_digits, bad_combine, grain(20)); }),
                 2);
}
