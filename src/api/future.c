/* Handles: waiting, cancelling and promises. */
#include "api/default_pool.h"
#include "sched/cancel.h"
#include "sched/staff.h"
#include "sched/wait.h"

#include <stdlib.h>

enum { FUTURE_TICKETS_ON_STACK = 16 };

int bobbin_wait(bobbin_task *task) {
    if (UNLIKELY(!task)) return BOBBIN_INVALID;
    if (!scope_is_done(&task->scope)) {
        if (bobbin__waits_for_caller(&task->scope, task)) return BOBBIN_DEADLOCK;
        if (!bobbin__wait_for_scope(task_pool(task), &task->scope, WAIT_TASK, true, BOBBIN_FOREVER))
            return BOBBIN_CLOSED;
    }
    return task_observe(task);
}

bool bobbin_ready(bobbin_task *task, uint64_t timeout_ns) {
    if (!task) return false;
    if (scope_is_done(&task->scope)) return true;
    return timeout_ns && !bobbin__waits_for_caller(&task->scope, task) &&
           bobbin__wait_for_scope(task_pool(task), &task->scope, WAIT_TASK, false, timeout_ns);
}

typedef struct {
    bobbin_task *const *tasks;
    size_t count, found;
} any_of;

static bool any_is_done(void *arg, bool before_sleep) {
    any_of *self = arg;
    for (self->found = 0; self->found < self->count; self->found++) {
        scope *each = &self->tasks[self->found]->scope;
        if (before_sleep ? scope_is_done_or_mark(each) : scope_is_done(each)) return true;
    }
    return false;
}

static int any_wait(any_of *self, uint64_t timeout_ns) {
    bool hopeless = true;
    for (size_t i = 0; i < self->count; i++) {
        if (pool_is_forked(task_pool(self->tasks[i]))) return BOBBIN_CLOSED;
        hopeless = hopeless && bobbin__waits_for_caller(&self->tasks[i]->scope, self->tasks[i]);
    }
    if (hopeless) return BOBBIN_DEADLOCK;
    if (!timeout_ns) return BOBBIN_TIMEOUT;
    lot_ticket few[FUTURE_TICKETS_ON_STACK];
    lot_ticket *tickets = self->count <= FUTURE_TICKETS_ON_STACK ? few : calloc(self->count, sizeof *tickets);
    if (!tickets) return BOBBIN_NO_MEMORY;
    for (size_t i = 0; i < self->count; i++)
        lot_ticket_init(&tickets[i], &task_pool(self->tasks[i])->lot, &self->tasks[i]->scope);
    wait_plan plan = {
        .kind = WAIT_ANY, .is_over = any_is_done, .arg = self, .tickets = tickets, .ticket_count = self->count};
    bool any = bobbin__wait(&plan, timeout_ns);
    if (tickets != few) free(tickets);
    return any ? 0 : BOBBIN_TIMEOUT;
}

int bobbin_wait_any(bobbin_task *const *tasks, size_t count, uint64_t timeout_ns, size_t *index) {
    if (!tasks || !count || count > BOBBIN_COUNT_LIMIT) return BOBBIN_INVALID;
    for (size_t i = 0; i < count; i++)
        if (!tasks[i]) return BOBBIN_INVALID;
    any_of self = {tasks, count, 0};
    int code = any_is_done(&self, false) ? 0 : any_wait(&self, timeout_ns);
    if (!code && index) *index = self.found;
    return code;
}

bool bobbin_started(bobbin_task *task) {
    return task && scope_state(&task->scope) & TASK_STARTED;
}

void *bobbin_task_data(bobbin_task *task) {
    return task ? task->arg : NULL;
}

/* The caller has a handle of its own, since whoever wakes may release all others and destroy the pool. */
static bool promise_end(bobbin_task *promise, int code, uint64_t flags) {
    bobbin_pool *pool = task_pool(promise);
    if (pool_is_forked(pool) || state_is_taken(scope_state(&promise->scope))) return false;
    pool_visit_begin(pool);
    bool won = state_seize(&promise->scope, true) != 0;
    if (won) {
        if (flags) FETCH_OR(&promise->scope.state, flags, relaxed);
        bobbin__task_end_unrun(promise, code);
    }
    pool_visit_end(pool);
    return won;
}

static bool promise_resolve(bobbin_task *promise, int code, uint64_t flags) {
    bool won = promise_end(bobbin_retain(promise), code, flags);
    bobbin_release(promise);
    return won;
}

bool bobbin_cancel(bobbin_task *task) {
    if (!task) return false;
    /* A promise never starts, so only winning the claim tells a cancel from a resolve at the same moment. */
    if (task->shape & IS_PROMISE)
        return promise_resolve(task, BOBBIN_CANCELLED, SCOPE_CANCELLED | TASK_OBSERVED) ||
               scope_is_cancelled(&task->scope);
    bobbin_pool *pool = task_pool(task);
    if (scope_is_done(&task->scope) || pool_is_forked(pool)) return !bobbin_started(task);
    pool_visit_begin(pool);
    uint64_t before = bobbin__task_cancel(task, 0);
    /* The caller knows what became of a task that it has ended itself. */
    if (!state_is_taken(before)) FETCH_OR(&task->scope.state, TASK_OBSERVED, relaxed);
    pool_visit_end(pool);
    return !(before & TASK_STARTED);
}

bobbin_task *bobbin_retain(bobbin_task *task) {
    if (task) FETCH_ADD(&task->handles, 1, relaxed);
    return task;
}

void bobbin_release(bobbin_task *task) {
    if (!task || UNLIKELY(pool_is_forked(task_pool(task)))) return;
    heap_prefetch_ahead(task, task->size_class);
    if (!count_down_to_last(&task->handles, 1)) return;
    if (UNLIKELY(task->shape & IS_PROMISE)) promise_end(task, BOBBIN_ABORTED, TASK_OBSERVED);
    bobbin__task_release(task);
}

int bobbin_resolve(bobbin_task *promise, int code) {
    if (!promise || !(promise->shape & IS_PROMISE)) return BOBBIN_INVALID;
    return promise_resolve(promise, code, 0) ? 0 : BOBBIN_CLOSED;
}

int bobbin_promise(bobbin_pool *pool, void *data, bobbin_task **out) {
    if (!out) return BOBBIN_INVALID;
    *out = NULL;
    seat *home = NULL;
    int code = pool_or_default(&pool);
    if (!code) code = seat_take(pool, &home);
    if (code) return code;
    pool_visit_begin(pool);
    if (!home->is_worker && !pool_is_open(pool)) code = BOBBIN_CLOSED;
    bobbin_task *promise = code ? NULL : task_new(pool, home, IS_PROMISE | HAD_HANDLE | HAS_OPEN_END, 0);
    if (promise) {
        promise->fn = NULL;
        promise->arg = data;
        scope_init(&promise->scope, SCOPE_OPEN | TASK_REFERENCE);
        *TASK_TIE(promise, HAS_OPEN_END) = (task_tie){.task = promise};
        bobbin__watch(promise);
    }
    pool_visit_end(pool);
    *out = promise;
    return code || promise ? code : BOBBIN_NO_MEMORY;
}
