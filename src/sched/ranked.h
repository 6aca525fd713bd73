/* One first-in, first-out list for each lane and priority. The lists are intrusive, so a task can always be put in one:
 * they also take usual work that has no deque to go to. */
#ifndef BOBBIN_SCHED_RANKED_H
#define BOBBIN_SCHED_RANKED_H

#include "sched/task.h"

/* A task that the caller has claimed and holds a reference to, with the state before the claim. */
typedef struct {
    bobbin_task *task;
    uint64_t before;
} claimed;

/* A bit for each priority with work. Sequentially consistent, as a look in the protocol of sync/crew.h. */
static inline unsigned ranked_levels(bobbin_pool *pool, list_lane lane) {
    return (uint16_t)(LOAD(&pool->ranked.occupied, seq_cst) >> lane * PRIORITY_COUNT);
}

void bobbin__ranked_init(ranked_lists *self);
/* Makes the task ready, unless it has been claimed, and calls for a worker. Takes over a reference. */
void bobbin__ranked_add(bobbin_pool *pool, bobbin_task *task);
/* Puts a ready task ahead of its lane's backlog, or sees that it goes there when it is ready. */
void bobbin__ranked_hurry(bobbin_pool *pool, bobbin_task *task);
/* For one who has claimed a task that was TASK_LISTED. */
void bobbin__ranked_withdraw(bobbin_pool *pool, bobbin_task *task);

/* Each of these returns a NULL task if there is none. */
claimed bobbin__ranked_take(bobbin_pool *pool, list_lane lane, unsigned level);
/* The least urgent task that holds a place under the pool's capacity. */
claimed bobbin__ranked_take_admitted(bobbin_pool *pool);
/* A task that the scope waits for. It looks only near each list's end, unless `thorough`. */
claimed bobbin__ranked_take_part_of(bobbin_pool *pool, const scope *whole, bool thorough);

/* Claims a ready task that the caller holds a reference to, wherever else it lies. Returns as state_claim() does. */
static ALWAYS_INLINE uint64_t task_claim(bobbin_pool *pool, bobbin_task *task) {
    bool needs_checks = task->shape & (HAS_TIES | HAS_AFTER | IS_PERIODIC) || pool_attention(pool) & ATTEND_DISCARD;
    uint64_t before = state_claim(&task->scope, !needs_checks);
    if (UNLIKELY(before & TASK_LISTED)) bobbin__ranked_withdraw(pool, task);
    return before;
}

#endif
