/* What the C++ suites share. */
#ifndef BOBBIN_TESTS_CPP_SUPPORT_HPP
#define BOBBIN_TESTS_CPP_SUPPORT_HPP

#include "bobbin.hpp"
#include "check.h"

#include <condition_variable>
#include <thread>

using namespace std::chrono_literals;

/* Shares no base with the library's exception, so catching it proves that the original arrived. */
struct oops {
    int id;
};

/* The id of the oops, or the code of the bobbin::error, that `fn` throws; 0 if it returns. */
template <class F> int failure_of(F fn) {
    try {
        fn();
    } catch (const oops &thrown) {
        return thrown.id;
    } catch (const bobbin::error &thrown) {
        return thrown.code();
    }
    return 0;
}

template <class F> void eventually(F condition) {
    while (!condition()) std::this_thread::sleep_for(100us);
}

/* The pool is not told of its waits. */
class latch {
public:
    void open() {
        std::lock_guard<std::mutex> lock(mutex_);
        open_ = true;
        opened_.notify_all();
    }
    void wait() {
        std::unique_lock<std::mutex> lock(mutex_);
        opened_.wait(lock, [&] { return open_; });
    }

private:
    std::mutex mutex_;
    std::condition_variable opened_;
    bool open_ = false;
};

/* A pool with a set number of threads, and a record of what its on_error heard. */
struct fixture {
    std::atomic<int> errors{0}, last_error{0}, threads_started{0};
    latch plugged, unplugged;
    bobbin::pool pool;

    explicit fixture(unsigned threads, size_t capacity = 0) : pool(settings(threads, capacity)) {}

    /* Occupies a worker until `unplugged` opens. */
    void plug() {
        pool.post([this] {
            plugged.open();
            unplugged.wait();
        });
        plugged.wait();
    }

private:
    bobbin_pool_options settings(unsigned threads, size_t capacity) {
        bobbin_pool_options chosen{};
        chosen.cpus = chosen.max_threads = threads;
        chosen.capacity = capacity;
        chosen.overflow = capacity ? BOBBIN_REJECT : BOBBIN_BLOCK;
        chosen.user = this;
        chosen.on_thread_start = [](void *self, unsigned) {
            static_cast<fixture *>(self)->threads_started++;
            return 0;
        };
        chosen.on_error = [](void *self, const char *, bobbin_fn *, void *, int code) {
            if (code == BOBBIN_STALLED) return;
            static_cast<fixture *>(self)->last_error = code;
            static_cast<fixture *>(self)->errors++;
        };
        return chosen;
    }
};

#endif
