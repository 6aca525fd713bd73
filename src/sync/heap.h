/* Small records without malloc, and without a lock or a shared write for each.
 *
 * A slab is a mapping of one size class, aligned to its size, so an address finds its slab and its heap. A page is 64
 * neighbouring records, and a bit mask of the free ones. A thread's cache holds one mask to take from and one to give
 * back, so records go out in address order and a free never touches the record.
 *
 * Invariants, all under the heap's lock:
 * 1. A page is in its class's list exactly while HEAP_PAGE_WORTH or more of its records are free.
 * 2. A slab's `whole_pages` counts its pages with every record free.
 * A give that changes neither is one compare-and-swap, after which it does not touch the slab.
 *
 * The heap lives while it has a user or a record out, which is how handles outlive their pool. */
#ifndef BOBBIN_SYNC_HEAP_H
#define BOBBIN_SYNC_HEAP_H

#include "base/list.h"
#include "sync/lock.h"

#if defined(__SANITIZE_ADDRESS__)
#define HEAP_ALWAYS_MALLOC /* so that the sanitizer sees each record's life */
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define HEAP_ALWAYS_MALLOC
#endif
#endif

enum {
    HEAP_SLAB_BYTES = 256 * 1024,
    HEAP_SMALLEST = 64,
    HEAP_CLASSES = 7, /* 64 bytes, doubling up to 4096 */
    HEAP_MALLOCED = HEAP_CLASSES,
    HEAP_PAGE_RECORDS = 64,
    HEAP_PAGE_WORTH = 16,
    HEAP_PREFETCH_RECORDS = 8,
};

typedef struct heap {
    lock guard;
    bool thrifty; /* from a trim until the next demand: a slab goes back as soon as it is empty */
    size_t users;
    atomic_u32 slab_count;
    list_node slabs, pages[HEAP_CLASSES];
    void (*on_end)(struct heap *);
} heap;

typedef struct {
    char *base;
    uint64_t bits;
} heap_mask;

/* All zero is empty. */
typedef struct {
    heap_mask take[HEAP_CLASSES], give[HEAP_CLASSES];
} heap_cache;

/* Expects zeroed memory. The caller is the first user. */
void bobbin__heap_init(heap *self, void (*on_end)(heap *));
void bobbin__heap_add_user(heap *self);
void bobbin__heap_drop_user(heap *self);
/* Returns empty slabs to the system. */
void bobbin__heap_trim(heap *self);
/* Only a user may have a cache, and it flushes it before it goes. */
void bobbin__heap_flush(heap_cache *cache);

/* For those without a cache. Records are aligned to a cache line. */
void *bobbin__heap_take_one(heap *self, unsigned size_class, size_t bytes);
void bobbin__heap_give_one(void *record, unsigned size_class);

bool bobbin__heap_refill(heap *self, heap_mask *mask, unsigned size_class);
void bobbin__heap_give_mask(heap_mask *mask, unsigned size_class);

static inline unsigned heap_class_for(size_t bytes) {
#ifdef HEAP_ALWAYS_MALLOC
    (void)bytes;
    return HEAP_MALLOCED;
#else
    unsigned size_class = 0;
    while (size_class < HEAP_CLASSES && (size_t)HEAP_SMALLEST << size_class < bytes) size_class++;
    return size_class;
#endif
}

/* Slabs and malloced records both begin with a pointer to their heap. */
static inline heap *heap_of(void *record, unsigned size_class) {
    size_t back = size_class == HEAP_MALLOCED ? CACHE_LINE : (uintptr_t)record % HEAP_SLAB_BYTES;
    return *(heap **)(void *)((char *)record - back);
}

static inline void *heap_mask_take(heap_mask *mask, unsigned size_class) {
    size_t index = (size_t)__builtin_ctzll(mask->bits);
    mask->bits &= mask->bits - 1;
    return mask->base + (index * HEAP_SMALLEST << size_class);
}

static inline heap_mask heap_mask_of(void *record, unsigned size_class) {
    size_t offset = (uintptr_t)record & (((size_t)HEAP_PAGE_RECORDS * HEAP_SMALLEST << size_class) - 1);
    heap_mask mask = {(char *)record - offset, (uint64_t)1 << (offset / HEAP_SMALLEST >> size_class)};
    return mask;
}

static ALWAYS_INLINE void heap_prefetch(uintptr_t record, unsigned size_class) {
    prefetch_for_write((void *)record);
    if (size_class) prefetch_for_write((void *)(record + CACHE_LINE));
    if (size_class > 1) prefetch_for_write((void *)(record + (uintptr_t)2 * CACHE_LINE));
}

/* Records go out in address order, so a thread that has come to one will soon want those after it, which another core
 * may have written last. */
static ALWAYS_INLINE void heap_prefetch_ahead(const void *record, unsigned size_class) {
    heap_prefetch((uintptr_t)record + ((size_t)HEAP_PREFETCH_RECORDS * HEAP_SMALLEST << size_class), size_class);
}

static inline void *heap_take(heap *self, heap_cache *cache, unsigned size_class, size_t bytes) {
    if (UNLIKELY(size_class == HEAP_MALLOCED)) return bobbin__heap_take_one(self, size_class, bytes);
    heap_mask *mask = &cache->take[size_class];
    if (UNLIKELY(!mask->bits) && !bobbin__heap_refill(self, mask, size_class)) return NULL;
    void *record = heap_mask_take(mask, size_class);
    heap_prefetch_ahead(record, size_class);
    return record;
}

static inline void heap_give(heap_cache *cache, void *record, unsigned size_class) {
    if (UNLIKELY(size_class == HEAP_MALLOCED)) {
        bobbin__heap_give_one(record, size_class);
        return;
    }
    heap_mask one = heap_mask_of(record, size_class);
    heap_mask *mask = one.base == cache->take[size_class].base ? &cache->take[size_class] : &cache->give[size_class];
    if (mask->base != one.base) {
        bobbin__heap_give_mask(mask, size_class);
        mask->base = one.base;
    }
    mask->bits |= one.bits;
}

#endif
