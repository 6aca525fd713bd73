/* Small lambdas cost no allocation. The linker sends the allocation calls of this file and of the library here. */
#include "support.hpp"

#include <array>
#include <cstdlib>

static std::atomic<long> allocations;

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker chooses these names
#define COUNTED(result, name, parameters, arguments)                                                                   \
    extern "C" result __real_##name parameters;                                                                        \
    extern "C" result __wrap_##name parameters {                                                                       \
        allocations++;                                                                                                 \
        return __real_##name arguments;                                                                                \
    }
COUNTED(void *, malloc, (size_t size), (size))
COUNTED(void *, calloc, (size_t count, size_t size), (count, size))
COUNTED(void *, realloc, (void *old, size_t size), (old, size))
COUNTED(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
COUNTED(int, posix_memalign, (void **out, size_t alignment, size_t size), (out, alignment, size))
COUNTED(void *, _Znwm, (size_t size), (size)) /* operator new */
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)

enum { ROUNDS = 2000 };

/* The pool may still grow a cache by a block, which is far from an allocation a task. */
enum { FEW = ROUNDS / 100 };

template <class F> static long allocations_of(F round) {
    for (int i = 0; i < ROUNDS; i++) round();
    long before = allocations;
    for (int i = 0; i < ROUNDS; i++) round();
    return allocations - before;
}

TEST(the_count_sees_the_library_and_the_header) {
    CHECK_THAT(allocations_of([] { bobbin::queue line; }), >=, ROUNDS);
    struct may_throw {
        may_throw() = default;
        may_throw(const may_throw &) {}
        void operator()() const {}
    };
    fixture test(1);
    CHECK_THAT(allocations_of([&] { test.pool.submit(may_throw()).get(); }), >=, ROUNDS);
}

TEST(small_posts_do_not_allocate) {
    fixture test(1);
    auto shared = std::make_shared<long>(0);
    long sum = 0;
    auto round = [&] {
        test.pool.post([&sum] { sum++; });
        test.pool.post([&sum, words = std::array<long, 3>{1, 1, 1}] { sum += words[2]; });
        test.pool.post([&sum, shared] { sum += 1 + *shared; });
        test.pool.wait();
    };
    CHECK_THAT(allocations_of(round), <, FEW);
    CHECK_EQ(sum, 6 * ROUNDS);
}

TEST(small_futures_do_not_allocate) {
    fixture test(1);
    auto owned = std::make_unique<int>(0);
    auto round = [&] {
        owned = test.pool.submit([taken = std::move(owned)]() mutable { return std::move(taken); })
                    .then([](std::unique_ptr<int> taken) { return ++*taken, std::move(taken); })
                    .get();
    };
    CHECK_THAT(allocations_of(round), <, FEW);
    CHECK_EQ(*owned, 2 * ROUNDS);
}

TEST(members_joins_and_loops_do_not_allocate) {
    fixture test(2);
    bobbin::group members(test.pool);
    std::atomic<int> calls{0};
    auto count = [&calls] { calls++; };
    auto round = [&] {
        members.post(count);
        members.wait();
        test.pool.join(count, count);
        test.pool.parallel_for(7, [&](size_t) { count(); });
    };
    CHECK_THAT(allocations_of(round), <, FEW);
    CHECK_EQ(calls, 20 * ROUNDS);
}
