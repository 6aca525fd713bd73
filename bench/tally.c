/* Adds up the threads' tallies. Every peer is waited for in this one way, since many have no wait of their own. */
#include "harness.h"

#include <sched.h>

enum { MAX_THREADS = 8192 };

__thread struct tally *own_tally;
static struct tally tallies[MAX_THREADS], accepted;
static unsigned claimed;

struct tally *claim_tally(void) {
    unsigned index = __atomic_fetch_add(&claimed, 1, __ATOMIC_RELAXED);
    REQUIRE(index < MAX_THREADS);
    own_tally = &tallies[index];
    return own_tally;
}

unsigned tallying_threads(void) {
    return __atomic_load_n(&claimed, __ATOMIC_RELAXED);
}

static struct tally total_tally(void) {
    struct tally total = {0, 0};
    for (unsigned i = 0, threads = tallying_threads(); i < threads; i++) {
        total.count += __atomic_load_n(&tallies[i].count, __ATOMIC_ACQUIRE);
        total.sum += __atomic_load_n(&tallies[i].sum, __ATOMIC_RELAXED);
    }
    return total;
}

void await_tally(uint64_t count, uint64_t sum) {
    accepted.count += count;
    accepted.sum += sum;
    struct tally total = total_tally();
    for (uint64_t start = 0; total.count < accepted.count; total = total_tally()) {
        uint64_t now = now_ns();
        if (!start) start = now;
        /* Short waits end promptly; long ones leave the cores to the workers, and end about 1% late at most. */
        if (now - start < 100 * US)
            sched_yield();
        else
            sleep_ns((now - start) / 128);
    }
    REQUIRE(total.count == accepted.count);
    REQUIRE(total.sum == accepted.sum);
}

void await_numbered(uint64_t count) {
    await_tally(count, count * (count - 1) / 2);
}

uint64_t take_tally(void) {
    uint64_t before = accepted.count;
    accepted = total_tally();
    return accepted.count - before;
}
