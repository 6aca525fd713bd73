/* A lock-free queue of two-word jobs, with one owner and any number of thieves.
 *
 * The owner pushes at the tail. Thieves take the oldest by moving the head. A deque is used in one of two ways:
 *   as a stack  the owner also pops at the tail, and thieves take one job at a time (Chase and Lev);
 *   as a line   nobody pops, so a thief may take a batch. A batch is unsafe against pops, which claim only the last
 *               job through the head.
 *
 *     pop                                steal
 *     1. lower the tail                  1. read the head
 *     2. read the head                   2. read the tail, then the job
 *     3. if one job was left, race       3. move the head from the value that it read
 *        for it through the head
 *
 * All of these are sequentially consistent, so a pop and a steal cannot both miss the other's step.
 *
 * An outside thread's line keeps that thread's lease (gate.h) in its tail's word, so that one atomic step both takes a
 * place and publishes a job. Others revoke the lease at any time, so every push on such a line is a read-modify-write.
 *
 * Jobs lie in blocks, found through a circular map. Growing copies no job, and a block that the head has passed is
 * reused at the tail, so a queued job costs its own two words. A thief reads before it owns: what it reads may be stale
 * or reused, but then the head has moved, and its claim fails. So blocks are freed only while there is no thief.
 *
 * Tolerated: a thief that stalls while exactly 2^32 jobs pass.
 * Rejected: a ring that doubles, which holds up to four times the memory; linked blocks, which need reclamation. */
#ifndef BOBBIN_SYNC_DEQUE_H
#define BOBBIN_SYNC_DEQUE_H

#include "sync/heap.h"

#ifndef DEQUE_BLOCK_JOBS
#define DEQUE_BLOCK_JOBS 256U
#endif
#ifndef DEQUE_FIRST_MAP
#define DEQUE_FIRST_MAP 4U
#endif
#define DEQUE_PREFETCH_BYTES 512U
#define DEQUE_MOST_JOBS (1U << 30)

typedef struct {
    uintptr_t what;
    void *arg;
} job;

typedef struct {
    atomic_word what;
    ATOMIC(void *) arg;
} deque_slot;

typedef struct deque_map {
    uint32_t mask;
    struct deque_map *older; /* kept, since a thief may still be reading it */
    ATOMIC(deque_slot *) blocks[];
} deque_map;

typedef struct {
    OWN_LINE atomic_u32 head;
    OWN_LINE atomic_u64 tail; /* the low half; the high half is zero, or a lease */
    ATOMIC(deque_map *) map;
    uint32_t begin, end; /* the indices that have blocks */
    lock resizing;       /* keeps a trim from the owner's visit to a new block */
    /* The block that the owner used last. Between two fences, a walk through the map would be most of the time. */
    uint32_t hand_begin, hand_size;
    deque_slot *hand;
} deque;

/* Expects zeroed memory. */
void bobbin__deque_init(deque *self);
/* Frees the blocks that the head has passed. There must be no thief, and the owner may push but not pop. */
void bobbin__deque_trim(deque *self);
/* Frees all memory if the deque is empty. There must be no thief, and the owner must be away. */
void bobbin__deque_clear(deque *self);
bool bobbin__deque_extend(deque *self, heap *memory);
/* Takes up to `most` of a line's oldest jobs, and returns how many. The first goes to *first, and the rest to the
 * caller's own empty line `into`. Returns 0 if there are none. */
uint32_t bobbin__deque_take_batch(deque *self, uint32_t most, job *first, deque *into, heap *memory);

static ALWAYS_INLINE uint32_t deque_tail(deque *self) {
    return (uint32_t)LOAD(&self->tail, relaxed);
}

/* An estimate. Sequentially consistent, so it can be the look that follows a fence in a sleep protocol. */
static inline uint32_t deque_size(deque *self) {
    uint32_t head = LOAD(&self->head, seq_cst);
    uint32_t size = (uint32_t)LOAD(&self->tail, seq_cst) - head;
    return size > UINT32_MAX / 2 ? 0 : size;
}

/* NULL only for an index that the head has passed. */
static inline deque_slot *deque_slot_at(deque *self, uint32_t index) {
    /* These pair with the releases in bobbin__deque_extend(), for a thief whose tail is older than the map. */
    deque_map *map = LOAD(&self->map, acquire);
    deque_slot *block = LOAD(&map->blocks[index / DEQUE_BLOCK_JOBS & map->mask], acquire);
    return block ? block + index % DEQUE_BLOCK_JOBS : NULL;
}

static inline deque_slot *deque_own_slot(deque *self, uint32_t index) {
    deque_map *map = LOAD(&self->map, relaxed);
    return LOAD(&map->blocks[index / DEQUE_BLOCK_JOBS & map->mask], relaxed) + index % DEQUE_BLOCK_JOBS;
}

static inline job deque_read(deque_slot *slot) {
    job item = {LOAD(&slot->what, relaxed), LOAD(&slot->arg, relaxed)};
    return item;
}

static inline void deque_write(deque_slot *slot, job item) {
    STORE(&slot->what, item.what, relaxed);
    STORE(&slot->arg, item.arg, relaxed);
}

static ALWAYS_INLINE bool deque_is_at_hand(const deque *self, uint32_t index) {
    return index - self->hand_begin < self->hand_size;
}

/* For the owner, and an index that has a block. */
static ALWAYS_INLINE deque_slot *deque_slot_at_hand(deque *self, uint32_t index) {
    if (UNLIKELY(!deque_is_at_hand(self, index))) {
        self->hand_begin = index - index % DEQUE_BLOCK_JOBS;
        self->hand_size = DEQUE_BLOCK_JOBS;
        self->hand = deque_own_slot(self, self->hand_begin);
    }
    return self->hand + index % DEQUE_BLOCK_JOBS;
}

/* For the owner, with a tail that is at hand. */
static ALWAYS_INLINE void deque_push_at(deque *self, uint32_t tail, job item) {
    deque_write(self->hand + tail % DEQUE_BLOCK_JOBS, item);
    /* Publishes the job to deque_peek(), and is the submitter's fence in the protocols of roster.h and crew.h. */
    STORE(&self->tail, tail + 1, seq_cst);
}

/* For the owner. Thieves last read the slots to come, and each push would wait for its own in turn. */
static ALWAYS_INLINE void deque_prefetch_ahead(deque *self, uint32_t tail) {
    prefetch_for_write((void *)((uintptr_t)(self->hand + tail % DEQUE_BLOCK_JOBS) + DEQUE_PREFETCH_BYTES));
}

/* For the owner. Brings the tail to hand, or returns false if there is no memory. */
static ALWAYS_INLINE bool deque_prepare_push(deque *self, uint32_t tail, heap *memory) {
    if (UNLIKELY(!deque_is_at_hand(self, tail))) {
        if (tail == self->end && !bobbin__deque_extend(self, memory)) return false;
        deque_slot_at_hand(self, tail);
    }
    deque_prefetch_ahead(self, tail);
    return true;
}

static ALWAYS_INLINE bool deque_push(deque *self, job item, heap *memory) {
    uint32_t tail = deque_tail(self);
    if (!deque_prepare_push(self, tail, memory)) return false;
    deque_push_at(self, tail, item);
    return true;
}

/* For a line with a lease, whose tail is at hand. Pushes and sets the lease to that in `next`, unless the word is no
 * longer `seen`. Ordered as deque_push_at(). */
static ALWAYS_INLINE bool deque_push_if_unchanged(deque *self, uint64_t seen, uint64_t next, job item) {
    deque_write(self->hand + seen % DEQUE_BLOCK_JOBS, item);
    return CAS(&self->tail, &seen, next >> 32 << 32 | ((uint32_t)seen + 1), seq_cst, relaxed);
}

/* deque_push(), for a line with a lease. */
static ALWAYS_INLINE bool deque_push_keeping_lease(deque *self, job item, heap *memory) {
    if (!deque_prepare_push(self, deque_tail(self), memory)) return false;
    for (;;) {
        uint64_t seen = LOAD(&self->tail, relaxed);
        if (LIKELY(deque_push_if_unchanged(self, seen, seen, item))) return true;
    }
}

static ALWAYS_INLINE bool deque_claim(deque *self, uint32_t index, uint32_t count) {
    /* Also releases the slots to the acquire in bobbin__deque_extend(), which reuses them. */
    return CAS(&self->head, &index, index + count, seq_cst, relaxed);
}

/* For the owner of a stack. */
static ALWAYS_INLINE bool deque_pop(deque *self, job *out) {
    uint32_t tail = deque_tail(self);
    uint32_t head = LOAD(&self->head, relaxed);
    if (tail == head) return false;
    uint32_t last = tail - 1;
    *out = deque_read(deque_slot_at_hand(self, last));
    if (head == last) return deque_claim(self, last, 1);
    STORE(&self->tail, last, seq_cst);
    head = LOAD(&self->head, seq_cst);
    if (LIKELY((int32_t)(last - head) > 0)) return true;
    bool won = head == last && deque_claim(self, last, 1);
    STORE(&self->tail, tail, relaxed);
    return won;
}

/* Takes the oldest job, for the owner of a line. */
static ALWAYS_INLINE bool deque_shift(deque *self, job *out) {
    for (uint32_t head; (head = LOAD(&self->head, relaxed)) != deque_tail(self);) {
        *out = deque_read(deque_slot_at_hand(self, head));
        if (LIKELY(deque_claim(self, head, 1))) return true;
    }
    return false;
}

/* Reads the oldest job and its index, which deque_claim() turns into ownership. Until then the job may be garbage. */
static ALWAYS_INLINE bool deque_peek(deque *self, job *out, uint32_t *index) {
    for (;;) {
        *index = LOAD(&self->head, seq_cst);
        if ((int32_t)((uint32_t)LOAD(&self->tail, seq_cst) - *index) <= 0) return false;
        deque_slot *slot = deque_slot_at(self, *index);
        if (UNLIKELY(!slot)) continue;
        *out = deque_read(slot);
        return true;
    }
}

/* Takes the oldest job. False only if the deque was empty. */
static ALWAYS_INLINE bool deque_steal(deque *self, job *out) {
    uint32_t index;
    while (deque_peek(self, out, &index))
        if (LIKELY(deque_claim(self, index, 1))) return true;
    return false;
}

#endif
