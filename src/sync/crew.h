/* Lets workers sleep without stranding a task, while a submitter pays for one read of a word that rarely changes.
 *
 * The word counts the searchers: workers that are awake, or about to be, and looking for work. It also has the flag
 * SATURATED: no further worker can be started now, and the monitor is watching.
 *
 * Invariant: while a task is queued, there is a searcher, or SATURATED is set, or someone is about to rebalance (look
 * at every queue under the pool's lock, then summon a searcher or set SATURATED).
 *
 *     submitter                          the last searcher to stop, or whoever clears SATURATED
 *     1. queue the task                  1. change the word
 *     2. read the word                   2. look at every queue
 *     3. if it is zero, rebalance        3. if work is left, rebalance
 *
 * All sequentially consistent, so one side sees the other's step 1.
 *
 * A searcher stops before it claims a job, and each stop is counted. So if all workers are searchers, every queue is
 * empty, and the word has not changed meanwhile, the pool is quiet.
 *
 * Tolerated: waking a worker for a task that another takes first.
 * Rejected: sleeping with a timeout, which turns a lost wake-up into a delay that no test reports. */
#ifndef BOBBIN_SYNC_CREW_H
#define BOBBIN_SYNC_CREW_H

#include "base/atomics.h"

typedef struct {
    atomic_u64 word;
} crew;

#define CREW_SEARCHERS ((uint64_t)0xffff)
#define CREW_SATURATED ((uint64_t)1 << 16)
#define CREW_STOP ((uint64_t)1 << 17)

static inline uint64_t crew_read(crew *self) {
    return LOAD(&self->word, seq_cst);
}

static inline unsigned crew_searchers(uint64_t word) {
    return (unsigned)(word & CREW_SEARCHERS);
}

static inline bool crew_needs_rebalance(crew *self) {
    return !(crew_read(self) & (CREW_SEARCHERS | CREW_SATURATED));
}

/* Returns how many were searching already. */
static inline unsigned crew_start_search(crew *self) {
    return crew_searchers(FETCH_ADD(&self->word, 1, seq_cst));
}

/* Returns whether the caller must now see to any work that it leaves behind. */
static inline bool crew_stop_search(crew *self) {
    return (FETCH_ADD(&self->word, CREW_STOP - 1, seq_cst) & (CREW_SEARCHERS | CREW_SATURATED)) == 1;
}

/* Under the pool's lock. */
static inline void crew_saturate(crew *self) {
    FETCH_OR(&self->word, CREW_SATURATED, relaxed);
}

/* Under the pool's lock. Returns whether the caller must now look for work, there being no searcher to do so. */
static inline bool crew_reconsider(crew *self) {
    uint64_t word = crew_read(self);
    if (word & CREW_SATURATED) word = FETCH_AND(&self->word, ~CREW_SATURATED, seq_cst);
    return crew_searchers(word) == 0;
}

#endif
