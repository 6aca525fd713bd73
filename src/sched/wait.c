#include "sched/wait.h"

#include "sched/queue.h"
#include "sched/staff.h"

enum {
    WAIT_HURRY_AFTER_NS = 5000000, /* until then, a task that is merely awaited keeps its place in the order */
    WAIT_POLLS_PER_CLOCK = 8,
    WAIT_NAP_BACKLOG = 1024,
    WAIT_NAP_NS = 200000,
};

typedef enum { WAIT_OVER, WAIT_GO_ON, WAIT_OUT_OF_TIME, WAIT_RUMMAGE } wait_result;

static wait_result wait_spin(wait_plan *plan, uint64_t deadline_ns) {
    patience *mood = &bobbin__self.patience;
    if (plan->kind >= WAIT_SHUTDOWN || !patience_should_spin(mood)) return WAIT_OUT_OF_TIME;
    uint64_t until_ns = MIN_OF(bobbin__os_now_ns() + PATIENCE_SPIN_NS, deadline_ns);
    wait_result result = WAIT_OUT_OF_TIME;
    for (unsigned polls = 1; result == WAIT_OUT_OF_TIME; polls++) {
        cpu_relax();
        if (plan->is_over(plan->arg, false)) result = WAIT_OVER;
        if (result != WAIT_OVER && plan->helps && bobbin__help_quickly(plan)) result = WAIT_GO_ON;
        if ((polls % WAIT_POLLS_PER_CLOCK == 0 || plan->ticket_count > 1) && bobbin__os_now_ns() >= until_ns) break;
    }
    patience_learn(mood, result != WAIT_OUT_OF_TIME);
    return result;
}

/* A shutdown must know when a task that runs on a visitor's thread is only waiting. */
static void wait_show_visits(bool waiting) {
    for (frame *each = bobbin__self.frame; each; each = each->outer) {
        if (!each->visiting) continue;
        bobbin_pool *pool = each->where.pool;
        staff_lock(pool);
        each->sleeper = &bobbin__self.parker;
        if (waiting)
            list_append(&pool->staff.waiting_visitors, &each->as_waiter);
        else
            list_remove(&each->as_waiter);
        bobbin__staff_unlock(pool);
    }
}

/* Returns the mode to go back to. */
static worker_mode wait_step_aside(worker *self, wait_plan *plan, bool may_rummage_at_once) {
    bobbin_pool *pool = self->seat.pool;
    bobbin__worker_settle();
    STORE(&self->display.wait_kind, plan->kind, relaxed);
    STORE(&self->display.wait_object, plan->tickets[0].address, relaxed);
    STORE(&self->display.wait_fn, plan->task ? (uintptr_t)plan->task->fn : 0, relaxed);
    STORE(&self->display.wait_since_ns, bobbin__os_now_ns(), relaxed);
    staff_lock(pool);
    worker_mode before = worker_mode_of(self);
    bobbin__set_mode(self, MODE_WAITING);
    self->can_rummage = plan->helps && plan->pool == pool && plan->kind != WAIT_ARM;
    STORE(&self->asked_to_rummage, self->can_rummage && may_rummage_at_once && bobbin__all_are_waiting(pool), relaxed);
    bobbin__rebalance_and_unlock(pool);
    return before == MODE_LOOSE ? MODE_ACTIVE : before;
}

static wait_result wait_look(wait_plan *plan, worker *self, uint64_t deadline_ns) {
    for (size_t i = 0; i < plan->ticket_count; i++) bobbin__lot_enter(&plan->tickets[i], &bobbin__self.parker);
    if (plan->is_over(plan->arg, true)) return WAIT_OVER;
    if (self && LOAD(&self->asked_to_rummage, relaxed)) return WAIT_RUMMAGE;
    return deadline_ns != OS_NEVER && bobbin__os_now_ns() >= deadline_ns ? WAIT_OUT_OF_TIME : WAIT_GO_ON;
}

static wait_result wait_sleep(wait_plan *plan, uint64_t deadline_ns, bool may_rummage_at_once) {
    worker *self = bobbin__self.worker;
    worker_mode mode = self ? wait_step_aside(self, plan, may_rummage_at_once) : MODE_VACANT;
    bool hurries = plan->task && deadline_ns == OS_NEVER && !(plan->task->shape & IS_PROMISE) &&
                   !(scope_state(&plan->task->scope) & (TASK_CLAIMED | TASK_URGENT));
    uint64_t wake_ns = hurries ? bobbin__os_now_ns() + WAIT_HURRY_AFTER_NS : deadline_ns;
    wait_show_visits(true);
    wait_result result;
    while ((result = wait_look(plan, self, deadline_ns)) == WAIT_GO_ON) {
        if (wake_ns != deadline_ns && bobbin__os_now_ns() >= wake_ns) {
            bobbin__ranked_hurry(task_pool(plan->task), plan->task);
            wake_ns = deadline_ns;
        }
        parker_sleep(&bobbin__self.parker, wake_ns);
    }
    wait_show_visits(false);
    for (size_t i = 0; i < plan->ticket_count; i++) bobbin__lot_leave(&plan->tickets[i]);
    if (self) bobbin__switch_mode(self, mode);
    return result;
}

/* A thread that collects results in order, from a backlog of its own, would take a core from the workers for each one.
 * After a nap, a run of them is there. */
static bool wait_nap_is_enough(wait_plan *plan) {
    seat *home = plan->task && !plan->task->rank ? seat_if_any(plan->pool) : NULL;
    if (!home || deque_size(&home->line) < WAIT_NAP_BACKLOG) return false;
    parker_sleep(&bobbin__self.parker, bobbin__os_now_ns() + WAIT_NAP_NS);
    return plan->is_over(plan->arg, false);
}

bool bobbin__wait(wait_plan *plan, uint64_t timeout_ns) {
    if (plan->is_over(plan->arg, false)) return true;
    if (!timeout_ns) return false;
    uint64_t deadline_ns = timeout_ns == BOBBIN_FOREVER ? OS_NEVER : time_after(bobbin__os_now_ns(), timeout_ns);
    if (plan->helps) bobbin__help_prepare(plan);
    if (deadline_ns == OS_NEVER && !bobbin__self.worker && wait_nap_is_enough(plan)) return true;
    bool rummaged_in_vain = false;
    do {
        if (plan->helps && pool_is_forked(plan->pool)) return false;
        if (plan->helps && bobbin__help(plan)) continue;
        wait_result result = wait_spin(plan, deadline_ns);
        if (result == WAIT_OUT_OF_TIME) result = wait_sleep(plan, deadline_ns, !rummaged_in_vain);
        if (result == WAIT_OVER || result == WAIT_OUT_OF_TIME) return result == WAIT_OVER;
        rummaged_in_vain = result == WAIT_RUMMAGE && !bobbin__help_as_last_resort(plan);
    } while (!plan->is_over(plan->arg, false));
    return true;
}

bool bobbin__wait_at(bobbin_pool *pool, const void *address, wait_plan plan, uint64_t timeout_ns) {
    lot_ticket ticket;
    lot_ticket_init(&ticket, &pool->lot, address);
    plan.tickets = &ticket;
    plan.ticket_count = 1;
    plan.pool = pool;
    return bobbin__wait(&plan, timeout_ns);
}

static bool wait_scope_is_over(void *awaited, bool before_sleep) {
    return before_sleep ? scope_is_done_or_mark(awaited) : scope_is_done(awaited);
}

bool bobbin__wait_for_scope(bobbin_pool *pool, scope *awaited, wait_kind kind, bool help, uint64_t timeout_ns) {
    if (pool_is_forked(pool)) return scope_is_done(awaited);
    wait_plan plan = {.kind = kind, .is_over = wait_scope_is_over, .arg = awaited, .helps = help ? awaited : NULL};
    if (kind == WAIT_TASK) plan.task = CONTAINER_OF(awaited, bobbin_task, scope);
    return bobbin__wait_at(pool, awaited, plan, timeout_ns);
}

/* Does `holder`, which the caller runs or ends, have the only slot of the queue that `task` has yet to get through? */
static bool wait_is_behind(bobbin_task *task, bobbin_task *holder) {
    bobbin_queue *queue = task_queue(holder);
    return queue && task && task_queue(task) == queue && queue->options.concurrency == 1 &&
           TASK_TURN(holder)->stage == TURN_GRANTED &&
           !(scope_state(&task->scope) & (TASK_STARTED | TASK_CLAIMED | TASK_DOOMED));
}

bool bobbin__waits_for_caller(const scope *awaited, bobbin_task *task) {
    bobbin_task *ending = bobbin__self.ending;
    if (UNLIKELY(ending) && (task_holds_up(ending, awaited) || wait_is_behind(task, ending))) return true;
    if (task && !(scope_state(&task->scope) & TASK_STARTED) && !task_queue(task)) return false;
    for (frame *each = bobbin__self.frame; each; each = each->outer) {
        bobbin_task *running = context_task(&each->where);
        if (!running) continue;
        if (wait_is_behind(task, running)) return true;
        /* Where the frame below is the parent's, its own turn covers the ancestors. */
        bool parent_is_below = each->outer && context_task(&each->outer->where) == task_parent(running);
        if (parent_is_below ? task_is_in(running, awaited) : task_holds_up(running, awaited)) return true;
    }
    return false;
}
