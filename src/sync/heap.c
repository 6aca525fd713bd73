#include "sync/heap.h"

typedef struct {
    atomic_u64 free;
    list_node node;
} heap_page;

typedef struct {
    heap *owner;
    unsigned size_class;
    OWN_LINE list_node node;
    unsigned whole_pages;
    heap_page pages[HEAP_SLAB_BYTES / HEAP_SMALLEST / HEAP_PAGE_RECORDS];
} heap_slab;

static heap_slab *slab_of(void *address) {
    return (heap_slab *)(void *)((char *)address - (uintptr_t)address % HEAP_SLAB_BYTES);
}

static size_t slab_page_bytes(unsigned size_class) {
    return (size_t)HEAP_PAGE_RECORDS * HEAP_SMALLEST << size_class;
}

static unsigned slab_page_count(const heap_slab *slab) {
    return (unsigned)(HEAP_SLAB_BYTES / slab_page_bytes(slab->size_class));
}

/* The slab's header takes the place of the first records. */
static uint64_t slab_whole_mask(const heap_slab *slab, const heap_page *page) {
    size_t record = (size_t)HEAP_SMALLEST << slab->size_class;
    return page == slab->pages ? UINT64_MAX << (sizeof *slab + record - 1) / record : UINT64_MAX;
}

static bool page_is_worth_listing(uint64_t free) {
    return __builtin_popcountll(free) >= HEAP_PAGE_WORTH;
}

static void slab_add(heap *self, heap_slab *slab, unsigned size_class) {
    slab->owner = self;
    slab->size_class = size_class;
    slab->whole_pages = slab_page_count(slab);
    for (unsigned i = 0; i < slab->whole_pages; i++) {
        STORE(&slab->pages[i].free, slab_whole_mask(slab, &slab->pages[i]), relaxed);
        list_append(&self->pages[size_class], &slab->pages[i].node);
    }
    list_append(&self->slabs, &slab->node);
    BUMP(&self->slab_count, 1);
}

/* Moves an empty slab to `doomed`, to be unmapped outside the lock. */
static void slab_retire_if_empty(heap *self, heap_slab *slab, list_node *doomed) {
    if (slab->whole_pages != slab_page_count(slab)) return;
    for (unsigned i = 0; i < slab->whole_pages; i++) list_remove(&slab->pages[i].node);
    list_remove(&slab->node);
    list_append(doomed, &slab->node);
    BUMP(&self->slab_count, UINT32_MAX);
}

static void heap_retire_empty_slabs(heap *self, list_node *doomed) {
    self->thrifty = true;
    for (list_node *node = self->slabs.next, *next; node != &self->slabs; node = next) {
        next = node->next;
        slab_retire_if_empty(self, slab_of(node), doomed);
    }
}

static void heap_unlock_and_unmap(heap *self, list_node *doomed) {
    bool ended = self->users == 0 && list_is_empty(&self->slabs);
    lock_drop(&self->guard);
    for (list_node *node = doomed->next, *next; node != doomed; node = next) {
        next = node->next;
        bobbin__os_unmap(slab_of(node), HEAP_SLAB_BYTES);
    }
    if (ended) self->on_end(self);
}

void bobbin__heap_init(heap *self, void (*on_end)(heap *)) {
    self->users = 1;
    self->on_end = on_end;
    list_init(&self->slabs);
    for (unsigned i = 0; i < HEAP_CLASSES; i++) list_init(&self->pages[i]);
}

void bobbin__heap_add_user(heap *self) {
    lock_take(&self->guard);
    self->users++;
    lock_drop(&self->guard);
}

void bobbin__heap_drop_user(heap *self) {
    list_node doomed;
    list_init(&doomed);
    lock_take(&self->guard);
    if (--self->users == 0) heap_retire_empty_slabs(self, &doomed);
    heap_unlock_and_unmap(self, &doomed);
}

void bobbin__heap_trim(heap *self) {
    list_node doomed;
    list_init(&doomed);
    lock_take(&self->guard);
    heap_retire_empty_slabs(self, &doomed);
    heap_unlock_and_unmap(self, &doomed);
}

bool bobbin__heap_refill(heap *self, heap_mask *mask, unsigned size_class) {
    lock_take(&self->guard);
    self->thrifty = false;
    if (list_is_empty(&self->pages[size_class])) {
        lock_drop(&self->guard);
        heap_slab *fresh = (heap_slab *)bobbin__os_map(HEAP_SLAB_BYTES);
        if (!fresh) return false;
        lock_take(&self->guard);
        slab_add(self, fresh, size_class);
    }
    heap_page *page = CONTAINER_OF(self->pages[size_class].next, heap_page, node);
    heap_slab *slab = slab_of(page);
    list_remove(&page->node);
    /* Acquire pairs with the release in bobbin__heap_give_mask(): the records' last owners are done with them. */
    mask->bits = EXCHANGE(&page->free, 0, acquire);
    mask->base = (char *)slab + (size_t)(page - slab->pages) * slab_page_bytes(size_class);
    if (mask->bits == slab_whole_mask(slab, page)) slab->whole_pages--;
    lock_drop(&self->guard);
    return true;
}

void bobbin__heap_give_mask(heap_mask *mask, unsigned size_class) {
    uint64_t bits = mask->bits;
    if (!bits) return;
    mask->bits = 0;
    heap_slab *slab = slab_of(mask->base);
    heap_page *page = &slab->pages[(size_t)(mask->base - (char *)slab) / slab_page_bytes(size_class)];
    uint64_t whole = slab_whole_mask(slab, page);
    uint64_t before = LOAD(&page->free, relaxed);
    while ((before | bits) != whole && page_is_worth_listing(before) == page_is_worth_listing(before | bits))
        if (CAS(&page->free, &before, before | bits, release, relaxed)) return;

    heap *self = slab->owner;
    list_node doomed;
    list_init(&doomed);
    lock_take(&self->guard);
    /* Acquire, since this may be the give that unmaps what the others released. The lock releases. */
    before = FETCH_OR(&page->free, bits, acquire);
    if (!page_is_worth_listing(before) && page_is_worth_listing(before | bits))
        list_prepend(&self->pages[size_class], &page->node);
    if ((before | bits) == whole) {
        slab->whole_pages++;
        if (self->thrifty) slab_retire_if_empty(self, slab, &doomed);
    }
    heap_unlock_and_unmap(self, &doomed);
}

void bobbin__heap_flush(heap_cache *cache) {
    for (unsigned i = 0; i < HEAP_CLASSES; i++) {
        bobbin__heap_give_mask(&cache->take[i], i);
        bobbin__heap_give_mask(&cache->give[i], i);
    }
}

void *bobbin__heap_take_one(heap *self, unsigned size_class, size_t bytes) {
    if (size_class == HEAP_MALLOCED) {
        heap **header = (heap **)bobbin__os_alloc_aligned(CACHE_LINE + bytes);
        if (!header) return NULL;
        *header = self;
        bobbin__heap_add_user(self);
        return (char *)header + CACHE_LINE;
    }
    heap_mask mask;
    if (!bobbin__heap_refill(self, &mask, size_class)) return NULL;
    void *record = heap_mask_take(&mask, size_class);
    bobbin__heap_give_mask(&mask, size_class);
    return record;
}

void bobbin__heap_give_one(void *record, unsigned size_class) {
    if (size_class == HEAP_MALLOCED) {
        heap *self = heap_of(record, size_class);
        bobbin__os_free_aligned((char *)record - CACHE_LINE);
        bobbin__heap_drop_user(self);
        return;
    }
    heap_mask mask = heap_mask_of(record, size_class);
    bobbin__heap_give_mask(&mask, size_class);
}
