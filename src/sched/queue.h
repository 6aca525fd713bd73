/* A queue holds its tasks back, in order, and lets each go to the pool when it can give it a slot. It has no thread.
 *
 * Once tasks are backed up, more are left at its door, and whoever frees a slot collects them when the others have
 * gone. So submitters and workers share no lock and no count from task to task.
 *
 * Invariant: while `backed_up` is clear, nothing is at the door; while it is set, every slot is in use. */
#ifndef BOBBIN_SCHED_QUEUE_H
#define BOBBIN_SCHED_QUEUE_H

#include "sched/ranked.h"

struct bobbin_queue {
    bobbin_pool *pool;
    bobbin_queue_options options;
    atomic_flag8 destroyed;
    os_beacon beacon;  /* if manual and polled: raised while tasks are waiting */
    list_node in_pool; /* if manual: under the watch lock */

    OWN_LINE lock door;
    atomic_flag8 backed_up; /* written under the guard, and cleared under the door too; never set if manual */
    list_node arrivals;
    atomic_u64 retained;      /* see queue_retain() */
    atomic_word places_taken; /* of its capacity */
    atomic_u32 room_waiters;

    OWN_LINE lock guard; /* taken before the door */
    unsigned running, free_slot_count;
    bool polled; /* someone has asked for the descriptor; until then it is not worth two system calls a batch */
    size_t waiting_count; /* if manual */
    list_node waiting, granted;
    atomic_u64 references;
    unsigned free_slots[]; /* those that have been used; the rest are from running + free_slot_count up */
};

/* The owner's weight in `references`, and the mark that it has gone in `retained`. */
#define QUEUE_OWNER ((uint64_t)1 << 63)

/* Each task's record has a reference. While the owner keeps the queue alive, new ones are only noted at the door. */
static inline void queue_retain(bobbin_queue *self) {
    if (UNLIKELY(FETCH_ADD(&self->retained, 1, relaxed) & QUEUE_OWNER)) FETCH_ADD(&self->references, 1, relaxed);
}

int bobbin__queue_new(bobbin_pool *pool, bobbin_queue_options options, bobbin_queue **out);
/* The owner lets go. */
void bobbin__queue_close(bobbin_queue *self);
void bobbin__queue_release(bobbin_queue *self);

/* Takes over a reference. */
void bobbin__queue_enter(bobbin_task *task);
/* Gives a claimed task's slot back, if it has one. */
void bobbin__queue_leave(bobbin_task *task);
/* The same for a task that was claimed out of turn, and so may be waiting or on its way in. */
void bobbin__queue_withdraw(bobbin_task *task);
/* Claims the oldest task that holds this place: TASK_BOUNDED or TASK_ADMITTED. */
claimed bobbin__queue_seize_oldest(bobbin_queue *self, uint64_t place);
int bobbin__queue_poll_fd(bobbin_queue *self);
size_t bobbin__queue_run(bobbin_queue *self, size_t at_most);
/* Cancels what waits in the pool's manual queues. Returns whether there was anything. */
bool bobbin__cancel_manual_tasks(bobbin_pool *pool);

/* Sequentially consistent with queue_free_place(), so that a submitter about to sleep and the task that makes room for
 * it cannot both miss the other. */
static inline bool queue_take_place(bobbin_queue *self, bool force) {
    uintptr_t taken = LOAD(&self->places_taken, seq_cst);
    while (force || taken < self->options.capacity)
        if (CAS(&self->places_taken, &taken, taken + 1, seq_cst, seq_cst)) return true;
    return false;
}

static inline void queue_free_place(bobbin_queue *self) {
    FETCH_SUB(&self->places_taken, 1, seq_cst);
    if (LOAD(&self->room_waiters, seq_cst)) bobbin__lot_wake(&self->pool->lot, (uintptr_t)self, false);
}

#endif
