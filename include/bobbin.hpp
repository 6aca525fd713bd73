/* bobbin for C++17: lambdas, typed futures and exceptions over bobbin.h, which does all the scheduling.
 * SPDX-License-Identifier: MIT */

/** @file
 * The C++ interface. What bobbin.h promises holds here too, and `native()` leads back to it.
 *
 * A call that fails throws bobbin::error. What a task throws is rethrown to whoever waits; if nobody does, `on_error`
 * hears BOBBIN_EXCEPTION. A bobbin::error travels as its code, so a cancellation that passes up stays one. */
#ifndef BOBBIN_HPP
#define BOBBIN_HPP

#include "bobbin.h"
#include "bobbin/detail.hpp"

#include <atomic>
#include <forward_list>

namespace bobbin {

class queue;

/** Settings for one task, as in bobbin_task_options: `options().lane(BOBBIN_LANE_IO).timeout(2s)`. */
class options {
public:
    options &name(const char *text) { return set(native_.name, text); }
    options &lane(bobbin_lane kind) { return set(native_.lane, kind); }
    options &priority(int level) { return set(native_.priority, level); }
    options &overflow(bobbin_overflow policy) { return set(native_.overflow, policy); }
    options &delay(duration time) { return set(native_.delay_ns, detail::to_ns(time)); }
    options &period(duration time) { return set(native_.period_ns, detail::to_ns(time, 1)); }
    options &timeout(duration time) { return set(native_.timeout_ns, detail::to_ns(time, 1)); }
    options &in(const queue &line);
    const bobbin_task_options &native() const { return native_; }

private:
    template <class T> options &set(T &field, T value) {
        field = value;
        return *this;
    }
    bobbin_task_options native_{};
};

/** The one handle to a task's result. Destroying it neither waits nor cancels. get(), then() and always() use it up. */
template <class T> class future {
public:
    future() = default;

    /** Is there a task? */
    bool valid() const noexcept { return task_ != nullptr; }
    /** See bobbin_ready(). */
    bool ready(duration timeout = {}) const { return bobbin_ready(native(), detail::to_ns(timeout)); }
    /** See bobbin_cancel(). */
    bool cancel() const { return bobbin_cancel(native()); }
    bobbin_task *native() const noexcept { return task_.get(); }

    /** Waits as bobbin_wait() does, then returns the task's value or throws its failure. */
    T get() {
        future used = std::move(*this);
        int code = bobbin_wait(used.native());
        if (code) detail::check(code, code == BOBBIN_EXCEPTION ? std::move(used.outcome_->thrown) : nullptr);
        if constexpr (!std::is_void_v<T>) return std::move(*used.outcome_->value);
    }

    /** Runs `fn(value)` on the same pool, which must still exist, once this task succeeds. A failure skips `fn`, and
     * passes to the future that is returned. */
    template <class F> auto then(F &&fn, const options &settings = {}) {
        auto unwrap = [fn = std::forward<F>(fn)](future before) mutable {
            if constexpr (std::is_void_v<T>)
                return before.get(), fn();
            else
                return fn(before.get());
        };
        return always(std::move(unwrap), settings);
    }

    /** Like then(), but runs `fn(future)` however this task ends. */
    template <class F> auto always(F &&fn, const options &settings = {}) {
        bobbin_task *task = native();
        if (!task || settings.native().period_ns) throw error(BOBBIN_INVALID);
        bobbin_task_options after = settings.native();
        after.after = &task;
        after.after_count = 1;
        after.always = true;
        future handed; /* A second handle, so that this one is still good if the submit fails. */
        handed.task_.reset(bobbin_retain(task));
        handed.outcome_ = outcome_;
        handed.pool_ = pool_;
        auto step = [fn = std::forward<F>(fn), before = std::move(handed)]() mutable { return fn(std::move(before)); };
        future<detail::result_of<decltype(step)>> next(pool_, std::move(step), &after);
        task_.reset();
        return next;
    }

private:
    friend class pool_ref;
    template <class> friend class future;

    template <class F>
    future(bobbin_pool *pool, F &&fn, const bobbin_task_options *settings)
        : pool_(pool ? pool : bobbin_current_pool()) {
        bobbin_task *task = nullptr;
        detail::check(detail::submit(pool, std::forward<F>(fn), settings, detail::outcome<T>(), &task, &outcome_));
        task_.reset(task);
    }

    struct release {
        void operator()(bobbin_task *task) const { bobbin_release(task); }
    };
    std::unique_ptr<bobbin_task, release> task_;
    detail::outcome<T> *outcome_ = nullptr;
    bobbin_pool *pool_ = nullptr;
};

/** Hands work to a pool that it does not own. By default that is the running task's pool, or else the shared one. */
class pool_ref {
public:
    constexpr pool_ref(bobbin_pool *pool = nullptr) noexcept : native_(pool) {}
    bobbin_pool *native() const noexcept { return native_; }

    /** Runs `fn()` with no handle. A failure goes to `on_error`. */
    template <class F, class... Options> void post(F &&fn, const Options &...settings) const {
        detail::check(try_post(std::forward<F>(fn), settings...));
    }

    /** Like post(), but returns a refusal as its code. `fn` is then still yours, unless moving it can throw. */
    template <class F> [[nodiscard]] int try_post(F &&fn, const options &settings) const {
        return detail::submit(native_, std::forward<F>(fn), &settings.native(), detail::post_sink());
    }
    template <class F> [[nodiscard]] int try_post(F &&fn) const {
        if constexpr (detail::fits_word<std::decay_t<F>>)
            return detail::post_word(native_, std::forward<F>(fn));
        else
            return detail::submit(native_, std::forward<F>(fn), nullptr, detail::post_sink());
    }

    /** Runs `fn()`, and returns the future of its result. */
    template <class F> [[nodiscard]] auto submit(F &&fn, const options &settings) const {
        return future<detail::result_of<std::decay_t<F>>>(native_, std::forward<F>(fn), &settings.native());
    }
    template <class F> [[nodiscard]] auto submit(F &&fn) const {
        return future<detail::result_of<std::decay_t<F>>>(native_, std::forward<F>(fn), nullptr);
    }

    /** Runs `a()` and `b()` as bobbin_join() does. Returns the pair of their results, or throws a's failure or b's. */
    template <class A, class B> detail::both<A, B> join(A &&a, B &&b) const {
        if (detail::joins_are_plain(native_)) return {detail::first_of(a, b), detail::value_of(b)};
        return detail::fork<A, B>(native_, a, b);
    }

    /** Covers `0 <= i < count` as bobbin_for() does, with `body(i)`, `body(begin, end)` or `body(begin, end, slot)`. */
    template <class F> void parallel_for(size_t count, F &&body, const bobbin_loop_options &settings = {}) const {
        detail::first_exception first;
        auto range = [&](size_t begin, size_t end, [[maybe_unused]] unsigned slot) {
            return first.run([&] {
                if constexpr (std::is_invocable_v<F &, size_t, size_t, unsigned>)
                    return body(begin, end, slot);
                else if constexpr (std::is_invocable_v<F &, size_t, size_t>)
                    return body(begin, end);
                else {
                    static_assert(std::is_void_v<detail::result_of<F, size_t>>, "return void, and throw to fail");
                    for (size_t i = begin; i < end; i++) body(i);
                }
            });
        };
        first.check_and_clear(bobbin_for(native_, count, call<decltype(range)>, &range, &settings));
    }

    /** Folds `0 <= i < count` as bobbin_reduce() does. `fold(begin, end, value)` returns `value` with a range added,
     * and `combine(left, right)` returns the two as one. */
    template <class T, class Fold, class Combine>
    [[nodiscard]] T parallel_reduce(size_t count, T identity, Fold &&fold, Combine &&combine,
                                    const bobbin_loop_options &settings = {}) const {
        if constexpr (std::is_trivially_copyable_v<T> && alignof(T) <= alignof(std::max_align_t))
            return reduce_bytes(count, identity, fold, combine, settings);
        else
            return reduce_objects(count, identity, fold, combine, settings);
    }

protected:
    bobbin_pool *native_;

private:
    template <class F, class... Args> static auto call(void *fn, Args... args) -> detail::result_of<F, Args...> {
        return (*static_cast<F *>(fn))(args...);
    }

    template <class T, class Fold, class Combine>
    T reduce_bytes(size_t count, T value, Fold &fold, Combine &combine, const bobbin_loop_options &settings) const {
        struct reduction {
            Fold &fold;
            Combine &combine;
            detail::first_exception first{};
            std::atomic<int> combine_code{0}; /* C's `combine` cannot fail, so the next `fold` fails for it. */
        } shared{fold, combine};
        auto fold_range = [](void *arg, size_t begin, size_t end, void *sum) {
            reduction &self = *static_cast<reduction *>(arg);
            if (int code = self.combine_code) return code;
            return self.first.run([&] { *static_cast<T *>(sum) = self.fold(begin, end, T(*static_cast<T *>(sum))); });
        };
        auto combine_pair = [](void *arg, void *left, const void *right) {
            reduction &self = *static_cast<reduction *>(arg);
            if (self.combine_code) return;
            T &sum = *static_cast<T *>(left);
            if (int code = self.first.run([&] { sum = self.combine(T(sum), T(*static_cast<const T *>(right))); }))
                self.combine_code = code;
        };
        int code = bobbin_reduce(native_, count, &value, sizeof(T), fold_range, combine_pair, &shared, &settings);
        shared.first.check_and_clear(code ? code : shared.combine_code.load());
        return value;
    }

    /* C copies values as bytes, so it is given pointers to them. NULL stands for the identity. */
    template <class T, class Fold, class Combine>
    T reduce_objects(size_t count, T &identity, Fold &fold, Combine &combine,
                     const bobbin_loop_options &settings) const {
        std::mutex mutex;
        std::forward_list<T> parts;
        auto fold_part = [&](size_t begin, size_t end, T *part) {
            T folded = fold(begin, end, part ? std::move(*part) : T(std::as_const(identity)));
            std::lock_guard<std::mutex> lock(mutex);
            return std::addressof(parts.emplace_front(std::move(folded)));
        };
        auto combine_parts = [&](T *left, T *right) {
            if (left && right) *left = combine(T(std::move(*left)), T(std::move(*right)));
            return left ? left : right;
        };
        T *total = reduce_bytes<T *>(count, nullptr, fold_part, combine_parts, settings);
        return std::move(total ? *total : identity);
    }
};

/** Owns a pool. The destructor drains it, as bobbin_pool_destroy() does. */
class pool : public pool_ref {
public:
    explicit pool(const bobbin_pool_options &settings) { detail::check(bobbin_pool_create(&settings, &native_)); }
    explicit pool(unsigned cpus = 0) : pool(with_cpus(cpus)) {}
    pool(const pool &) = delete;
    pool &operator=(const pool &) = delete;
    ~pool() { bobbin_pool_destroy(native_); }

    /** See bobbin_pool_wait(). False if the time ran out. */
    bool wait(duration timeout = duration::max()) { return in_time(bobbin_pool_wait(native_, detail::to_ns(timeout))); }
    /** See bobbin_pool_shutdown(). False if the time ran out. */
    bool shutdown(bobbin_shutdown_mode mode = BOBBIN_DRAIN, duration timeout = duration::max()) {
        return in_time(bobbin_pool_shutdown(native_, mode, detail::to_ns(timeout)));
    }

private:
    static bobbin_pool_options with_cpus(unsigned cpus) {
        bobbin_pool_options settings{};
        settings.cpus = cpus;
        return settings;
    }
    static bool in_time(int code) {
        if (code != BOBBIN_TIMEOUT) detail::check(code);
        return code == 0;
    }
};

/** Owns a group. The destructor waits for the members, none of which may destroy it. */
class group {
public:
    explicit group(pool_ref pool = {}, unsigned flags = 0) {
        detail::check(bobbin_group_create(pool.native(), flags, &native_));
    }
    group(const group &) = delete;
    group &operator=(const group &) = delete;
    /* It throws nothing, but may run a member that ends the thread. */
    ~group() noexcept(false) { bobbin_group_destroy(native_); }

    /** Runs `fn()` as a member. */
    template <class F> void post(F &&fn, const options &settings = {}) {
        bobbin_task_options member = settings.native();
        member.group = native_;
        detail::check(detail::submit(nullptr, std::forward<F>(fn), &member, detail::group_sink{&first_}));
    }
    /** Waits as bobbin_group_wait() does, and throws the first failure. */
    void wait() { first_.check_and_clear(bobbin_group_wait(native_)); }
    /** See bobbin_group_ready(). */
    bool ready(duration timeout = {}) const { return bobbin_group_ready(native_, detail::to_ns(timeout)); }
    /** See bobbin_group_cancel(). */
    void cancel() { bobbin_group_cancel(native_); }
    bobbin_group *native() const noexcept { return native_; }

private:
    bobbin_group *native_ = nullptr;
    detail::first_exception first_;
};

/** Owns a queue, which is serial by default. Tasks enter it with `options().in(queue)`. */
class queue {
public:
    explicit queue(pool_ref pool = {}, const bobbin_queue_options &settings = {}) {
        detail::check(bobbin_queue_create(pool.native(), &settings, &native_));
    }
    queue(const queue &) = delete;
    queue &operator=(const queue &) = delete;
    ~queue() { bobbin_queue_destroy(native_); }

    /** See bobbin_queue_fd(). */
    int fd() const {
        int descriptor = bobbin_queue_fd(native_);
        return descriptor >= 0 ? descriptor : throw error(descriptor);
    }
    /** See bobbin_queue_run(). */
    size_t run(size_t at_most = SIZE_MAX) { return bobbin_queue_run(native_, at_most); }
    bobbin_queue *native() const noexcept { return native_; }

private:
    bobbin_queue *native_ = nullptr;
};

inline options &options::in(const queue &line) {
    return set(native_.queue, line.native());
}

/** The running task's pool or, outside a task, the shared one: `bobbin::current.submit(fn)`. */
inline constexpr pool_ref current;

/** `current.join(a, b)`. */
template <class A, class B> inline detail::both<A, B> join(A &&a, B &&b) {
    return current.join(a, b);
}

/** Ends the running task with BOBBIN_CANCELLED if it should stop. See bobbin_cancelled(). */
inline void throw_if_cancelled() {
    if (bobbin_cancelled()) throw error(BOBBIN_CANCELLED);
}

/** While one lives, the thread counts as blocked. See bobbin_blocking_begin(). */
struct blocking {
    blocking() noexcept { bobbin_blocking_begin(); }
    blocking(const blocking &) = delete;
    blocking &operator=(const blocking &) = delete;
    ~blocking() { bobbin_blocking_end(); }
};

} // namespace bobbin
#endif
