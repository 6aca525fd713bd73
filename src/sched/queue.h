/* A queue holds its tasks back, in order, and lets each go to the pool when it can give it a slot. It has no thread. */
#ifndef BOBBIN_SCHED_QUEUE_H
#define BOBBIN_SCHED_QUEUE_H

#include "sched/ranked.h"

struct bobbin_queue {
    lock guard;
    atomic_u32 references; /* its owner's, and one for each task's record */
    unsigned running, free_slot_count;
    size_t waiting_count;
    list_node waiting, granted;
    atomic_word places_taken; /* of its capacity */
    atomic_u32 room_waiters;

    bobbin_pool *pool;
    bobbin_queue_options options;
    atomic_flag8 destroyed;
    bool polled;       /* someone has asked for the descriptor; until then it is not worth two system calls a batch */
    os_beacon beacon;  /* if manual and polled: raised while tasks are waiting */
    list_node in_pool; /* if manual: under the watch lock */
    unsigned free_slots[]; /* those that have been used; the rest are from running + free_slot_count up */
};

int bobbin__queue_new(bobbin_pool *pool, bobbin_queue_options options, bobbin_queue **out);
/* The owner lets go. */
void bobbin__queue_close(bobbin_queue *self);
void bobbin__queue_release(bobbin_queue *self);

/* Takes over a reference. */
void bobbin__queue_enter(bobbin_task *task);
/* Takes a claimed task out of its queue, or gives its slot back. Does nothing the second time. */
void bobbin__queue_leave(bobbin_task *task);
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
