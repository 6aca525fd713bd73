#include "sched/timers.h"

#include "sched/cancel.h"
#include "sched/staff.h"

enum { TIMERS_AT_ONCE = 256 }; /* so that a storm of them does not keep threads from starting */

static alarms *timers_heap(bobbin_pool *pool, unsigned which) {
    return which == HAS_DUE ? &pool->timers.delays : &pool->timers.deadlines;
}

void bobbin__timer_set(bobbin_task *task, unsigned which) {
    bobbin_pool *pool = task_pool(task);
    alarm_node *node = &TASK_ALARM(task, which)->node;
    lock_take(&pool->timers.guard);
    /* A canceller claims first and takes this lock after, so one of the two sees the other. */
    bool set = !state_is_taken(scope_state(&task->scope));
    bool sooner = set && node->due_ns < pool->timers.service_wakes_ns;
    if (set) bobbin__alarms_add(timers_heap(pool, which), node);
    if (sooner) pool->timers.service_wakes_ns = node->due_ns;
    lock_drop(&pool->timers.guard);
    if (sooner || !pool_is_open(pool)) parker_unpark(&pool->service_parker);
    if (!set) bobbin__task_release(task);
}

void bobbin__timer_clear(bobbin_task *task, unsigned which) {
    bobbin_pool *pool = task_pool(task);
    alarm_node *node = &TASK_ALARM(task, which)->node;
    lock_take(&pool->timers.guard);
    bool was_set = alarm_is_set(node);
    if (was_set) bobbin__alarms_remove(timers_heap(pool, which), node);
    lock_drop(&pool->timers.guard);
    if (was_set) bobbin__task_release(task);
}

static uint64_t timers_soonest_ns(const alarms *set) {
    return alarms_soonest(set) ? alarms_soonest(set)->due_ns : OS_NEVER;
}

/* Takes out one alarm that needs action, or else says when the next will. */
static task_alarm *timers_take(bobbin_pool *pool, uint64_t now, unsigned *which, uint64_t *next_ns) {
    pool_timers *self = &pool->timers;
    lock_take(&self->guard);
    uint64_t delay_ns = alarms_soonest(&self->delays) && !pool_is_open(pool) ? 0 : timers_soonest_ns(&self->delays);
    uint64_t deadline_ns = timers_soonest_ns(&self->deadlines);
    uint64_t soonest_ns = MIN_OF(delay_ns, deadline_ns);
    *which = delay_ns < deadline_ns ? HAS_DUE : HAS_DEADLINE;
    alarm_node *node = soonest_ns <= now ? alarms_soonest(timers_heap(pool, *which)) : NULL;
    if (node) bobbin__alarms_remove(timers_heap(pool, *which), node);
    /* A wake-up whose alarm was cancelled stays planned, so that setting and cancelling timers does not keep waking
     * the service thread. */
    if (!node && (self->service_wakes_ns <= now || soonest_ns < self->service_wakes_ns))
        self->service_wakes_ns = soonest_ns;
    *next_ns = node ? now : self->service_wakes_ns;
    lock_drop(&self->guard);
    return node ? CONTAINER_OF(node, task_alarm, node) : NULL;
}

uint64_t bobbin__timers_fire(bobbin_pool *pool) {
    uint64_t now = bobbin__os_now_ns();
    uint64_t next_ns = now;
    for (unsigned fired = 0; fired < TIMERS_AT_ONCE; fired++) {
        unsigned which;
        task_alarm *taken = timers_take(pool, now, &which, &next_ns);
        if (!taken) break;
        bobbin_task *task = taken->task;
        pool_visit_begin(pool);
        if (which == HAS_DUE && taken->node.due_ns <= now && (pool_is_open(pool) || !taken->period_ns)) {
            bobbin__task_advance_past_delay(task);
        } else {
            pool->reports.drain_cancelled |= which == HAS_DUE;
            bobbin__task_cancel(task, which == HAS_DEADLINE ? TASK_TIMED_OUT : 0);
            bobbin__task_release(task);
        }
        pool_visit_end(pool);
    }
    return next_ns;
}

bool bobbin__timers_have_delays(bobbin_pool *pool) {
    lock_take(&pool->timers.guard);
    bool any = alarms_soonest(&pool->timers.delays) != NULL;
    lock_drop(&pool->timers.guard);
    return any;
}
