#include "api/stats.h"

#include "sched/worker.h"

#include <string.h>

static void stats_add_counts(atomic_u64 *counts, uint64_t *sums) {
    for (unsigned i = 0; i < COUNT_KINDS; i++) sums[i] += LOAD(&counts[i], relaxed);
}

void bobbin__gather_stats(bobbin_pool *pool, bobbin_stats *out, histogram_sum waits[LANE_COUNT]) {
    uint64_t sums[COUNT_KINDS] = {0};
    histogram_sum all_waits = {0};
    uint64_t now = bobbin__os_now_ns();
    memset(out, 0, sizeof *out);
    memset(waits, 0, LANE_COUNT * sizeof *waits);
    stats_add_counts(pool->counts, sums);
    EACH_SEAT(each, pool) {
        stats_add_counts(each->counts, sums);
        worker *runner = worker_of(each);
        if (!runner) continue;
        uint64_t since = LOAD(&runner->display.busy_since_ns, relaxed);
        worker_mode mode = worker_mode_of(runner);
        if (since && since < now) sums[COUNT_BUSY_NS] += now - since;
        out->running += since && mode == MODE_ACTIVE;
        out->blocked += since && mode >= MODE_WAITING && mode != MODE_ACTIVE;
        for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
            histogram_add_to(&runner->waits[lane], &waits[lane]);
            histogram_add_to(&runner->waits[lane], &all_waits);
        }
    }
    out->cpus = pool_cpus(pool);
    out->threads = LOAD(&pool->staff.alive, relaxed);
    out->peak_threads = LOAD(&pool->staff.peak_threads, relaxed);
    out->submitted = sums[COUNT_SUBMITTED];
    out->queued = out->submitted > sums[COUNT_DEQUEUED] ? out->submitted - sums[COUNT_DEQUEUED] : 0;
    out->completed = sums[COUNT_COMPLETED];
    out->failed = sums[COUNT_FAILED];
    out->cancelled = sums[COUNT_CANCELLED];
    out->rejected = sums[COUNT_REJECTED];
    out->dropped = sums[COUNT_DROPPED];
    out->steals = sums[COUNT_STEALS];
    out->busy_ns = sums[COUNT_BUSY_NS];
    out->wait_p50_ns = histogram_percentile(&all_waits, 50);
    out->wait_p99_ns = histogram_percentile(&all_waits, 99);
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        out->lane_wait_p50_ns[lane] = histogram_percentile(&waits[lane], 50);
        out->lane_wait_p99_ns[lane] = histogram_percentile(&waits[lane], 99);
    }
}

int bobbin_pool_stats(bobbin_pool *pool, bobbin_stats *out) {
    histogram_sum waits[LANE_COUNT];
    int code = inspect_check(pool, out);
    if (!code) bobbin__gather_stats(pool, out, waits);
    return code;
}
