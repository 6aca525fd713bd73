/* A simulated machine with a core for each thread.
 *
 * On a small machine a thread keeps its cache lines for a whole time slice, which hides the transfers. So here one
 * thread runs at a time, on a clock of its own, and yields to the one furthest behind once it is a seeded, random
 * microsecond or so ahead. The library's clock, sleeps and threads are redirected here by the linker.
 *
 * Rejected: sched_yield(), with which the counts depend on the host's load, and the library's timing rules see tasks
 * as taking far longer than they do. */
#ifndef BOBBIN_TESTS_TRAFFIC_CORES_H
#define BOBBIN_TESTS_TRAFFIC_CORES_H

#include <stdbool.h>
#include <stdint.h>

enum { HIT_NS = 2, MISS_NS = 50, PAUSE_NS = 20, CLOCK_NS = 20, WAKE_NS = 5000, MOST_LEAD_NS = 2000 };

/* False while the real platform layer starts or ends the calling thread, which is out of turn. */
bool core_is_simulated(void);
/* The main thread's is 0. */
unsigned core_index(void);
/* Other threads may run meanwhile. */
void core_spend(uint64_t ns);

#endif
