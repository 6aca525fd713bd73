/* Working memory that lasts for one call, and cannot leak. */
#ifndef BOBBIN_ALGO_SCRATCH_H
#define BOBBIN_ALGO_SCRATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Could one object hold `count` elements of `size` bytes? */
static inline bool array_fits(size_t count, size_t size) {
    size_t bytes;
    return !__builtin_mul_overflow(count, size, &bytes) && bytes <= PTRDIFF_MAX;
}

typedef int scratch_fn(void *job, char *scratch);

/* Returns use(job, scratch), where `scratch` is `bytes` long, aligned to a cache line and not zeroed; or else
 * BOBBIN_NO_MEMORY. A little comes from the stack. More is freed even if the thread exits inside `use`. */
int bobbin__with_scratch(size_t bytes, scratch_fn *use, void *job);

#endif
