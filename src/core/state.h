/* A task's state machine: each transition is one atomic step on its scope's word, and returns what the caller must do.
 *
 *     held --make_ready--> ready --claim--> claimed --start--> started --finish-------> done
 *       |                    |                 |                  |
 *       +-------cancel-------+                 +---> done, unrun  +--rearm--> held (periodic)
 *                |
 *             claimed --> done, unrun; or --doom--> ready, for a worker to claim and end
 *
 * Invariants:
 * 1. Only the one thread that set CLAIMED may run or end the task, until it gives the claim up by doom or rearm.
 * 2. A task that is cancelled before it starts never starts.
 * 3. Whoever takes a place flag off (ADMITTED, BOUNDED) frees that place, so each is freed once.
 * 4. A claimer with no reference gets one in the step that claims, since whoever sees the claim may drop the last.
 *
 * A queue entry is only an invitation to claim. So a waiter or a canceller takes a task wherever it lies, and the entry
 * that is left behind is dropped by whoever comes to it.
 *
 * The word also counts the task's references. So one step can end a task and let go of it, and the holder of the only
 * reference needs no read-modify-write at all. */
#ifndef BOBBIN_CORE_STATE_H
#define BOBBIN_CORE_STATE_H

#include "core/scope.h"

#define TASK_BIT(n) ((uint64_t)1 << (SCOPE_FIRST_OWN_BIT + (n)))
#define TASK_READY TASK_BIT(0)
#define TASK_CLAIMED TASK_BIT(1)
#define TASK_STARTED TASK_BIT(2)
#define TASK_DOOMED TASK_BIT(3)    /* whoever claims it ends it unrun */
#define TASK_TIMED_OUT TASK_BIT(4) /* the cancellation came from its deadline */
#define TASK_OBSERVED TASK_BIT(5)  /* someone has been told its failure */
#define TASK_ADMITTED TASK_BIT(6)  /* holds a place under the pool's capacity */
#define TASK_BOUNDED TASK_BIT(7)   /* holds a place under its queue's capacity */
#define TASK_LISTED TASK_BIT(8)    /* its link is in a ranked list; changes under that lock */
#define TASK_WATCHED TASK_BIT(9)   /* its ties may be in their owners' watch lists */
#define TASK_WATCHES TASK_BIT(10)  /* its link is its own watch list */
#define TASK_URGENT TASK_BIT(11)   /* it has been awaited for long, and goes ahead of the backlog */
#define TASK_QUEUED TASK_BIT(12)   /* its queue can reach it without a reference */
#define TASK_FOLLOWED TASK_BIT(13) /* it may have dependants */
#define TASK_REFERENCE TASK_BIT(14)
#define TASK_REFERENCES (SCOPE_PART - TASK_REFERENCE) /* a few at most, since all its handles share one */
#define TASK_PLACES (TASK_ADMITTED | TASK_BOUNDED)
#define TASK_OF_ONE_RUN (TASK_READY | TASK_CLAIMED | TASK_WATCHES | TASK_URGENT | SCOPE_PARTS)

static inline bool state_is_taken(uint64_t state) {
    return (state & (TASK_CLAIMED | TASK_DOOMED)) != 0;
}

/* Acquire pairs with state_release() and state_finish(): the holder of the only reference sees all that others did. */
static inline uint64_t state_as_holder(scope *self) {
    return LOAD(&self->state, acquire);
}

static inline bool state_has_one_holder(uint64_t state) {
    return (state & TASK_REFERENCES) == TASK_REFERENCE;
}

/* For a task that is not running, and a state from state_as_holder(). False if others may be changing it too: they
 * have a reference, or can reach it through one of these lists. */
static inline bool state_set_if_private(scope *self, uint64_t old, uint64_t next) {
    if ((old & (TASK_REFERENCES | TASK_WATCHED | TASK_LISTED | TASK_QUEUED)) != TASK_REFERENCE) return false;
    STORE(&self->state, next, relaxed);
    return true;
}

static inline void state_retain(scope *self) {
    FETCH_ADD(&self->state, TASK_REFERENCE, relaxed);
}

/* Returns true to the last holder, who may then free the task. */
static inline bool state_release(scope *self) {
    return state_has_one_holder(state_as_holder(self)) ||
           state_has_one_holder(FETCH_SUB(&self->state, TASK_REFERENCE, acq_rel));
}

/* Sets `flags`, unless the task has been claimed. Release publishes the task to the acquire in state_claim(). */
static inline bool state_offer(scope *self, uint64_t flags) {
    for (uint64_t old; !((old = state_as_holder(self)) & TASK_CLAIMED);)
        if (state_set_if_private(self, old, old | flags) || CAS(&self->state, &old, old | flags, release, relaxed))
            return true;
    return false;
}

/* Claims a ready task. With `start`, also starts it, unless it is cancelled or doomed. Returns the state before with
 * TASK_STARTED saying whether this call started it, or 0 if the claim failed. */
static inline uint64_t state_claim(scope *self, bool start) {
    for (uint64_t old; ((old = state_as_holder(self)) & (TASK_READY | TASK_CLAIMED)) == TASK_READY;) {
        uint64_t started = start && !(old & (SCOPE_CANCELLED | TASK_DOOMED)) ? TASK_STARTED | SCOPE_PART : 0;
        uint64_t next = (old & ~TASK_PLACES) | TASK_CLAIMED | started;
        if (state_set_if_private(self, old, next) || CAS(&self->state, &old, next, acquire, relaxed))
            return (old & ~TASK_STARTED) | (started & TASK_STARTED);
    }
    return 0;
}

/* Starts a claimed task, whose function then counts as one part of its scope. False if it must end unrun. */
static inline bool state_start(scope *self) {
    for (uint64_t old; !((old = state_as_holder(self)) & (SCOPE_CANCELLED | TASK_DOOMED));) {
        uint64_t next = old | TASK_STARTED | SCOPE_PART;
        if (state_set_if_private(self, old, next) || CAS(&self->state, &old, next, relaxed, relaxed)) return true;
    }
    return false;
}

/* The task's function has returned. True if no child is left, so the caller must finish the task; the function's own
 * part may then still be counted. Acquire pairs with the children's scope_leave(). */
static inline bool state_return(scope *self) {
    return scope_left_last(LOAD(&self->state, acquire), 1) || scope_left_last(scope_leave(self, 1), 1);
}

/* For the holder of a handle, before it adds a dependant. False if the task is done, and then acquires its results. */
static inline bool state_follow(scope *self) {
    uint64_t state = LOAD(&self->state, acquire);
    if (!(state & TASK_FOLLOWED) && !scope_state_is_done(state)) state = FETCH_OR(&self->state, TASK_FOLLOWED, acquire);
    return !scope_state_is_done(state);
}

/* Does state_finish() leave its caller's reference, to free the task or to tell its dependants? */
static inline bool state_finish_keeps(uint64_t before) {
    return state_has_one_holder(before) || before & TASK_FOLLOWED;
}

/* Makes a claimed task done, if there is anyone to see it, and returns the state before. Release pairs with
 * scope_is_done(). */
static inline uint64_t state_finish(scope *self) {
    for (;;) {
        uint64_t old = state_as_holder(self);
        uint64_t next = (old & ~(SCOPE_OPEN | SCOPE_PARTS)) - (old & TASK_FOLLOWED ? 0 : TASK_REFERENCE);
        if (state_has_one_holder(old) || CAS(&self->state, &old, next, release, relaxed)) return old;
    }
}

/* Sets SCOPE_CANCELLED and `why`, and claims the task if nobody has. Returns the state before: unless state_is_taken()
 * of that, the caller has a new reference and must end the task. */
static inline uint64_t state_cancel(scope *self, uint64_t why) {
    uint64_t old = scope_state(self);
    for (;;) {
        uint64_t next = old | SCOPE_CANCELLED | (old & SCOPE_CANCELLED ? 0 : why);
        if (!state_is_taken(old)) next = ((next & ~TASK_PLACES) | TASK_CLAIMED) + TASK_REFERENCE;
        /* Release is for scope_is_cancelled(); acquire pairs with state_rearm(). */
        if (CAS(&self->state, &old, next, acq_rel, relaxed)) return old;
    }
}

/* Claims a task only if nobody has, ready or not; `retain` adds a reference too. Returns the state before, or 0. */
static inline uint64_t state_seize(scope *self, bool retain) {
    uint64_t added = TASK_CLAIMED + (retain ? TASK_REFERENCE : 0);
    uint64_t old = scope_state(self);
    while (!state_is_taken(old))
        if (CAS(&self->state, &old, (old & ~TASK_PLACES) + added, acquire, relaxed)) return old;
    return 0;
}

/* Gives up the claim on a task that will not run, so that a worker may end it. Release publishes its code. */
static inline void state_doom(scope *self) {
    uint64_t old = scope_state(self);
    while (!CAS(&self->state, &old, (old & ~TASK_CLAIMED) | TASK_DOOMED | TASK_READY, release, relaxed)) continue;
}

/* Gives up the claim on a periodic task between runs. False if it was cancelled: the claim is then kept. */
static inline bool state_rearm(scope *self) {
    uint64_t old = scope_state(self);
    while (!(old & SCOPE_CANCELLED))
        if (CAS(&self->state, &old, old & ~TASK_OF_ONE_RUN, release, relaxed)) return true;
    return false;
}

#endif
