/* How a held task becomes ready: after its predecessors, then its delay, then its turn in its queue. */
#include "sched/queue.h"
#include "sched/staff.h"
#include "sched/timers.h"

void bobbin__task_enqueue(bobbin_pool *pool, seat *home, bobbin_task *task, bool admitted) {
    worker *self = worker_of(home);
    if (self && self->between_tasks && !self->next) {
        self->next = task;
        return;
    }
    if (LIKELY((self || (home && admitted)) && seat_push(home, job_of_task(task))))
        seat_announce(home);
    else
        bobbin__ranked_add(pool, task);
}

void bobbin__task_make_ready(bobbin_task *task, bool in_order) {
    bobbin_pool *pool = task_pool(task);
    uint64_t state = scope_state(&task->scope);
    /* A periodic task must leave no stale entry in a deque, which could claim it for a later run. */
    if (in_order || !rank_is_usual(task->rank) || task->shape & IS_PERIODIC || state & TASK_URGENT)
        bobbin__ranked_add(pool, task);
    else if (state_offer(&task->scope, TASK_READY))
        bobbin__task_enqueue(pool, seat_if_any(pool), task, (state & TASK_ADMITTED) != 0);
    else
        bobbin__task_release(task);
}

void bobbin__task_advance_past_delay(bobbin_task *task) {
    task_start_sample(task);
    if (task->shape & HAS_TURN)
        bobbin__queue_enter(task);
    else
        bobbin__task_make_ready(task, false);
}

void bobbin__task_advance(bobbin_task *task) {
    if (UNLIKELY(task_inherited_failure(task)))
        bobbin__task_make_ready(task, false);
    else if (UNLIKELY(task->shape & HAS_DUE) && TASK_ALARM(task, HAS_DUE)->node.due_ns > bobbin__os_now_ns())
        bobbin__timer_set(task, HAS_DUE);
    else
        bobbin__task_advance_past_delay(task);
}
