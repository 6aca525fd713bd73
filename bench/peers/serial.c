/* No pool: the plain loop, and the C library's sort. */
#include "harness.h"

#include <stdlib.h>

#define PEER_VERSION "built in"

static void peer_start(void) {}

#define HAS_FOR
static inline void peer_for(size_t count, range_fn *body, void *arg) {
    body(arg, 0, count, 0);
}

#define HAS_SORT
static void peer_sort(uint64_t *keys, size_t count, compare_fn *compare) {
    qsort_r(keys, count, sizeof *keys, compare, NULL);
}

#include "workloads/all.h"
