/* Runs Asio's handlers on a bobbin pool.
 * SPDX-License-Identifier: MIT */

/** @file
 * An execution context and executor for standalone Asio, in place of asio::thread_pool. */
#ifndef BOBBIN_ASIO_HPP
#define BOBBIN_ASIO_HPP

#include "../bobbin.hpp"

#include <asio/execution.hpp>
#include <asio/execution_context.hpp>

#include <condition_variable>

namespace bobbin {

/** Holds Asio's services (strands, timers, sockets) for a pool, which must outlive it.
 *
 * A handler's exception goes to `on_error`. At capacity a post from outside the pool waits for room, since Asio expects
 * neither a refusal nor a call in place. Once the pool is closed handlers are destroyed unrun, as in a stopped
 * asio::thread_pool. */
class asio_context : public asio::execution_context {
    /* `counts_` holds two counts, so that wait() sees both at one moment. */
    static constexpr uint64_t handler_unit = 1, work_unit = uint64_t{1} << 32;

    /* Holds one `Unit` of the counts while it lives. */
    template <uint64_t Unit> class claim {
    public:
        claim(asio_context *context, bool held) noexcept : context_(held ? context : nullptr) {
            if (held) context->counts_ += Unit;
        }
        claim(const claim &other) noexcept : claim(other.context_, bool(other)) {}
        claim(claim &&other) noexcept : context_(std::exchange(other.context_, nullptr)) {}
        claim &operator=(claim other) noexcept {
            std::swap(context_, other.context_);
            return *this;
        }
        ~claim() {
            if (context_) context_->give_back(Unit);
        }
        explicit operator bool() const noexcept { return context_ != nullptr; }

    private:
        asio_context *context_;
    };

public:
    /** Meets Asio's executor requirements, and converts to asio::any_io_executor. */
    class executor_type {
    public:
        template <class F> void execute(F &&fn) const {
            if (may_block_ && running_in_this_thread())
                static_cast<void>(std::decay_t<F>(std::forward<F>(fn))());
            else
                context_->post(std::forward<F>(fn));
        }

        /** Is the caller inside one of this context's handlers? */
        bool running_in_this_thread() const noexcept { return running == context_; }

        asio_context &query(asio::execution::context_t) const noexcept { return *context_; }
        asio::execution::blocking_t query(asio::execution::blocking_t) const noexcept {
            if (may_block_) return asio::execution::blocking_t::possibly_t();
            return asio::execution::blocking_t::never_t();
        }
        asio::execution::outstanding_work_t query(asio::execution::outstanding_work_t) const noexcept {
            if (work_) return asio::execution::outstanding_work_t::tracked_t();
            return asio::execution::outstanding_work_t::untracked_t();
        }

        executor_type require(asio::execution::blocking_t::never_t) const { return {context_, false, bool(work_)}; }
        executor_type require(asio::execution::blocking_t::possibly_t) const { return {context_, true, bool(work_)}; }
        executor_type require(asio::execution::outstanding_work_t::tracked_t) const {
            return {context_, may_block_, true};
        }
        executor_type require(asio::execution::outstanding_work_t::untracked_t) const {
            return {context_, may_block_, false};
        }

        bool operator==(const executor_type &other) const noexcept {
            return context_ == other.context_ && may_block_ == other.may_block_ && bool(work_) == bool(other.work_);
        }
        bool operator!=(const executor_type &other) const noexcept { return !(*this == other); }

    private:
        friend class asio_context;
        executor_type(asio_context *context, bool may_block, bool tracked) noexcept
            : context_(context), work_(context, tracked), may_block_(may_block) {}

        asio_context *context_;
        claim<work_unit> work_;
        bool may_block_;
    };

    explicit asio_context(pool_ref pool) : pool_(pool) {}

    /** Waits for the handlers that are already posted. Later ones, and pending operations, are destroyed unrun.
     * Not for one of the context's own handlers. */
    ~asio_context() {
        /* post() counts its handler and then reads `stopped_`; this does the reverse, so one of us sees the other. */
        stopped_ = true;
        wait_until_clear(work_unit - 1);
        /* Here and not in the base, since pending operations hold claims on the members. */
        shutdown();
        destroy();
    }

    executor_type get_executor() noexcept { return {this, true, false}; }

    /** Waits until no handler, pending operation or work guard is left. From a handler, throws BOBBIN_DEADLOCK. */
    void wait() {
        if (running == this) throw error(BOBBIN_DEADLOCK);
        wait_until_clear(UINT64_MAX);
    }

private:
    struct running_scope {
        asio_context *outer;
        ~running_scope() { running = outer; }
    };

    template <class F> struct handler {
        claim<handler_unit> counted; /* First, so that it is given back only when `fn` is gone. */
        asio_context *context;
        F fn;
        void operator()() {
            running_scope scope{std::exchange(running, context)};
            static_cast<void>(fn());
        }
    };

    template <class F> void post(F &&fn) {
        handler<std::decay_t<F>> task{claim<handler_unit>(this, true), this, std::forward<F>(fn)};
        if (stopped_) return;
        int code = pool_.try_post(std::move(task), options().name("asio").overflow(BOBBIN_BLOCK));
        if (code != BOBBIN_CLOSED) detail::check(code);
    }

    /* A count reaches zero only under the mutex, or its waiter could free the context before the notification. */
    void give_back(uint64_t unit) noexcept {
        uint64_t counts = counts_;
        while (counts / unit % work_unit > 1)
            if (counts_.compare_exchange_weak(counts, counts - unit)) return;
        std::lock_guard<std::mutex> lock(mutex_);
        counts_ -= unit;
        cleared_.notify_all();
    }

    void wait_until_clear(uint64_t mask) {
        blocking announced;
        std::unique_lock<std::mutex> lock(mutex_);
        cleared_.wait(lock, [&] { return (counts_ & mask) == 0; });
    }

    static inline thread_local asio_context *running = nullptr;
    pool_ref pool_;
    std::atomic<uint64_t> counts_{0};
    std::atomic<bool> stopped_{false};
    std::mutex mutex_;
    std::condition_variable cleared_;
};

} // namespace bobbin
#endif
