/* Which pool a call means. */
#ifndef BOBBIN_API_CALLER_H
#define BOBBIN_API_CALLER_H

#include "bobbin.h"

/* Resolves a NULL pool, and returns BOBBIN_CLOSED if the caller may not start a loop in it. */
int bobbin__caller_pool(bobbin_pool **pool);
unsigned bobbin__pool_cpus(bobbin_pool *pool);
/* bobbin_for(), remembering the body's cost under `key`. */
int bobbin__for_keyed(bobbin_pool *pool, size_t count, bobbin_range_fn *body, void *arg,
                      const bobbin_loop_options *options, uintptr_t key);

#endif
