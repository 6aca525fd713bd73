/* Part of bobbin.hpp: how callables get into C, and how their results and exceptions get out.
 * SPDX-License-Identifier: MIT */
#ifndef BOBBIN_DETAIL_HPP
#define BOBBIN_DETAIL_HPP

#include "../bobbin.h"

#include <chrono>
#include <cstddef>
#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

namespace bobbin {

/** One of the BOBBIN_ codes, or a task's own. */
class error final : public std::exception {
public:
    explicit error(int code) noexcept : code_(code) {}
    int code() const noexcept { return code_; }
    const char *what() const noexcept override { return bobbin_strerror(code_); }

private:
    int code_;
};

/** Any std::chrono duration converts to this. One that is too long to count is for ever. */
using duration = std::chrono::duration<double, std::nano>;

/** What a join gives for an arm that returns void. */
struct nothing {};

/** @cond */
namespace detail {

inline void check(int code, const std::exception_ptr &thrown = nullptr) {
    if (code == BOBBIN_EXCEPTION && thrown) std::rethrow_exception(thrown);
    if (code) throw error(code);
}

inline uint64_t to_ns(duration time, uint64_t least = 0) {
    if (time.count() >= static_cast<double>(BOBBIN_FOREVER)) return BOBBIN_FOREVER;
    return time.count() >= 1 ? static_cast<uint64_t>(time.count()) : least;
}

/* For use in a handler: turns what was caught into a code. */
inline int code_of_caught(std::exception_ptr &thrown) {
    /* pthread_exit() and pthread_cancel() unwind with something that is no C++ exception, and must not be stopped. */
    if (!std::current_exception()) throw;
    try {
        throw;
    } catch (const error &failure) {
        if (failure.code() && failure.code() != BOBBIN_EXCEPTION) return failure.code();
        thrown = std::current_exception();
    } catch (...) {
        thrown = std::current_exception();
    }
    return BOBBIN_EXCEPTION;
}

template <class F, class... Args>
using result_of = std::decay_t<decltype(std::declval<F &>()(std::declval<Args>()...))>;
template <class T> using or_nothing = std::conditional_t<std::is_void_v<T>, nothing, T>;

template <class F> or_nothing<result_of<F>> value_of(F &fn) {
    if constexpr (std::is_void_v<result_of<F>>)
        return fn(), nothing{};
    else
        return fn();
}

/* Everything that C calls goes through here. */
template <class F> int guarded(std::exception_ptr &thrown, F &&fn) {
    static_assert(std::is_void_v<result_of<F>>, "nobody would see this result: return void, and throw to fail");
    try {
        fn();
        return 0;
    } catch (...) {
        return code_of_caught(thrown);
    }
}

/* The first exception of a group or a loop. */
class first_exception {
public:
    template <class F> int run(F &&fn) {
        std::exception_ptr thrown;
        int code = guarded(thrown, fn);
        if (thrown) {
            std::lock_guard<std::mutex> lock(mutex_);
            if (!first_) first_.swap(thrown);
        }
        return code;
    }
    void check_and_clear(int code) {
        if (!code) return;
        std::lock_guard<std::mutex> lock(mutex_);
        check(code, std::exchange(first_, nullptr));
    }

private:
    std::mutex mutex_;
    std::exception_ptr first_;
};

/* A sink runs a task's callable and keeps what comes of it: here, for on_error, a group and a future. */
struct post_sink {
    template <class F> int run(F &fn) {
        std::exception_ptr unheard;
        return guarded(unheard, fn);
    }
};

struct group_sink {
    first_exception *first;
    template <class F> int run(F &fn) { return first->run(fn); }
};

template <class T> struct outcome {
    std::exception_ptr thrown;
    std::optional<or_nothing<T>> value;
    template <class F> int run(F &fn) {
        return guarded(thrown, [&] { value.emplace(value_of(fn)); });
    }
};

/* A task's `copy`. The callable dies when the task ends, and the sink with the last handle: so a waiter finds the
 * captures destroyed, and a chain of continuations is freed link by link. */
template <class F, class Sink> struct job : Sink {
    std::optional<F> fn;

    static constexpr size_t padding() { return alignof(job) > alignof(std::max_align_t) ? alignof(job) : 0; }
    static void *place(void *copy) {
        size_t room = sizeof(job) + padding();
        return padding() ? std::align(alignof(job), sizeof(job), copy, room) : copy;
    }
    static job *at(void *copy) { return std::launder(static_cast<job *>(place(copy))); }
    static int start(void *copy) { return at(copy)->run(*at(copy)->fn); }
};

/* Builds a job in its task's record. */
template <class F, class Sink> struct builder {
    using callable = std::decay_t<F>;
    using built = job<callable, Sink>;
    F &&fn;
    Sink &sink;
    Sink **kept;

    static void construct(void *copy, void *arg) {
        builder &self = *static_cast<builder *>(arg);
        built *made = ::new (built::place(copy)) built{std::move(self.sink), std::optional<callable>()};
        made->fn.emplace(std::forward<F>(self.fn));
        if (self.kept) *self.kept = made;
    }
    static void cleanup(void *copy, int) { built::at(copy)->fn.reset(); }
    static void destroy(void *copy) { built::at(copy)->~built(); }

    static constexpr bobbin_task_options added_to(bobbin_task_options settings) {
        settings.copy = sizeof(built) + built::padding();
        settings.construct = construct;
        if (!std::is_trivially_destructible_v<callable>) settings.cleanup = cleanup;
        if (!std::is_trivially_destructible_v<Sink>) settings.destroy = destroy;
        return settings;
    }
};

/* Submits `fn`. It is moved from only once the task is accepted, unless moving it can throw. `settings` may be null. */
template <class Sink, class F>
int submit(bobbin_pool *pool, F &&fn, const bobbin_task_options *settings, Sink sink, bobbin_task **task = nullptr,
           Sink **kept = nullptr) {
    using callable = std::decay_t<F>;
    if constexpr (std::is_nothrow_constructible_v<callable, F>) {
        using builder = builder<F, Sink>;
        builder parts{std::forward<F>(fn), sink, kept};
        /* A constant, since clearing so many fields would be a quarter of a small task's cost. */
        static constexpr bobbin_task_options plain = builder::added_to({});
        if (!settings) return bobbin_submit(pool, builder::built::start, &parts, &plain, task);
        const bobbin_task_options chosen = builder::added_to(*settings);
        return bobbin_submit(pool, builder::built::start, &parts, &chosen, task);
    } else if constexpr (std::is_nothrow_move_constructible_v<callable>) {
        return detail::submit(pool, callable(std::forward<F>(fn)), settings, std::move(sink), task, kept);
    } else {
        auto boxed = [box = std::make_unique<callable>(std::forward<F>(fn))] { return (*box)(); };
        return detail::submit(pool, std::move(boxed), settings, std::move(sink), task, kept);
    }
}

/* A callable of at most one word travels as the argument of bobbin_post(). */
template <class F> constexpr bool fits_word = std::is_trivially_copyable_v<F> && sizeof(F) <= sizeof(void *);

template <class F> int start_word(void *word) {
    alignas(F) unsigned char bytes[sizeof(F)];
    std::memcpy(bytes, &word, sizeof(F));
    return post_sink().run(*std::launder(reinterpret_cast<F *>(bytes)));
}

template <class F> int post_word(bobbin_pool *pool, F fn) {
    void *word = nullptr;
    if constexpr (!std::is_empty_v<F>) std::memcpy(&word, std::addressof(fn), sizeof(F));
    return bobbin_post(pool, start_word<F>, word);
}

template <class F> struct arm : outcome<result_of<F>> {
    F &fn;
    static int start(void *self) { return static_cast<arm *>(self)->run(static_cast<arm *>(self)->fn); }
};

template <class A, class B> using both = std::pair<or_nothing<result_of<A>>, or_nothing<result_of<B>>>;

/* A small temporary is passed on by value, so that it can stay in registers. */
template <class F>
using passed =
    std::conditional_t<std::is_trivially_copy_constructible_v<F> && sizeof(std::decay_t<F>) <= 2 * sizeof(void *), F,
                       F &>;

/* Out of line, so that the plain path of a join needs no frame for the arms. */
template <class A, class B> [[gnu::noinline]] both<A, B> fork(bobbin_pool *pool, passed<A> a, passed<B> b) {
    arm<A> left{{}, a};
    arm<B> right{{}, b};
    int code = (bobbin_join)(pool, left.start, &left, right.start, &right);
    if (code) check(code, left.value ? right.thrown : left.thrown);
    return {std::move(*left.value), std::move(*right.value)};
}

template <class A, class B> inline or_nothing<result_of<A>> first_of(A &a, B &b) {
    std::exception_ptr thrown;
    try {
        return value_of(a);
    } catch (...) {
        thrown = std::current_exception();
        if (!thrown) throw;
    }
    outcome<result_of<B>>().run(b); /* Both arms always run. */
    std::rethrow_exception(thrown);
}

inline bool joins_are_plain([[maybe_unused]] bobbin_pool *pool) {
#ifdef bobbin_join
    bobbin_pool *plain = __atomic_load_n(&bobbin_plain_joins, __ATOMIC_RELAXED);
    return __builtin_expect(plain && (!pool || pool == plain), 1);
#else
    return false;
#endif
}

} // namespace detail
/** @endcond */

} // namespace bobbin
#endif
