/* What reduce and scan share: the indices cut into blocks, each with a value of its own.
 *
 * The cut depends on `count` and `grain` alone, which is what makes results repeatable. Who runs which block is left
 * to a loop over the blocks, which measures them: so a few long ones spread out, and cheap ones stay on the caller. */
#ifndef BOBBIN_ALGO_BLOCKS_H
#define BOBBIN_ALGO_BLOCKS_H

#include "base/compiler.h"
#include "bobbin.h"

#include <string.h>

#define BLOCK_ALIGNMENT 16 /* long blocks are whole vectors and cache lines */

typedef struct {
    size_t count;  /* of indices */
    size_t length; /* of each block but the last */
    size_t blocks;
} block_cut;

/* Cuts `count` indices into about `wanted` blocks, and never more, of at least `grain`. */
static inline block_cut cut_into_blocks(size_t count, size_t wanted, size_t grain) {
    if (count == 0) return (block_cut){0, 1, 0};
    size_t length = (count - 1) / wanted + 1;
    if (length > 2 * BLOCK_ALIGNMENT && length < count) length += -length % BLOCK_ALIGNMENT;
    length = MAX_OF(length, MAX_OF(grain, 1));
    return (block_cut){count, length, (count - 1) / length + 1};
}

static inline size_t block_begin(const block_cut *cut, size_t block) {
    return block * cut->length;
}

static inline size_t block_end(const block_cut *cut, size_t block) {
    return block + 1 < cut->blocks ? block_begin(cut, block + 1) : cut->count;
}

/* The cost of a block is learnt for each function and each power of two of its length. */
static inline uintptr_t block_key(const block_cut *cut, uintptr_t function) {
    return function + (uintptr_t)__builtin_clzll(cut->length) * 0x9e3779b1U;
}

static inline void copy_value(void *to, const void *from, size_t size) {
    /* With a constant size there is no call. */
    if (size == 8) {
        memcpy(to, from, 8);
    } else if (size == 4) {
        memcpy(to, from, 4);
    } else {
        memcpy(to, from, size);
    }
}

/* Small values lie side by side, and a callback may write to its own for every index. So it gets a copy on its
 * thread's stack, where no other thread's shares the cache line. */
typedef struct {
    _Alignas(CACHE_LINE) char bytes[2 * CACHE_LINE];
} private_value;

/* Returns a copy of `start` to work on, which value_close() then leaves at `home`. */
static inline void *value_open(private_value *spare, void *home, const void *start, size_t size) {
    void *value = size <= sizeof *spare ? spare : home;
    if (value != start) copy_value(value, start, size);
    return value;
}

static inline void value_close(const void *value, void *home, size_t size) {
    if (value != home) copy_value(home, value, size);
}

#endif
