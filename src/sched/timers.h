/* Delays, periods and timeouts: two heaps of alarms, which the service thread fires. */
#ifndef BOBBIN_SCHED_TIMERS_H
#define BOBBIN_SCHED_TIMERS_H

#include "sched/task.h"

/* `which` is HAS_DUE or HAS_DEADLINE. Takes over a reference. Sets nothing for a task that has been claimed. */
void bobbin__timer_set(bobbin_task *task, unsigned which);
/* The caller must have a reference of its own. */
void bobbin__timer_clear(bobbin_task *task, unsigned which);
/* Fires some of what is due, and in a closed pool cancels delayed tasks. Returns when to be called again. */
uint64_t bobbin__timers_fire(bobbin_pool *pool);
bool bobbin__timers_have_delays(bobbin_pool *pool);

#endif
