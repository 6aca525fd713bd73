// A fixed pool on moodycamel's lock-free queue, with tokens on both sides and bulk dequeues.
#include "harness.h"

#include <array>
#include <concurrentqueue/blockingconcurrentqueue.h>

#define PEER_VERSION "unversioned"

static moodycamel::BlockingConcurrentQueue<call> *queue;

static void *work(void *) {
    moodycamel::ConsumerToken token(*queue);
    std::array<call, 256> batch{};
    // Other workers cannot take from a batch, so it would hold up tasks whose start is timed. It also
    // unbalances the longest tasks of the sweep, which is the price of its speed on the shortest.
    const size_t most = settings.flags & LATENCY ? 1 : batch.size();
    for (;;) {
        const size_t count = queue->wait_dequeue_bulk(token, batch.begin(), most);
        for (size_t i = 0; i < count; i++) batch[i].fn(batch[i].arg);
    }
}

static void peer_start() {
    queue = new moodycamel::BlockingConcurrentQueue<call>;
    for (unsigned i = 0; i < settings.workers; i++) start_thread(work, nullptr);
}

#define POSTS_ANYWHERE
#define WANTS_FUTURES
static inline void peer_post(task_fn *fn, void *arg) {
    static thread_local moodycamel::ProducerToken token(*queue);
    REQUIRE(queue->enqueue(token, call{fn, arg}));
}

#include "workloads/all.h"
