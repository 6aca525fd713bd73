#ifndef BOBBIN_API_DEFAULT_POOL_H
#define BOBBIN_API_DEFAULT_POOL_H

#include "sched/life.h"
#include "sched/thread.h"

/* Turns a NULL pool into the running task's, or the shared one. */
static ALWAYS_INLINE int pool_or_default(bobbin_pool **pool) {
    if (*pool) return 0;
    if (LIKELY(bobbin__self.frame)) {
        *pool = bobbin__self.frame->where.pool;
        return 0;
    }
    bobbin_pool *shared = NULL;
    int code = bobbin__shared_pool(&shared);
    *pool = shared;
    return code;
}

/* The same, and refuses a pool that is closed to the caller. Its own tasks may go on while it shuts down. */
static ALWAYS_INLINE int open_pool_or_default(bobbin_pool **pool) {
    int code = pool_or_default(pool);
    if (UNLIKELY(code)) return code;
    if (UNLIKELY(pool_is_forked(*pool) || (!pool_is_open(*pool) && !bobbin__is_inside(*pool)))) return BOBBIN_CLOSED;
    return 0;
}

#endif
