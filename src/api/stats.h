#ifndef BOBBIN_API_STATS_H
#define BOBBIN_API_STATS_H

#include "core/histogram.h"
#include "sched/pool.h"

/* Also gives each lane's sampled waits. Takes no lock, so it works on a pool that hangs. */
void bobbin__gather_stats(bobbin_pool *pool, bobbin_stats *out, histogram_sum waits[LANE_COUNT]);

#endif
