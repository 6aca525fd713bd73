/* A worker's thread, and its fast path from one task to the next. */
#include "sched/arm.h"
#include "sched/ranked.h"
#include "sched/report.h"
#include "sched/staff.h"

#include <string.h>

void bobbin__worker_settle(void) {
    worker *self = bobbin__self.worker;
    if (!self) return;
    bobbin_task *next = self->next;
    uint64_t owed = self->owed;
    self->between_tasks = false;
    self->next = NULL;
    self->owed = 0;
    if (next) bobbin__task_enqueue(self->seat.pool, &self->seat, next, false);
    if (owed) bobbin__group_leave(self->owes, owed);
}

/* Moves a job that is known to run long to the batch lane. */
static NOINLINE bool worker_divert(worker *self, pick picked) {
    bobbin_pool *pool = self->seat.pool;
    if (picked.kind > PICK_ADMITTED_JOB) return false;
    bobbin_task *task = NULL;
    if (!picked.job.what)
        task = task_is_thought_long(pool, picked.job.arg) ? picked.job.arg : NULL;
    else if (habits_is_long(&pool->habits, picked.job.what))
        task = bobbin__task_of_post(pool, picked.job, picked.kind == PICK_ADMITTED_JOB ? TASK_ADMITTED : 0);
    if (task) bobbin__ranked_add(pool, task);
    return task != NULL;
}

static void worker_show_name(worker *self, const char *name) {
    uint64_t words[WORKER_NAME_WORDS] = {0};
    const char *end = memchr(name, 0, sizeof words);
    memcpy(words, name, end ? (size_t)(end - name) : sizeof words);
    for (unsigned i = 0; i < WORKER_NAME_WORDS; i++) STORE(&self->display.name[i], words[i], relaxed);
    STORE(&self->display.named, true, relaxed);
}

static ALWAYS_INLINE void worker_run_task(worker *self, bobbin_task *task, uint64_t before) {
    if (self->owed && (!before || task_group(task) != self->owes)) bobbin__worker_settle();
    if (UNLIKELY(!before)) {
        bobbin__task_release(task);
        return;
    }
    self->between_tasks = true; /* for a task that ends unrun */
    if (!bobbin__begin(task, before, self)) return;
    bool marked = task->rank || task->shape & HAS_HOOKS;
    if (UNLIKELY(marked)) {
        const char *name = task_name(task);
        bool learnable = rank_lane(task->rank) == BOBBIN_LANE_AUTO;
        STORE(&self->display.name_key, learnable ? (uintptr_t)name : WORKER_UNLEARNABLE, relaxed);
        if (name) worker_show_name(self, name);
    }
    frame_take_task(&self->base, task);
    self->between_tasks = false;
    bobbin__frame_returned(&self->base, task->fn(task->arg));
    if (UNLIKELY(marked)) {
        STORE(&self->display.name_key, 0, relaxed);
        STORE(&self->display.named, false, relaxed);
    }
}

/* Returns false if the post's end may have left the worker something to do. */
static ALWAYS_INLINE bool worker_run_post(worker *self, pick picked) {
    frame *base = &self->base;
    if (picked.kind == PICK_ADMITTED_JOB) gate_leave(&self->seat.account);
    BUMP(&self->seat.counts[COUNT_DEQUEUED], 1);
    STORE(&base->fn, picked.job.what, relaxed);
    STORE(&base->arg, picked.job.arg, relaxed);
    int code = ((bobbin_fn *)picked.job.what)(picked.job.arg);
    if (UNLIKELY(code || base->used || LOAD(&base->task, relaxed))) {
        bobbin__frame_returned(base, code);
        return false;
    }
    BUMP(&self->seat.counts[COUNT_COMPLETED], 1);
    return true;
}

/* Runs a post, and then more from its own queues while nothing else needs attention. Returns true if it stopped with
 * some other job in *picked. A function of its own, so that little but this loop competes for registers. */
static NOINLINE bool worker_run_posts(worker *self, pick *picked) {
    bobbin_pool *pool = self->seat.pool;
    pick next = *picked;
    bool took_other = false;
    bobbin__worker_settle();
    while (worker_run_post(self, next)) {
        uint32_t attention = pool_attention(pool) | LOAD(&self->attention, relaxed);
        if (UNLIKELY(attention & ATTEND_BEFORE_PICK) || !worker_take_own(self, &next)) break;
        took_other =
            !next.job.what || (UNLIKELY(attention & ATTEND_HABITS) && habits_is_long(&pool->habits, next.job.what));
        if (took_other) break;
        BUMP(&self->display.runs, 1);
    }
    STORE(&self->base.fn, 0, relaxed);
    *picked = (pick){next.job, next.kind, 0};
    return took_other;
}

static ALWAYS_INLINE bool worker_pick(worker *self, uint32_t attention, pick *out) {
    if (LIKELY(!((attention | LOAD(&self->attention, relaxed)) & ATTEND_BEFORE_PICK))) {
        if (self->next) {
            *out = (pick){job_of_task(self->next), PICK_JOB, 0};
            self->next = NULL;
            return true;
        }
        if (LIKELY(worker_take_own(self, out))) return true;
    }
    return bobbin__find_work(self, out);
}

static void worker_loop(void *arg) {
    worker *self = arg;
    bobbin_pool *pool = self->seat.pool;
    pick picked = {0};
    bool in_hand = false;
    while (in_hand || worker_pick(self, pool_attention(pool), &picked)) {
        in_hand = false;
        uint32_t attention = pool_attention(pool);
        if (UNLIKELY(attention & (ATTEND_HABITS | ATTEND_DISCARD)) && picked.kind != PICK_ARM) {
            if (attention & ATTEND_DISCARD) {
                bobbin__end_unrun(pool, picked, BOBBIN_CANCELLED);
                continue;
            }
            if (worker_divert(self, picked)) continue;
        }
        BUMP(&self->display.runs, 1);
        if (UNLIKELY(picked.kind == PICK_ARM))
            bobbin__arm_run(picked.job.arg);
        else if (picked.job.what)
            in_hand = worker_run_posts(self, &picked);
        else
            worker_run_task(self, picked.job.arg,
                            picked.kind >= PICK_CLAIMED ? picked.before : task_claim(pool, picked.job.arg));
    }
}

static void worker_await_join(worker *self) {
    bobbin_pool *pool = self->seat.pool;
    staff_lock(pool);
    list_append(&pool->staff.leavers, &self->node);
    bobbin__poke_service(pool);
    bobbin__rebalance_and_unlock(pool);
}

static void worker_retire(worker *self) {
    bobbin_pool *pool = self->seat.pool;
    frame_pop(&self->base);
    bobbin__heap_flush(&self->seat.cache);
    bobbin__self.worker = NULL;
    bobbin__self.last_seat = NULL;
    if (pool->options.on_thread_stop) pool->options.on_thread_stop(pool->options.user, self->index);
    bobbin__self.serves = NULL;
    worker_await_join(self);
}

/* A task has ended the thread. The frames above this one have seen to their own tasks. */
static void worker_abandon(void *arg) {
    worker *self = arg;
    if (pool_is_forked(self->seat.pool)) return;
    if (LOAD(&self->base.fn, relaxed)) bobbin__frame_returned(&self->base, BOBBIN_ABORTED);
    bobbin__worker_settle();
    STORE(&self->display.name_key, 0, relaxed);
    STORE(&self->display.named, false, relaxed);
    STORE(&self->display.busy_since_ns, 0, relaxed);
    staff_lock(self->seat.pool);
    bobbin__set_long(self, false);
    bobbin__set_mode(self, MODE_LEAVING);
    bobbin__rebalance_and_unlock(self->seat.pool);
    worker_retire(self);
}

static bool worker_start(worker *self) {
    bobbin_pool *pool = self->seat.pool;
    char suffix[16];
    snprintf(suffix, sizeof suffix, "%u", self->index);
    bobbin__os_thread_name(pool->name, suffix);
    bobbin__self.serves = pool;
    int code = pool->options.on_thread_start ? pool->options.on_thread_start(pool->options.user, self->index) : 0;
    if (code) bobbin__report(pool, pool->name, NULL, NULL, code);
    staff_lock(pool);
    if (code) {
        bobbin__refuse_thread(pool, worker_mode_of(self));
        bobbin__set_mode(self, MODE_LEAVING);
    } else {
        pool->staff.refused_since_ns = 0;
        self->parker = &bobbin__self.parker;
        self->probe = bobbin__os_probe_self();
        STORE(&self->probed, true, release);
    }
    bobbin__staff_unlock(pool);
    return !code;
}

void bobbin__worker_main(void *arg) {
    worker *self = arg;
    bobbin_pool *pool = self->seat.pool;
    if (!worker_start(self)) {
        worker_await_join(self);
        return;
    }
    bobbin__self.worker = self;
    bobbin__self.last_seat = &self->seat;
    frame_push(&self->base, (context){pool, &self->base, NULL, 0});
    self->stack_halfway = (uintptr_t)__builtin_frame_address(0) - pool->options.stack_size / 2;
    self->summoned = true;
    self->batch = 1;
    worker_attend(self, ATTEND_REVIEW);
    bobbin__os_guard(worker_loop, worker_abandon, self);
    if (!pool_is_forked(pool)) worker_retire(self);
}
