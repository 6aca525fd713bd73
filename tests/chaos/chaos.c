/* The pauses. Its own atomics are relaxed, so they hide no race from ThreadSanitizer. */
#include "chaos_atomics.h"
#include "pool_support.h"

#include <errno.h>
#include <sched.h>

static uint64_t shared_seed;
static _Atomic uint64_t threads, pauses;

void chaos_seed(uint64_t seed) {
    shared_seed = seed;
}

uint64_t chaos_pauses(void) {
    return pauses;
}

void chaos_step(void) {
    static _Thread_local uint64_t random;
    static _Thread_local unsigned odds;
    if (!odds) {
        random = shared_seed + (atomic_fetch_add_explicit(&threads, 1, memory_order_relaxed) << 48);
        /* Some threads stumble often and some seldom, so that one can get far ahead of another. */
        odds = 32U << random_next(&random) % 5;
    }
    uint64_t roll = random_next(&random);
    if (roll % odds) return;
    atomic_fetch_add_explicit(&pauses, 1, memory_order_relaxed);
    int saved_errno = errno;
    roll >>= 32;
    if (roll % 8 == 0) sleep_us((long)(roll >> 8) % 150);
    if (roll % 16 == 1) sched_yield();
    if (roll % 8 >= 2) burn_us((long)(roll >> 8) % 4);
    errno = saved_errno;
}
