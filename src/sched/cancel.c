#include "sched/cancel.h"

#include "sched/queue.h"
#include "sched/ranked.h"
#include "sched/timers.h"

/* ---- Looking up ---- */

bool bobbin__task_is_cancelled(bobbin_task *task) {
    if (!(task->shape & HAS_TIES)) return scope_is_cancelled(&task->scope);
    /* Acquire pairs with cancel_descendants(): the flags of all cancels up to this epoch are visible. */
    uint32_t epoch = LOAD(&task_pool(task)->cancel_epoch, acquire);
    bobbin_task *last = task;
    bool cancelled = false;
    for (; last; last = task_parent(last)) {
        cancelled = scope_is_cancelled(&last->scope);
        if (cancelled || !(last->shape & HAS_TIES) || LOAD(&last->scope.checked_epoch, relaxed) == epoch) break;
        cancelled = last->shape & HAS_GROUP && scope_is_cancelled(&task_group(last)->scope);
        if (cancelled) break;
    }
    for (bobbin_task *each = task; each != last; each = task_parent(each)) {
        /* Only a claimed task may get the flag without being ended. Ancestors are, and the first may not be. */
        if (!cancelled)
            STORE(&each->scope.checked_epoch, epoch, relaxed);
        else if (each != task)
            scope_cancel(&each->scope);
    }
    return cancelled;
}

bool bobbin__context_is_cancelled(const context *where) {
    for (loop_scope *loop = where->loop; loop; loop = loop->outer)
        if (scope_is_cancelled(&loop->scope)) return true;
    if (pool_attention(where->pool) & ATTEND_DISCARD) return true;
    if (!where->origin) return false;
    bobbin_task *task = context_task(where);
    return pool_attention(where->origin->where.pool) & ATTEND_DISCARD || (task && bobbin__task_is_cancelled(task));
}

/* ---- Ending what has not started ---- */

static void cancel_withdraw(bobbin_task *task) {
    if (task->shape & HAS_DUE) bobbin__timer_clear(task, HAS_DUE);
    if (task->shape & HAS_TURN) bobbin__queue_withdraw(task);
    /* No task is listed once it is claimed, and only its claimer unlists it. */
    if (scope_state(&task->scope) & TASK_LISTED) bobbin__ranked_withdraw(task_pool(task), task);
}

void bobbin__task_withdraw(bobbin_task *task, uint64_t before) {
    bobbin__task_free_places(task, before);
    cancel_withdraw(task);
}

/* The canceller may hold a lock, so a worker runs the task's cleanup, or its parent's. Takes over a reference. */
static void cancel_end(bobbin_task *task, int code) {
    cancel_withdraw(task);
    failure_record(&task->scope.code, code);
    if (task->shape & HAS_PARENT || (task->shape & HAS_HOOKS && TASK_HOOKS(task)->cleanup)) {
        state_doom(&task->scope);
        bobbin__ranked_add(task_pool(task), task);
    } else {
        bobbin__task_finish(task);
    }
}

/* ---- Walking down ---- */

static task_tie *tie_shift(list_node *list) {
    task_tie *tie = CONTAINER_OF(list->next, task_tie, watch);
    list_remove(&tie->watch);
    return tie;
}

/* One of `task` and `group` is given, and has its flag set. */
static void cancel_descendants(bobbin_pool *pool, bobbin_task *task, bobbin_group *group) {
    list_node unvisited;
    list_node victims;
    list_init(&unvisited);
    list_init(&victims);
    FETCH_ADD(&pool->cancel_epoch, 1, release);
    lock_take(&pool->watch.guard);
    if (group)
        list_splice(&unvisited, &group->watched);
    else if (scope_state(&task->scope) & TASK_WATCHES)
        list_splice(&unvisited, &task->link);
    while (!list_is_empty(&unvisited)) {
        task_tie *tie = tie_shift(&unvisited);
        uint64_t before = state_cancel(&tie->task->scope, 0);
        if (!state_is_taken(before)) {
            bobbin__task_free_places(tie->task, before);
            list_append(&victims, &tie->watch);
        } else if (before & TASK_WATCHES) {
            list_splice(&unvisited, &tie->task->link);
        }
    }
    lock_drop(&pool->watch.guard);
    while (!list_is_empty(&victims)) cancel_end(tie_shift(&victims)->task, BOBBIN_CANCELLED);
    bobbin__handlers_fire(pool);
}

uint64_t bobbin__task_cancel(bobbin_task *task, uint64_t why) {
    uint64_t before = state_cancel(&task->scope, why);
    if (!state_is_taken(before)) {
        bobbin__task_free_places(task, before);
        cancel_end(task, cancel_code(why));
    } else if (before & SCOPE_PARTS) {
        cancel_descendants(task_pool(task), task, NULL);
    }
    return before;
}

void bobbin__group_cancel(bobbin_group *group) {
    scope_cancel(&group->scope);
    cancel_descendants(group->pool, NULL, group);
}

/* ---- Watching ---- */

static void watch_ties(bobbin_task *task) {
    if (task->shape & HAS_GROUP) list_append(&task_group(task)->watched, &TASK_TIE(task, HAS_GROUP)->watch);
    bobbin_task *parent = task_parent(task);
    if (!parent) return;
    if (!(FETCH_OR(&parent->scope.state, TASK_WATCHES, relaxed) & TASK_WATCHES)) list_init(&parent->link);
    list_append(&parent->link, &TASK_TIE(task, HAS_PARENT)->watch);
}

void bobbin__watch(bobbin_task *task) {
    pool_watch *watch = &task_pool(task)->watch;
    bool has_ties = task->shape & HAS_TIES;
    lock_take(&watch->guard);
    if (task->shape & HAS_OPEN_END) {
        task_retain(task);
        list_append(&watch->open_ends, &TASK_TIE(task, HAS_OPEN_END)->watch);
    }
    for (bobbin_task *each = task; each && each->shape & (HAS_TIES | HAS_OPEN_END); each = task_parent(each)) {
        if (FETCH_OR(&each->scope.state, TASK_WATCHED, relaxed) & TASK_WATCHED) break;
        watch_ties(each);
    }
    /* Under the lock the task cannot finish, so its owners are alive. */
    bool cancelled = has_ties && bobbin__task_is_cancelled(task);
    lock_drop(&watch->guard);
    if (cancelled) bobbin__task_cancel(task, 0);
}

static bool unwatch_tie(bobbin_task *task, unsigned which) {
    bool linked = task->shape & which && TASK_TIE(task, which)->watch.next;
    if (linked) list_remove(&TASK_TIE(task, which)->watch);
    return linked;
}

void bobbin__unwatch(bobbin_task *task) {
    pool_watch *watch = &task_pool(task)->watch;
    lock_take(&watch->guard);
    unwatch_tie(task, HAS_GROUP);
    unwatch_tie(task, HAS_PARENT);
    bool was_open = unwatch_tie(task, HAS_OPEN_END);
    lock_drop(&watch->guard);
    if (was_open) bobbin__task_release(task);
}

bool bobbin__close_open_ends(bobbin_pool *pool) {
    /* Only those that are open now: a task that wakes may make another promise, and mean to keep it. */
    list_node closing;
    list_init(&closing);
    lock_take(&pool->watch.guard);
    list_splice(&closing, &pool->watch.open_ends);
    bool any = !list_is_empty(&closing);
    while (!list_is_empty(&closing)) {
        bobbin_task *task = tie_shift(&closing)->task;
        lock_drop(&pool->watch.guard);
        uint64_t before = state_seize(&task->scope, false);
        if (before) {
            if (task->shape & IS_PROMISE) FETCH_OR(&task->scope.state, TASK_OBSERVED, relaxed);
            bobbin__task_free_places(task, before);
            cancel_end(task, BOBBIN_CLOSED);
        } else {
            bobbin__task_release(task);
        }
        lock_take(&pool->watch.guard);
    }
    lock_drop(&pool->watch.guard);
    return any;
}
