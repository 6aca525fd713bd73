/* Runs random programs in chaos for SOAK_MINUTES (default 1), half of them on one pool that lives throughout. Fails
 * unless the process, at rest, is no larger in the last quarter of the run than in the second. SOAK_SECONDS overrides.
 */
#include "chaos_atomics.h"
#include "program.h"
#include "scale/footprint.h"

#include <inttypes.h>

enum { QUARTERS = 4, SAMPLES_A_QUARTER = 5, RESIDENT_WORKERS = 2 };

enum { SLACK_KIB = 2 * 1024 }; /* the C library keeps some freed memory and some stacks */

/* A sanitizer grows with each thread that ever ran, so under one only what the program has allocated is counted. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static long rest_and_measure(bobbin_pool *resident, long threads_at_rest) {
    uint64_t deadline = now_ns() + BOBBIN_MS(10000);
    EVENTUALLY((stats_of(resident).threads == RESIDENT_WORKERS && process_status("Threads") == threads_at_rest) ||
               now_ns() > deadline);
    CHECK_EQ(process_status("Threads"), threads_at_rest);
    return SANITIZED ? (long)(__sanitizer_get_current_allocated_bytes() / 1024) : resident_kib();
}

TEST(memory_and_threads_stay_flat) {
    const unsigned workers[] = {1, 2, 8, 64};
    uint64_t seconds = setting("SOAK_SECONDS", setting("SOAK_MINUTES", 1) * 60);
    uint64_t seed = first_seed(), programs = 0, deadline = now_ns();
    chaos_seed(seed);
    bobbin_pool *resident = pool_for_programs(
        (bobbin_pool_options){.cpus = 4, .min_threads = RESIDENT_WORKERS, .keep_alive_ns = BOBBIN_MS(20)});
    long threads_at_rest = process_status("Threads");
    long least_kib[QUARTERS] = {0};
    for (int sample = 0; sample < QUARTERS * SAMPLES_A_QUARTER; sample++) {
        deadline += BOBBIN_MS(seconds * 1000) / ((uint64_t)QUARTERS * SAMPLES_A_QUARTER);
        do {
            try_program(seed + programs, workers[programs / 16 % LENGTH(workers)], programs / 8 % 2 ? resident : NULL);
        } while (++programs % 16 || now_ns() < deadline);
        long kib = rest_and_measure(resident, threads_at_rest);
        long *least = &least_kib[sample / SAMPLES_A_QUARTER];
        if (!*least || kib < *least) *least = kib;
        fprintf(stderr, "%" PRIu64 " programs, %ld threads, %ld KiB\n", programs, threads_at_rest, kib);
    }
    CHECK_THAT(least_kib[QUARTERS - 1], <=, least_kib[1] + SLACK_KIB);
    bobbin_pool_destroy(resident);
}
