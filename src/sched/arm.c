/* Most joins are plain calls, chosen inline by a thread-local flag. The flag is set only for the second arm of a join
 * whose first arm proved tiny, and only while the thread has an older join's arm on offer.
 *
 *     owner                              thief
 *     1. set the flag                    1. take an arm
 *     2. if nothing is on offer,         2. clear the owner's flag
 *        clear it again
 *
 * All sequentially consistent, so a thread whose offers have run out records its next join.
 * Rejected: a fixed depth, which serialises coarse and lopsided trees. */
#include "sched/arm.h"

#include "sched/cancel.h"
#include "sched/staff.h"
#include "sched/trace.h"
#include "sched/wait.h"

enum { ARM_TINY_NS = 40000, ARM_ALWAYS_RECORDED_DEPTH = 2 };

/* ---- The thief ---- */

typedef struct {
    arm *stolen;
    frame frame;
    uint64_t own_fp_mode;
    int code;
} arm_theft;

static void arm_call(void *arg) {
    arm_theft *self = arg;
    self->code = self->stolen->fn(self->stolen->arg);
}

static void arm_finish(arm_theft *self) {
    arm *stolen = self->stolen;
    bobbin_pool *pool = stolen->where.pool;
    frame_pop(&self->frame);
    if (self->own_fp_mode != stolen->fp_mode) bobbin__os_set_fp_mode(self->own_fp_mode);
    if (pool_is_forked(pool)) return;
    TRACE(pool, TRACE_END, NULL, 0, NULL);
    STORE(&stolen->scope.code, self->code, relaxed);
    if (scope_close(&stolen->scope)) pool_wake_waiters(pool, &stolen->scope);
}

/* For a thread that is ending. */
static void arm_stop_loop(frame *innermost) {
    if (!innermost->where.loop) return;
    /* Its own handler's argument may have been on the part of the stack that is gone. */
    bobbin__handler_clear(innermost);
    bobbin__loop_fail(&innermost->where, BOBBIN_ABORTED);
}

static void arm_abandon(void *arg) {
    arm_theft *self = arg;
    self->code = BOBBIN_ABORTED;
    arm_stop_loop(&self->frame);
    arm_finish(self);
}

void bobbin__arm_run(arm *self) {
    arm_theft theft;
    theft.stolen = self;
    if (self->owners_flag) STORE(self->owners_flag, NULL, seq_cst);
    STORE(own_plain_flag(), NULL, relaxed);
    frame_push(&theft.frame, self->where);
    theft.frame.serves = &self->scope;
    theft.own_fp_mode = bobbin__os_fp_mode();
    if (theft.own_fp_mode != self->fp_mode) bobbin__os_set_fp_mode(self->fp_mode);
    if (UNLIKELY(rank_lane(self->where.rank) == BOBBIN_LANE_IO)) bobbin__frame_block(&theft.frame);
    TRACE(self->where.pool, TRACE_BEGIN, NULL, (uintptr_t)self->fn, NULL);
    bobbin__os_guard(arm_call, arm_abandon, &theft);
    arm_finish(&theft);
}

/* ---- The owner ---- */

static NOINLINE void fork_ask_for_watch(bobbin_pool *pool) {
    staff_lock(pool);
    pool_attend(pool, ATTEND_LOOP_WATCH, true);
    bobbin__start_monitor(pool);
    bobbin__staff_unlock(pool);
}

/* While long work holds all its permits, no thief can be had, yet the crew is not saturated, since short work could
 * start. Each fork would then take the pool's lock for nothing. An older fork that is still on offer has already
 * started the monitor, which keeps watch for as long as any is. */
static NOINLINE void fork_call_for_thief(seat *home) {
    if (long_work_may_start(home->pool) || deque_size(&home->forks) < 2) bobbin__call_for_worker(home);
}

static ALWAYS_INLINE bool fork_offer(fork_plan *self, frame *caller) {
    seat *home = self->home;
    bobbin_pool *pool = home->pool;
    arm *b = &self->b;
    scope_init(&b->scope, SCOPE_OPEN);
    b->where = caller->where;
    b->fp_mode = bobbin__os_fp_mode();
    b->owners_flag = self->manner == FORK_TIMED ? own_plain_flag() : NULL;
    bool wants_hiding = self->manner == FORK_HIDDEN;
    self->hid = wants_hiding && deque_tail(&home->forks) == LOAD(&home->forks.head, relaxed);
    if (self->hid) BUMP(&home->hidden_loops, 1);
    /* The push publishes this. */
    if (self->hid || (!wants_hiding && LOAD(&home->forks_hidden, relaxed)))
        STORE(&home->forks_hidden, self->hid, relaxed);
    if (UNLIKELY(!deque_push(&home->forks, (job){(uintptr_t)caller->serves, b}, &pool->heap))) return false;
    if (!self->hid && !(wants_hiding && LOAD(&home->forks_hidden, seq_cst))) {
        seat_show_work(home);
        if (UNLIKELY(crew_needs_rebalance(&pool->crew))) fork_call_for_thief(home);
        return true;
    }
    seat_show_work(home);
    /* The monitor clears this flag and then looks for hidden forks, as in sync/crew.h. */
    if (UNLIKELY(!(LOAD(&pool->attention, seq_cst) & ATTEND_LOOP_WATCH))) fork_ask_for_watch(pool);
    return true;
}

/* Returns true if the arm is the caller's again; otherwise a thief has run it. */
static ALWAYS_INLINE bool fork_take_back(fork_plan *self, bool help) {
    job own;
    if (LIKELY(deque_pop(&self->home->forks, &own))) {
        self->offered = false;
        return true;
    }
    self->stolen = true;
    if (!scope_is_done(&self->b.scope) &&
        !bobbin__wait_for_scope(self->home->pool, &self->b.scope, WAIT_ARM, help, BOBBIN_FOREVER))
        STORE(&self->b.scope.code, BOBBIN_CLOSED, relaxed);
    self->offered = false;
    return false;
}

static void fork_go_plain(fork_plan *self) {
    STORE(own_plain_flag(), self->home->pool, seq_cst);
    if (!deque_size(&self->home->forks)) STORE(own_plain_flag(), NULL, relaxed);
}

static void fork_run(void *arg) {
    fork_plan *self = arg;
    frame *caller = bobbin__self.frame;
    bool timed = self->manner == FORK_TIMED && caller->fork_depth >= ARM_ALWAYS_RECORDED_DEPTH;
    self->offered = self->manner != FORK_SERIAL && fork_offer(self, caller);
    bool older_join_offered = caller->newest_is_join;
    caller->newest_is_join = self->manner == FORK_TIMED;
    caller->fork_depth++;
    timed = timed && older_join_offered;
    uint64_t began_ns = timed ? bobbin__os_now_ns() : 0;
    int a_code = self->a(self->a_arg);
    caller->newest_is_join = older_join_offered;
    int b_code;
    if (self->offered && !fork_take_back(self, true)) {
        b_code = scope_code(&self->b.scope);
    } else {
        if (timed && bobbin__os_now_ns() - began_ns < ARM_TINY_NS) fork_go_plain(self);
        b_code = self->b.fn(self->b.arg);
    }
    caller->fork_depth--;
    self->code = a_code ? a_code : b_code;
}

static ALWAYS_INLINE void fork_end(fork_plan *self) {
    STORE(own_plain_flag(), NULL, relaxed);
    if (self->own_frame) frame_pop(self->own_frame);
}

/* The thread is ending inside an arm. A thief may still be using this stack. */
static void fork_abandon(void *arg) {
    fork_plan *self = arg;
    if (bobbin__self.frame) arm_stop_loop(bobbin__self.frame);
    if (self->offered && !self->stolen) {
        fork_take_back(self, false);
    } else if (self->offered) {
        bobbin__wait_for_scope(self->home->pool, &self->b.scope, WAIT_ARM, false, BOBBIN_FOREVER);
    }
    fork_end(self);
}

int bobbin__fork(fork_plan *plan) {
    plan->offered = plan->stolen = plan->hid = false;
    bobbin__os_guard(fork_run, fork_abandon, plan);
    fork_end(plan);
    return plan->code;
}
