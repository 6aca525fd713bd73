/* The monotonic clock, and giving way. */
#include "os/posix.h"

#if OS_POSIX
#include <sched.h>

uint64_t bobbin__os_now_ns(void) {
#ifdef __APPLE__
    /* Its CLOCK_MONOTONIC counts only microseconds. */
    uint64_t now = os_read_clock(CLOCK_UPTIME_RAW);
#else
    uint64_t now = os_read_clock(CLOCK_MONOTONIC);
#endif
    return now ? now : 1;
}

void bobbin__os_yield(void) {
    sched_yield();
}
#endif
