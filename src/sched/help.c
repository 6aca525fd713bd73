/* What a waiter may run: only work that it cannot go on without, so that its locks, thread-local state and stack depth
 * behave as in serial code. That is the awaited task, members of the awaited group, and their children and forks. */
#include "sched/arm.h"
#include "sched/ranked.h"
#include "sched/staff.h"
#include "sched/wait.h"

static worker *help_worker(wait_plan *plan) {
    return bobbin__self.serves == plan->pool ? bobbin__self.worker : NULL;
}

void bobbin__help_prepare(wait_plan *plan) {
    worker *self = help_worker(plan);
    /* A thread outside the pool runs only forks of the joins and loops that it called. */
    if (self ? (uintptr_t)__builtin_frame_address(0) < self->stack_halfway : plan->kind != WAIT_ARM) plan->helps = NULL;
    if (!self) return;
    bobbin__worker_settle();
    frame *waiter = bobbin__self.frame;
    plan->floor = waiter->used & FRAME_HAS_KIN ? waiter->kin_from : deque_tail(&self->seat.stack);
}

static void help_run(worker *self, wait_plan *plan, claimed taken) {
    uint32_t tail = deque_tail(&self->seat.stack);
    if ((int32_t)(tail - plan->floor) < 0) plan->floor = tail;
    bobbin__run_nested(plan->pool, (pick){job_of_task(taken.task), PICK_CLAIMED, taken.before}, false);
}

static void help_put_back(worker *self, job item) {
    (void)deque_push(&self->seat.stack, item, &self->seat.pool->heap);
    seat_announce(&self->seat);
}

/* Pops only with room for one more push, so that putting the job back cannot fail. */
static bool help_pop(worker *self, job *out) {
    deque *stack = &self->seat.stack;
    if (!deque_size(stack)) return false;
    if (deque_tail(stack) == stack->end && !bobbin__deque_extend(stack, &self->seat.pool->heap)) return false;
    return deque_pop(stack, out);
}

/* Otherwise a task that submits and waits in a loop would pile up the entries of tasks that it ran itself. */
static void help_drop_stale_entries(worker *self) {
    for (job top; help_pop(self, &top);) {
        if (top.what || !(scope_state(&((bobbin_task *)top.arg)->scope) & TASK_CLAIMED)) {
            help_put_back(self, top);
            return;
        }
        bobbin__task_release(top.arg);
    }
}

static bool help_with_awaited_task(worker *self, wait_plan *plan) {
    uint64_t before = task_claim(plan->pool, plan->task);
    if (!before) return false;
    task_retain(plan->task);
    help_drop_stale_entries(self);
    help_run(self, plan, (claimed){plan->task, before});
    return true;
}

/* Hands a job to the ranked lists, where others can take it and its ancestry can be read safely. */
static bool help_set_aside(bobbin_pool *pool, job item) {
    bobbin_task *task = item.what ? bobbin__task_of_post(pool, item, 0) : item.arg;
    if (task) bobbin__ranked_add(pool, task);
    return task != NULL;
}

static bool help_from_lists(worker *self, wait_plan *plan, bool thorough) {
    claimed taken = bobbin__ranked_take_part_of(plan->pool, plan->helps, thorough);
    if (taken.task) help_run(self, plan, taken);
    return taken.task != NULL;
}

/* Digs through what the waiter has submitted since its first child or member, and looks at one job below that. */
static bool help_from_own_stack(worker *self, wait_plan *plan) {
    for (job top; !scope_is_done(plan->helps);) {
        bool may_dig = (int32_t)(deque_tail(&self->seat.stack) - plan->floor) > 0;
        if (!help_pop(self, &top)) break;
        bobbin_task *task = top.what ? NULL : top.arg;
        if (task && task_is_in(task, plan->helps)) {
            uint64_t before = task_claim(plan->pool, task);
            if (before)
                help_run(self, plan, (claimed){task, before});
            else
                bobbin__task_release(task);
            return true;
        }
        bool may_be_descendant = task && task->shape & HAS_PARENT;
        if (!may_dig || !help_set_aside(plan->pool, top)) {
            help_put_back(self, top);
            break;
        }
        if (may_be_descendant && help_from_lists(self, plan, false)) return true;
    }
    return false;
}

bool bobbin__help_quickly(wait_plan *plan) {
    bobbin_pool *pool = plan->pool;
    if (plan->task && help_with_awaited_task(help_worker(plan), plan)) return true;
    if (plan->kind == WAIT_GROUP) return false;
    for (uint32_t index = roster_count(&pool->roster); index--;) {
        seat *victim = pool_listed_seat(pool, index);
        job oldest;
        uint32_t at;
        if (!deque_peek(&victim->forks, &oldest, &at) || oldest.what != (uintptr_t)plan->helps) continue;
        if (LOAD(&victim->forks_hidden, relaxed) || !deque_claim(&victim->forks, at, 1)) continue;
        bobbin__arm_run(oldest.arg);
        return true;
    }
    return false;
}

static bool help_has_parts_to_find(wait_plan *plan) {
    return plan->kind == WAIT_GROUP || (plan->task && scope_state(&plan->task->scope) & SCOPE_PARTS);
}

bool bobbin__help(wait_plan *plan) {
    if (bobbin__help_quickly(plan)) return true;
    worker *self = help_worker(plan);
    return help_has_parts_to_find(plan) && (help_from_own_stack(self, plan) || help_from_lists(self, plan, false));
}

/* Returns false if memory ran out first. */
static bool help_empty_into_lists(bobbin_pool *pool, deque *from, uint64_t post_state) {
    for (uint32_t left = deque_size(from); left; left--) {
        /* The record comes first, since a post cannot be put back. */
        bobbin_task *spare = bobbin__task_of_post(pool, (job){0}, post_state);
        job item;
        if (!spare) return false;
        bool taken = deque_steal(from, &item);
        if (taken && item.what) {
            spare->fn = (bobbin_fn *)item.what;
            spare->arg = item.arg;
            item.arg = spare;
        } else {
            task_free(spare, seat_if_any(pool));
        }
        if (!taken) break;
        bobbin__ranked_add(pool, item.arg);
    }
    return true;
}

bool bobbin__help_as_last_resort(wait_plan *plan) {
    worker *self = help_worker(plan);
    self->rummage_cut_short = false;
    if (!help_has_parts_to_find(plan)) return bobbin__help_quickly(plan);
    /* What workers have claimed is older than what is still with its submitter. */
    for (int outside = 0; outside < 2; outside++) {
        EACH_SEAT(each, plan->pool) {
            if (each->is_worker == outside) continue;
            self->rummage_cut_short |= !help_empty_into_lists(plan->pool, &each->stack, 0);
            self->rummage_cut_short |= !help_empty_into_lists(plan->pool, &each->line, TASK_ADMITTED);
        }
    }
    return help_from_lists(self, plan, true);
}
