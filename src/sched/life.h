/* A pool's beginning and end, and the process's list of pools.
 *
 * A pool ends when its service thread does. Its memory lasts until the last group, queue, seat and task has let go, so
 * a thread that is still on its way out of a call, or that holds a handle, touches nothing that was freed. */
#ifndef BOBBIN_SCHED_LIFE_H
#define BOBBIN_SCHED_LIFE_H

#include "sched/pool.h"

int bobbin__pool_new(bobbin_pool_options options, bool is_shared, bobbin_pool **out);
/* Checks the sizes and fills in their defaults. */
int bobbin__pool_settle_size(pool_size *size, size_t stack_size, bool is_shared);
bool bobbin__pool_wait_quiet(bobbin_pool *pool, uint64_t timeout_ns);
void bobbin__pool_close(bobbin_pool *pool, pool_phase phase);
bool bobbin__pool_wait_stopped(bobbin_pool *pool, uint64_t timeout_ns);
void bobbin__pool_destroy(bobbin_pool *pool);
/* The last thing that the service thread does. */
void bobbin__pool_end(bobbin_pool *pool);
void bobbin__pool_release(bobbin_pool *pool);

/* ---- process.c ---- */
bool bobbin__process_add(bobbin_pool *pool);
void bobbin__process_remove(bobbin_pool *pool);
/* Calls `visit` for each pool of this process, under a lock that keeps them from being freed. */
void bobbin__process_each(void (*visit)(bobbin_pool *));
int bobbin__shared_pool(bobbin_pool **out);

extern ATOMIC(bobbin_pool *) bobbin__the_shared_pool;

static inline bobbin_pool *shared_pool_if_made(void) {
    /* Acquire pairs with the release in bobbin__shared_pool(). */
    return LOAD(&bobbin__the_shared_pool, acquire);
}

#endif
