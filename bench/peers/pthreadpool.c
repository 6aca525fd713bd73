/* pthreadpool, which has only loops. */
#include "peers/even_split.h"

#include <pthreadpool.h>

#define PEER_VERSION "unversioned"

static pthreadpool_t pool;

static void peer_start(void) {
    pool = pthreadpool_create(settings.workers);
    REQUIRE(pool);
}

#define HAS_FOR
static inline void peer_for(size_t count, range_fn *body, void *arg) {
    pthreadpool_parallelize_1d(pool, run_part, &(struct even_split){count, body, arg}, settings.workers, 0);
}

#include "workloads/all.h"
