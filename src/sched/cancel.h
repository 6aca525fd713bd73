/* Cancellation reaches a task in one of two ways.
 *
 * Most tasks find out for themselves: as one starts, and whenever it asks, it looks up through its ancestors and their
 * groups. The pool's cancel epoch, which every cancel raises, cuts that walk short at the first task that was found
 * clear in the present epoch. So children and members cost a canceller nothing, and need no list.
 *
 * A task that is held (by predecessors, a delay or a queue) might not look for hours, so it is watched: linked into its
 * owners' watch lists, and they into theirs. A cancel walks down those.
 *
 *     canceller                          a task that is to be held, or sets a handler
 *     1. set the flag, raise the epoch   1. link in, under the watch lock
 *     2. walk down, under the lock       2. look up
 *
 * Whoever has the lock second sees the other's step 1. */
#ifndef BOBBIN_SCHED_CANCEL_H
#define BOBBIN_SCHED_CANCEL_H

#include "sched/task.h"
#include "sched/thread.h"

/* The callers of all these have a reference to the task or group, and are workers or visitors. */

/* `why` is 0 or TASK_TIMED_OUT. Returns the state before. */
uint64_t bobbin__task_cancel(bobbin_task *task, uint64_t why);
void bobbin__group_cancel(bobbin_group *group);
/* Takes a task that was claimed before its time out of whatever holds it. `before` is what the claim returned. */
void bobbin__task_withdraw(bobbin_task *task, uint64_t before);
void bobbin__watch(bobbin_task *task);
void bobbin__unwatch(bobbin_task *task);
/* Ends promises, and tasks that wait for other pools, with BOBBIN_CLOSED. Returns whether there were any. */
bool bobbin__close_open_ends(bobbin_pool *pool);

/* For an unfinished task. */
bool bobbin__task_is_cancelled(bobbin_task *task);
bool bobbin__context_is_cancelled(const context *where);

/* ---- loop.c ---- */
/* The pool that hears when the task or any loop of `where` is cancelled: the task's, or else the outermost loop's. */
bobbin_pool *bobbin__context_root_pool(const context *where);

/* ---- handler.c ---- */
void bobbin__handler_set(frame *self, void (*fn)(void *), void *arg);
void bobbin__handler_clear(frame *self);
/* Calls the handlers of running tasks that are cancelled. */
void bobbin__handlers_fire(bobbin_pool *pool);

static inline int cancel_code(uint64_t state) {
    return state & TASK_TIMED_OUT ? BOBBIN_TIMEOUT : BOBBIN_CANCELLED;
}

#endif
