/* A scope is something to wait for: a count of unfinished parts, the first failure, and a cancel flag. Groups, tasks
 * with their children, join arms and loops are all scopes.
 *
 * The count and the flags share a word, so the part that finishes last learns in the same step whether anyone sleeps on
 * the scope, and need not touch it again: the waiter may free it at once. */
#ifndef BOBBIN_CORE_SCOPE_H
#define BOBBIN_CORE_SCOPE_H

#include "base/atomics.h"
#include "bobbin.h"

typedef struct {
    atomic_u64 state;
    atomic_i32 code;
    atomic_u32 checked_epoch; /* the pool's cancel epoch when no ancestor was last found cancelled */
} scope;

#define SCOPE_OPEN ((uint64_t)1 << 0) /* unfinished whatever the count */
#define SCOPE_WAITED ((uint64_t)1 << 1)
#define SCOPE_CANCELLED ((uint64_t)1 << 2)
#define SCOPE_FIRST_OWN_BIT 3 /* from here up to the count, bits are for the kind of scope */
#define SCOPE_PART ((uint64_t)1 << 24)
#define SCOPE_PARTS (~(SCOPE_PART - 1))

static inline void scope_init(scope *self, uint64_t state) {
    STORE(&self->state, state, relaxed);
    STORE(&self->code, 0, relaxed);
}

static inline uint64_t scope_state(scope *self) {
    return LOAD(&self->state, relaxed);
}

static inline bool scope_state_is_done(uint64_t state) {
    return !(state & (SCOPE_OPEN | SCOPE_PARTS));
}

static inline bool scope_is_done(scope *self) {
    /* Acquire pairs with the step that finished it, and takes in the code and all that the parts did. */
    return scope_state_is_done(LOAD(&self->state, acquire));
}

/* As scope_is_done(); but if it is not, whoever finishes it will see SCOPE_WAITED. */
static inline bool scope_is_done_or_mark(scope *self) {
    return scope_state_is_done(FETCH_OR(&self->state, SCOPE_WAITED, acquire));
}

static inline bool scope_is_cancelled(scope *self) {
    /* Acquire pairs with the canceller's release, so that a task which sees the flag can see why. */
    return (LOAD(&self->state, acquire) & SCOPE_CANCELLED) != 0;
}

static inline void scope_cancel(scope *self) {
    FETCH_OR(&self->state, SCOPE_CANCELLED, release);
}

static inline int scope_code(scope *self) {
    return LOAD(&self->code, relaxed);
}

/* Keeps the first failure, but lets a real one replace BOBBIN_CANCELLED. Returns whether `code` was kept. */
static inline bool failure_record(atomic_i32 *slot, int code) {
    if (!code) return false;
    int32_t old = LOAD(slot, relaxed);
    while (old == 0 || (old == BOBBIN_CANCELLED && code != BOBBIN_CANCELLED))
        if (CAS(slot, &old, code, relaxed, relaxed)) return true;
    return false;
}

static inline void scope_enter(scope *self) {
    FETCH_ADD(&self->state, SCOPE_PART, relaxed);
}

/* Returns the state before. Acquire as well as release, since the last part to leave goes on to finish the scope. */
static inline uint64_t scope_leave(scope *self, uint64_t parts) {
    return FETCH_SUB(&self->state, parts * SCOPE_PART, acq_rel);
}

static inline bool scope_left_last(uint64_t before, uint64_t parts) {
    return (before & SCOPE_PARTS) == parts * SCOPE_PART;
}

/* Clears SCOPE_OPEN. Returns whether there may be a waiter to wake. */
static inline bool scope_close(scope *self) {
    return (FETCH_SUB(&self->state, SCOPE_OPEN, release) & SCOPE_WAITED) != 0;
}

#endif
