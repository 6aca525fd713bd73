/* One range for each worker: the fastest schedule for a uniform loop, in peers that leave the choice to the caller. */
#ifndef BENCH_EVEN_SPLIT_H
#define BENCH_EVEN_SPLIT_H

#include "harness.h"

struct even_split {
    size_t count;
    range_fn *body;
    void *arg;
};

static inline size_t part_begin(size_t count, size_t part) {
    return (size_t)((uint64_t)count * part / settings.workers);
}

static inline void run_part(void *arg, size_t part) {
    const struct even_split *split = (const struct even_split *)arg;
    split->body(split->arg, part_begin(split->count, part), part_begin(split->count, part + 1), (unsigned)part);
}

#endif
