/* The tasks that wait for one task: a lock-free stack of edges, which is sealed when the task finishes.
 * An edge is either pushed before the seal, and the finisher gets it; or refused, and its owner reads the code. */
#ifndef BOBBIN_CORE_DEPENDANTS_H
#define BOBBIN_CORE_DEPENDANTS_H

#include "base/atomics.h"

#include <stddef.h>

typedef struct edge {
    struct edge *next;
    void *dependant;
} edge;

typedef struct {
    ATOMIC(edge *) newest; /* the list's own address once it is sealed */
} dependants;

static inline edge *dependants_seal_mark(dependants *self) {
    return (edge *)(void *)self;
}

static inline bool dependants_add(dependants *self, edge *added) {
    /* The acquires pair with dependants_seal(), for the finished task's results. The release publishes the edge. */
    edge *newest = LOAD(&self->newest, acquire);
    while (newest != dependants_seal_mark(self)) {
        added->next = newest;
        if (CAS(&self->newest, &newest, added, acq_rel, acquire)) return true;
    }
    return false;
}

/* Returns the edges, oldest first. `alone`: every call to dependants_add() happened before this one. */
static inline edge *dependants_seal(dependants *self, bool alone) {
    edge *oldest = NULL;
    edge *newest = alone ? LOAD(&self->newest, relaxed) : EXCHANGE(&self->newest, dependants_seal_mark(self), acq_rel);
    for (edge *each = newest, *next; each; each = next) {
        next = each->next;
        each->next = oldest;
        oldest = each;
    }
    return oldest;
}

/* Takes the caller's share off a count of predecessors or handles. True for the one call that leaves none, which need
 * not write; acquire and release make that caller see all that the others did. */
static inline bool count_down_to_last(atomic_u32 *pending, uint32_t count) {
    return LOAD(pending, acquire) == count || FETCH_SUB(pending, count, acq_rel) == count;
}

#endif
