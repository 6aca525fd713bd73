/* Starting and ending the work that a thread has taken. */
#include "sched/cancel.h"
#include "sched/ranked.h"
#include "sched/report.h"
#include "sched/staff.h"
#include "sched/trace.h"

static void run_record_wait(bobbin_task *task, worker *runner) {
    uint64_t sample = TASK_HOOKS(task)->sample;
    if (!sample) return;
    uint64_t waited_ns = bobbin__os_now_ns() - (sample & ~(uint64_t)SAMPLE_WEIGHT_BITS);
    histogram_record(&runner->waits[rank_lane(task->rank)], waited_ns,
                     (uint64_t)1 << (sample & SAMPLE_WEIGHT_BITS) >> 1);
}

/* Returns true if the task started. Otherwise *code is what it ends with. */
static bool run_start(bobbin_pool *pool, bobbin_task *task, int *code) {
    /* A doomed task's predecessors may be unfinished, and its code is settled. */
    if (scope_state(&task->scope) & TASK_DOOMED) return false;
    *code = task_inherited_failure(task);
    if (*code) return false;
    if (!(pool_attention(pool) & ATTEND_DISCARD) && !bobbin__task_is_cancelled(task)) {
        if (!task->fn) return false;
        if (state_start(&task->scope)) return true;
    }
    *code = cancel_code(scope_state(&task->scope));
    return false;
}

bool bobbin__begin(bobbin_task *task, uint64_t before, worker *runner) {
    bobbin_pool *pool = runner ? runner->seat.pool : task_pool(task);
    if (before & TASK_PLACES) bobbin__task_free_places(task, before);
    bool first_run = true;
    if (!(before & TASK_STARTED)) {
        int code = 0;
        first_run = !(scope_state(&task->scope) & TASK_STARTED);
        if (!run_start(pool, task, &code)) {
            bobbin__task_end_unrun(task, code);
            return false;
        }
    }
    if (first_run) pool_count(pool, runner ? &runner->seat : seat_if_any(pool), COUNT_DEQUEUED);
    if (UNLIKELY(task->shape & HAS_HOOKS) && runner) run_record_wait(task, runner);
    TRACE(pool, TRACE_BEGIN, task, (uintptr_t)task->fn, task_name(task));
    return true;
}

static void run_end_post(bobbin_pool *pool, job post, int code) {
    pool_count(pool, seat_if_any(pool), counter_for_code(code));
    if (code) bobbin__report(pool, NULL, (bobbin_fn *)post.what, post.arg, code);
}

void bobbin__frame_returned(frame *self, int code) {
    bobbin_pool *pool = self->where.pool;
    if (UNLIKELY(pool_is_forked(pool))) return;
    if (UNLIKELY(self->used)) bobbin__frame_undo(self);
    bobbin_task *task = LOAD(&self->task, relaxed);
    job post = {LOAD(&self->fn, relaxed), LOAD(&self->arg, relaxed)};
    if (self->serves) TRACE(pool, TRACE_END, NULL, 0, NULL);
    STORE(&self->task, NULL, relaxed);
    STORE(&self->fn, 0, relaxed);
    self->serves = NULL;
    self->where.rank = 0;
    worker *runner = bobbin__self.worker;
    if (runner && self == &runner->base) runner->between_tasks = true;
    if (task)
        bobbin__task_returned(task, code);
    else
        run_end_post(pool, post, code);
}

void bobbin__end_unrun(bobbin_pool *pool, pick picked, int code) {
    if (picked.job.what) {
        if (picked.kind == PICK_ADMITTED_JOB) gate_leave_as_stranger(&pool->gate);
        pool_count(pool, seat_if_any(pool), COUNT_DEQUEUED);
        run_end_post(pool, picked.job, code);
        return;
    }
    bobbin_task *task = picked.job.arg;
    uint64_t before = picked.kind >= PICK_CLAIMED ? picked.before : state_claim(&task->scope, false);
    if (!before) {
        bobbin__task_release(task);
        return;
    }
    bobbin__task_withdraw(task, before);
    bobbin__task_end_unrun(task, before & TASK_DOOMED ? 0 : code);
}

typedef struct {
    frame frame;
    worker *runner; /* the caller, if it is a worker of any pool */
    uintptr_t outer_fn;
    int code;
} nested_run;

static void nested_call(void *arg) {
    nested_run *self = arg;
    self->code = ((bobbin_fn *)LOAD(&self->frame.fn, relaxed))(LOAD(&self->frame.arg, relaxed));
}

static void nested_end(nested_run *self) {
    bobbin__frame_returned(&self->frame, self->code);
    frame_pop(&self->frame);
    if (self->runner) STORE(&self->runner->display.inner_fn, self->outer_fn, relaxed);
}

static void nested_abandon(void *arg) {
    nested_run *self = arg;
    self->code = BOBBIN_ABORTED;
    nested_end(self);
    if (self->frame.visiting && !pool_is_forked(self->frame.where.pool)) pool_visit_end(self->frame.where.pool);
}

bool bobbin__run_nested(bobbin_pool *pool, pick picked, bool visiting) {
    nested_run self;
    frame *inner = &self.frame;
    seat *home = seat_if_any(pool);
    bobbin_task *task = picked.job.what ? NULL : picked.job.arg;
    frame_push(inner, (context){pool, inner, NULL, 0});
    inner->visiting = visiting && !worker_of(home);
    STORE(own_plain_flag(), NULL, relaxed);
    if (!task) {
        pool_count(pool, home, COUNT_DEQUEUED);
        STORE(&inner->fn, picked.job.what, relaxed);
        STORE(&inner->arg, picked.job.arg, relaxed);
    } else if (bobbin__begin(task, picked.before, worker_of(home))) {
        frame_take_task(inner, task);
    } else {
        frame_pop(inner);
        return false;
    }
    self.runner = bobbin__self.worker;
    if (self.runner) {
        self.outer_fn = LOAD(&self.runner->display.inner_fn, relaxed);
        STORE(&self.runner->display.inner_fn, LOAD(&inner->fn, relaxed), relaxed);
    }
    if (UNLIKELY(rank_lane(inner->where.rank) == BOBBIN_LANE_IO)) bobbin__frame_block(inner);
    bobbin__os_guard(nested_call, nested_abandon, &self);
    nested_end(&self);
    return true;
}

int bobbin__running_parent(bobbin_pool *pool, bobbin_task **out) {
    frame *origin = bobbin__self.frame ? bobbin__self.frame->where.origin : NULL;
    if (!origin || origin->where.pool != pool || !LOAD(&origin->fn, relaxed)) return BOBBIN_INVALID;
    /* Two arms of one post may race to give it a record. Release publishes it, and acquire takes in the winner's. */
    *out = LOAD(&origin->task, acquire);
    if (*out) return 0;
    job post = {LOAD(&origin->fn, relaxed), LOAD(&origin->arg, relaxed)};
    bobbin_task *made = bobbin__task_of_post(pool, post, TASK_READY | TASK_CLAIMED | TASK_STARTED | SCOPE_PART);
    if (!made) return BOBBIN_NO_MEMORY;
    if (CAS(&origin->task, out, made, acq_rel, acquire))
        *out = made;
    else
        task_free(made, seat_if_any(pool));
    return 0;
}
