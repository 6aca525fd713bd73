#include "sync/deque.h"

#include <stdlib.h>

#define DEQUE_BLOCK_BYTES (DEQUE_BLOCK_JOBS * sizeof(deque_slot))

static deque_slot *deque_new_block(heap *memory) {
    return bobbin__heap_take_one(memory, heap_class_for(DEQUE_BLOCK_BYTES), DEQUE_BLOCK_BYTES);
}

static void deque_free_block(deque_slot *block) {
    bobbin__heap_give_one(block, heap_class_for(DEQUE_BLOCK_BYTES));
}

void bobbin__deque_init(deque *self) {
    self->begin = self->end = (uint32_t)BOBBIN_FIRST_INDEX;
    STORE(&self->head, self->begin, relaxed);
    STORE(&self->tail, self->begin, relaxed);
}

static void deque_map_set(deque_map *map, uint32_t index, deque_slot *block) {
    STORE(&map->blocks[index / DEQUE_BLOCK_JOBS & map->mask], block, release);
}

static deque_slot *deque_shift_block(deque *self) {
    deque_slot *block = deque_own_slot(self, self->begin);
    self->begin += DEQUE_BLOCK_JOBS;
    return block;
}

static bool deque_first_block_is_spent(deque *self) {
    /* Acquire pairs with deque_claim(): those who own the block's jobs have read them. */
    return LOAD(&self->head, acquire) - self->begin >= DEQUE_BLOCK_JOBS;
}

static bool deque_make_room_in_map(deque *self) {
    deque_map *old = LOAD(&self->map, relaxed);
    uint32_t held = (self->end - self->begin) / DEQUE_BLOCK_JOBS;
    if (old && held <= old->mask) return true;
    if (held >= DEQUE_MOST_JOBS / DEQUE_BLOCK_JOBS) return false;
    uint32_t size = old ? 2 * held : DEQUE_FIRST_MAP;
    deque_map *map = calloc(1, sizeof(deque_map) + size * sizeof(ATOMIC(deque_slot *)));
    if (!map) return false;
    map->mask = size - 1;
    map->older = old;
    for (uint32_t index = self->begin; index != self->end; index += DEQUE_BLOCK_JOBS)
        deque_map_set(map, index, deque_own_slot(self, index));
    STORE(&self->map, map, release);
    return true;
}

bool bobbin__deque_extend(deque *self, heap *memory) {
    deque_slot *block = NULL;
    lock_take(&self->resizing);
    if (deque_first_block_is_spent(self))
        block = deque_shift_block(self);
    else if (deque_make_room_in_map(self))
        block = deque_new_block(memory);
    if (block) {
        deque_map_set(LOAD(&self->map, relaxed), self->end, block);
        /* A deque that had no blocks may start in the middle of one. */
        self->begin -= self->begin % DEQUE_BLOCK_JOBS;
        self->end += DEQUE_BLOCK_JOBS - self->end % DEQUE_BLOCK_JOBS;
    }
    lock_drop(&self->resizing);
    return block != NULL;
}

void bobbin__deque_trim(deque *self) {
    lock_take(&self->resizing);
    while (deque_first_block_is_spent(self)) deque_free_block(deque_shift_block(self));
    lock_drop(&self->resizing);
}

void bobbin__deque_clear(deque *self) {
    if (deque_size(self)) return;
    lock_take(&self->resizing);
    while (self->begin != self->end) deque_free_block(deque_shift_block(self));
    /* The head and the tail stay put, or an onlooker's deque_size() might mix an old one with a new one. */
    self->begin = self->end = deque_tail(self);
    self->hand_size = 0;
    for (deque_map *map = EXCHANGE(&self->map, (deque_map *)NULL, relaxed), *older; map; map = older) {
        older = map->older;
        free(map);
    }
    lock_drop(&self->resizing);
}

uint32_t bobbin__deque_take_batch(deque *self, uint32_t most, job *first, deque *into, heap *memory) {
    uint32_t tail = deque_tail(into);
    uint32_t head;
    while (deque_peek(self, first, &head)) {
        /* A batch ends with its block, on either side. Acquire pairs with deque_push(), for the later jobs. */
        uint32_t count = (uint32_t)LOAD(&self->tail, acquire) - head;
        count = MIN_OF(MIN_OF(count, most), DEQUE_BLOCK_JOBS - head % DEQUE_BLOCK_JOBS);
        if (count > 1 && tail == into->end) bobbin__deque_extend(into, memory);
        count = MIN_OF(count, 1 + DEQUE_BLOCK_JOBS - tail % DEQUE_BLOCK_JOBS);
        count = MIN_OF(count, 1 + (into->end - tail));
        if (count > 1) {
            deque_slot *from = deque_slot_at(self, head);
            deque_slot *to = deque_own_slot(into, tail);
            if (!from) continue;
            for (uint32_t i = 1; i < count; i++) deque_write(&to[i - 1], deque_read(&from[i]));
        }
        if (!deque_claim(self, head, count)) continue;
        if (count > 1) STORE(&into->tail, tail + count - 1, seq_cst); /* as in deque_push() */
        return count;
    }
    return 0;
}
