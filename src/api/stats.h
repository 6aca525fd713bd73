#ifndef BOBBIN_API_STATS_H
#define BOBBIN_API_STATS_H

#include "core/histogram.h"
#include "sched/pool.h"

/* What every call that looks inside checks first. */
static inline int inspect_check(bobbin_pool *pool, const void *out) {
    return !pool || !out ? BOBBIN_INVALID : pool_is_forked(pool) ? BOBBIN_CLOSED : 0;
}

static inline const char *lane_name(unsigned lane) {
    static const char *const names[LANE_COUNT] = {"auto", "immediate", "batch", "io"};
    return names[lane];
}

/* Also gives each lane's sampled waits. Takes no lock, so it works on a pool that hangs. */
void bobbin__gather_stats(bobbin_pool *pool, bobbin_stats *out, histogram_sum waits[LANE_COUNT]);

#endif
