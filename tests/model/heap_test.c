/* The slabs. The largest class has one page to a slab, so a few steps reach every edge. */
#include "model.h"
#include "sync/heap.h"

enum { CLASS = HEAP_CLASSES - 1, PAGE_RECORDS = HEAP_PAGE_RECORDS - 1, GIVERS = 2 };

typedef struct {
    heap heap;
    heap_mask shares[GIVERS];
    int givers;
} store;

static void store_ended(heap *memory) {
    model_free(CONTAINER_OF(memory, store, heap));
}

/* Deals the first page out: a few records to one giver, and about as many as are worth listing to the other. The rest
 * go to *kept. */
static store *store_open(heap_mask *kept) {
    store *self = MODEL_NEW(store);
    bobbin__heap_init(&self->heap, store_ended);
    REQUIRE(bobbin__heap_refill(&self->heap, kept, CLASS) && __builtin_popcountll(kept->bits) == PAGE_RECORDS);
    unsigned counts[GIVERS] = {1 + model_choose(2), HEAP_PAGE_WORTH - 2 + model_choose(3)};
    for (unsigned i = 0; i < GIVERS; i++) {
        self->shares[i].base = kept->base;
        while (counts[i]--) self->shares[i].bits |= heap_mask_of(heap_mask_take(kept, CLASS), CLASS).bits;
    }
    return self;
}

/* Two owners of one record, or one whose writes were not handed over, show as a race. */
static void write_records(heap_mask mask) {
    while (mask.bits) ++*(int *)heap_mask_take(&mask, CLASS);
}

static void give_share(void *arg) {
    store *self = arg;
    heap_mask share = self->shares[model_tally(&self->givers, 1) - 1];
    write_records(share);
    bobbin__heap_give_one(heap_mask_take(&share, CLASS), CLASS);
    bobbin__heap_give_mask(&share, CLASS);
}

static void take_and_give(void *arg) {
    store *self = arg;
    heap_cache cache = {0};
    int *record = heap_take(&self->heap, &cache, CLASS, sizeof *record);
    REQUIRE(heap_of(record, CLASS) == &self->heap);
    ++*record;
    write_records(cache.take[CLASS]);
    heap_give(&cache, record, CLASS);
    bobbin__heap_flush(&cache);
}

static void trim(void *arg) {
    bobbin__heap_trim(&((store *)arg)->heap);
}

static void give_beside_refill(void) {
    heap_mask kept;
    store *self = store_open(&kept);
    if (model_choose(2)) bobbin__heap_give_mask(&kept, CLASS);
    TOGETHER(self, give_share, give_share, take_and_give, trim);
    bobbin__heap_give_mask(&kept, CLASS);
    bobbin__heap_trim(&self->heap);
    REQUIRE(LOAD(&self->heap.slab_count, relaxed) == 0);
    bobbin__heap_drop_user(&self->heap);
}

TEST(slab_hands_records_over_and_is_unmapped_only_when_empty) {
    model_check(give_beside_refill, 5000);
}

static void drop_user(void *arg) {
    bobbin__heap_drop_user(&((store *)arg)->heap);
}

static void give_beside_the_end(void) {
    heap_mask kept;
    store *self = store_open(&kept);
    bobbin__heap_give_mask(&kept, CLASS);
    TOGETHER(self, give_share, give_share, drop_user);
}

TEST(heap_ends_once_after_its_last_user_and_its_last_record) {
    model_check(give_beside_the_end, 5000);
}
