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

/* Each look takes a core from a worker for some microseconds, so there are few while much is left. The last ones come
 * at 1% of the time waited, and so do all where tasks sleep and the rate so far says nothing. */
static uint64_t time_to_next_look(uint64_t waited, uint64_t done, uint64_t left) {
    uint64_t shortest = waited / 128, longest = waited / 4;
    if (settings.flags & LATENCY) return shortest;
    uint64_t half_of_the_rest = waited * left / (done + 1) / 2;
    return half_of_the_rest < shortest ? shortest : half_of_the_rest > longest ? longest : half_of_the_rest;
}

void await_tally(uint64_t count, uint64_t sum) {
    accepted.count += count;
    accepted.sum += sum;
    struct tally total = total_tally();
    for (uint64_t start = 0, at_start = total.count; total.count < accepted.count; total = total_tally()) {
        uint64_t now = now_ns();
        if (!start) start = now;
        if (now - start < 100 * US)
            sched_yield();
        else
            sleep_ns(time_to_next_look(now - start, total.count - at_start, accepted.count - total.count));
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
