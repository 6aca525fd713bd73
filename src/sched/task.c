/* How a task ends: its cleanup runs, and then its handles, dependants, group and parent hear of it, in that order. */
#include "sched/task.h"

#include "sched/cancel.h"
#include "sched/life.h"
#include "sched/queue.h"
#include "sched/report.h"
#include "sched/staff.h"
#include "sched/timers.h"

bobbin_task *bobbin__task_of_post(bobbin_pool *pool, job post, uint64_t state) {
    bobbin_task *task = task_new(pool, seat_if_any(pool), 0, 0);
    if (!task) return NULL;
    task->fn = (bobbin_fn *)post.what;
    task->arg = post.arg;
    task_open(task, 0, state);
    return task;
}

void bobbin__task_free_places(bobbin_task *task, uint64_t before) {
    if (before & TASK_BOUNDED) queue_free_place(task_queue(task));
    if (!(before & TASK_ADMITTED)) return;
    bobbin_pool *pool = task_pool(task);
    seat *home = seat_if_any(pool);
    if (LIKELY(home))
        gate_leave(&home->account);
    else
        gate_leave_as_stranger(&pool->gate);
}

static void task_report_if_unheard(bobbin_task *task) {
    int code = scope_code(&task->scope);
    if (!code || scope_state(&task->scope) & TASK_OBSERVED) return;
    if (!(FETCH_OR(&task->scope.state, TASK_OBSERVED, relaxed) & TASK_OBSERVED))
        bobbin__report(task_pool(task), task_name(task), task->fn, task->arg, code);
}

static NOINLINE void task_last_rites(bobbin_task *task) {
    task_report_if_unheard(task);
    if (task->shape & HAS_HOOKS && TASK_HOOKS(task)->destroy) {
        bobbin__worker_settle();
        TASK_HOOKS(task)->destroy(task->arg);
    }
    if (task->shape & HAS_TURN) bobbin__queue_release(task_queue(task));
}

void bobbin__task_release(bobbin_task *task) {
    if (!state_release(&task->scope)) return;
    if (UNLIKELY(scope_code(&task->scope) || task->shape & (HAS_HOOKS | HAS_TURN))) task_last_rites(task);
    task_free(task, seat_if_any(task_pool(task)));
}

void bobbin__group_leave(bobbin_group *group, uint64_t parts) {
    bobbin_pool *pool = group->pool;
    uint64_t before = scope_leave(&group->scope, parts);
    if (!scope_left_last(before, parts)) return;
    if (before & SCOPE_WAITED) pool_wake_waiters(pool, &group->scope);
    if (!(before & GROUP_ORPHANED)) return;
    if (scope_code(&group->scope)) bobbin__report(pool, pool->name, NULL, NULL, scope_code(&group->scope));
    bobbin__os_free_aligned(group);
    bobbin__pool_release(pool);
}

/* A worker that runs one member after another tells the group once, so that its count is not a shared write a task. */
static void task_leave_group(bobbin_group *group, worker *runner) {
    if (runner && runner->between_tasks && (!runner->owed || runner->owes == group)) {
        runner->owes = group;
        runner->owed++;
    } else {
        bobbin__group_leave(group, 1);
    }
}

static void task_tell_dependant(bobbin_task *dependant, bobbin_task *finished, bobbin_pool *pool) {
    heap_prefetch_ahead(dependant, dependant->size_class);
    if (UNLIKELY(scope_code(&finished->scope)) && !state_is_taken(scope_state(&dependant->scope)))
        failure_record(&TASK_AFTER(dependant)->code, task_observe(finished));
    if (!count_down_to_last(&TASK_AFTER(dependant)->pending, 1)) return;
    bobbin_pool *its_pool = dependant->shape & HAS_OPEN_END ? task_pool(dependant) : pool;
    if (LIKELY(its_pool == pool)) {
        bobbin__task_advance(dependant);
    } else if (!pool_is_forked(its_pool)) {
        task_retain(dependant);
        pool_visit_begin(its_pool);
        bobbin__task_advance(dependant);
        pool_visit_end(its_pool);
        bobbin__task_release(dependant);
    }
}

/* Returns false if the task has had its last run. */
static bool task_repeat(bobbin_task *task) {
    if (scope_code(&task->scope)) return false;
    if (task->shape & HAS_TURN) bobbin__queue_leave(task);
    task_alarm *due = TASK_ALARM(task, HAS_DUE);
    due->node.due_ns = next_beat(due->node.due_ns, due->period_ns, bobbin__os_now_ns());
    if (!bobbin__task_is_cancelled(task) && state_rearm(&task->scope)) {
        bobbin__timer_set(task, HAS_DUE);
        return true;
    }
    return false;
}

/* Comes before a slot is given up, so that nothing behind a failure starts in a fail-fast group. */
static void task_fail_group(bobbin_group *group, int code) {
    if (failure_record(&group->scope.code, code) && group->fail_fast && code != BOBBIN_CANCELLED)
        bobbin__group_cancel(group);
}

static NOINLINE void task_wind_up(bobbin_task *task) {
    bobbin_task *outer = bobbin__self.ending;
    bobbin__self.ending = task;
    uint64_t state = scope_state(&task->scope);
    int code = scope_code(&task->scope);
    if (task->shape & IS_PERIODIC && (!code || code == BOBBIN_CANCELLED))
        STORE(&task->scope.code, code = cancel_code(state), relaxed);
    if (task->shape & HAS_DEADLINE) bobbin__timer_clear(task, HAS_DEADLINE);
    if (state & TASK_WATCHED) bobbin__unwatch(task);
    if (!(task->shape & HAD_HANDLE)) task_report_if_unheard(task);
    if (task->shape & HAS_HOOKS && TASK_HOOKS(task)->cleanup) {
        bobbin__worker_settle();
        TASK_HOOKS(task)->cleanup(task->arg, code);
    }
    if (task->shape & HAS_GROUP) task_fail_group(task_group(task), code);
    if (task->shape & HAS_TURN) bobbin__queue_leave(task);
    bobbin__self.ending = outer;
}

/* The copy may die here, before the task's group and parent have heard of its end. */
static NOINLINE void task_release_while_tied(bobbin_task *task) {
    bobbin_task *outer = bobbin__self.ending;
    bobbin__self.ending = task;
    bobbin__task_release(task);
    bobbin__self.ending = outer;
}

/* Returns the parent, if it must be finished next. */
static ALWAYS_INLINE bobbin_task *task_finish_one(bobbin_task *task, bobbin_pool *pool, seat *home) {
    unsigned shape = task->shape;
    if (UNLIKELY(shape & IS_PERIODIC) && task_repeat(task)) return NULL;
    uint64_t state = scope_state(&task->scope);
    if (UNLIKELY(shape & (HAS_HOOKS | HAS_DUE | HAS_DEADLINE | HAS_TURN) || state & TASK_WATCHED ||
                 scope_code(&task->scope)))
        task_wind_up(task);
    int code = scope_code(&task->scope);
    if (LIKELY(!(shape & IS_PROMISE))) {
        if (UNLIKELY(!(state & TASK_STARTED))) pool_count(pool, home, COUNT_DEQUEUED);
        pool_count(pool, home, counter_for_code(code));
    }
    bobbin_group *group = task_group(task);
    bobbin_task *parent = task_parent(task);

    uint64_t before = state_finish(&task->scope);
    if (before & SCOPE_WAITED) pool_wake_waiters(pool, &task->scope);
    if (before & TASK_FOLLOWED) {
        for (edge *each = dependants_seal(&task->dependants, state_has_one_holder(before)), *next; each; each = next) {
            next = each->next;
            task_tell_dependant(each->dependant, task, pool);
        }
    }
    if (state_finish_keeps(before)) {
        if (UNLIKELY(shape & HAS_HOOKS) && shape & HAS_TIES)
            task_release_while_tied(task);
        else
            bobbin__task_release(task);
    }
    if (group) task_leave_group(group, worker_of(home));
    if (!parent) return NULL;
    failure_record(&parent->scope.code, code);
    return scope_left_last(scope_leave(&parent->scope, 1), 1) ? parent : NULL;
}

void bobbin__task_finish(bobbin_task *task) {
    bobbin_pool *pool = task_pool(task);
    /* A loop, since a chain of parents may be as long as memory allows. */
    while (task) task = task_finish_one(task, pool, seat_if_any(pool));
}

void bobbin__task_end_unrun(bobbin_task *task, int code) {
    failure_record(&task->scope.code, code);
    bobbin__task_finish(task);
}

/* The slot is not kept for children, which may be waiting for it; so a fail-fast group cannot wait for them either. */
static NOINLINE void task_return_before_children(bobbin_task *task) {
    bobbin_task *outer = bobbin__self.ending;
    bobbin__self.ending = task;
    bobbin_group *group = task_group(task);
    if (group && group->fail_fast) task_fail_group(group, scope_code(&task->scope));
    if (task->shape & HAS_TURN) bobbin__queue_leave(task);
    bobbin__self.ending = outer;
}

void bobbin__task_returned(bobbin_task *task, int code) {
    failure_record(&task->scope.code, code);
    if (UNLIKELY(code || task->shape & HAS_TURN) && !scope_left_last(scope_state(&task->scope), 1))
        task_return_before_children(task);
    if (state_return(&task->scope)) bobbin__task_finish(task);
}
