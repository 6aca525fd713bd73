/* Durations in buckets, two to each doubling. One thread records, and any may read. */
#ifndef BOBBIN_CORE_HISTOGRAM_H
#define BOBBIN_CORE_HISTOGRAM_H

#include "base/atomics.h"

enum { HISTOGRAM_BUCKETS = 72, HISTOGRAM_SHIFT = 6 }; /* from 64 ns to over an hour */

typedef struct {
    atomic_u64 counts[HISTOGRAM_BUCKETS], total_us;
} histogram;

/* A plain copy, to add histograms up in. */
typedef struct {
    uint64_t counts[HISTOGRAM_BUCKETS], total, total_us;
} histogram_sum;

static inline void histogram_record(histogram *self, uint64_t ns, uint64_t weight) {
    uint64_t units = ns >> (HISTOGRAM_SHIFT - 1);
    unsigned bucket = 0;
    if (units >= 2) {
        unsigned doublings = 62U - (unsigned)__builtin_clzll(units);
        bucket = 2 * doublings + (unsigned)(units >> doublings & 1);
    }
    BUMP(&self->total_us, ns * weight / 1000);
    BUMP(&self->counts[bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1], weight);
}

/* The first duration that is past a bucket. */
static inline uint64_t histogram_bucket_end(unsigned bucket) {
    return (uint64_t)(3 + bucket % 2) << (bucket / 2 + HISTOGRAM_SHIFT - 1);
}

static inline void histogram_add_to(histogram *self, histogram_sum *sum) {
    sum->total_us += LOAD(&self->total_us, relaxed);
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        uint64_t count = LOAD(&self->counts[i], relaxed);
        sum->counts[i] += count;
        sum->total += count;
    }
}

/* The end of the bucket that holds the percentile, so at most half as much again as the truth. 0 if empty. */
static inline uint64_t histogram_percentile(const histogram_sum *sum, unsigned percent) {
    uint64_t seen = 0;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        seen += sum->counts[i];
        if (seen && seen * 100 >= sum->total * percent) return histogram_bucket_end(i);
    }
    return 0;
}

#endif
