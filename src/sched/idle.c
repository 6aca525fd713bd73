/* A worker between tasks, off the fast path: it reviews its right to a core, searches, spins and sleeps. */
#include "sched/staff.h"

enum { IDLE_SMALL_HEAP_SLABS = 4, IDLE_POLLS_PER_CLOCK = 8 };

static void idle_stop_clock(worker *self, uint64_t now) {
    uint64_t since = LOAD(&self->display.busy_since_ns, relaxed);
    if (!since) return;
    STORE(&self->display.busy_since_ns, 0, relaxed);
    BUMP(&self->seat.counts[COUNT_BUSY_NS], now - since);
}

static void idle_start_clock(worker *self, uint64_t now) {
    STORE(&self->display.busy_since_ns, now, relaxed);
    worker_note_sighting(self, LOAD(&self->display.runs, relaxed) + 1, now);
}

static void idle_stop_being_long(worker *self) {
    if (!LOAD(&self->is_long, relaxed)) return;
    staff_lock(self->seat.pool);
    bobbin__set_long(self, false);
    bobbin__rebalance_and_unlock(self->seat.pool);
}

/* ---- Sleeping ---- */

/* Returns whether the pool needs this sleeper for min_threads. */
static bool idle_expire(worker *self) {
    bobbin_pool *pool = self->seat.pool;
    staff_lock(pool);
    bool kept = LOAD(&pool->staff.threads, relaxed) - pool_in_mode(pool, MODE_LEAVING) <= pool->staff.size.min_threads;
    if (!kept && worker_mode_of(self) == MODE_IDLE) bobbin__dismiss(self);
    bobbin__staff_unlock(pool);
    return kept;
}

/* Returns false if the worker must end. */
static bool idle_rest(worker *self) {
    bobbin_pool *pool = self->seat.pool;
    pool_staff *staff = &pool->staff;
    uint64_t now = bobbin__os_now_ns();
    uint64_t expiry_ns = time_after(now, pool->options.keep_alive_ns);
    idle_stop_clock(self, now);
    share_reset(&self->share);
    bool holds_much = LOAD(&pool->heap.slab_count, relaxed) > IDLE_SMALL_HEAP_SLABS;
    if (holds_much) bobbin__heap_flush(&self->seat.cache);

    staff_lock(pool);
    bobbin__set_long(self, false);
    FETCH_AND(&self->attention, ~(uint32_t)ATTEND_TURN, relaxed);
    bool leaves = bobbin__has_too_many_threads(pool);
    bobbin__set_mode(self, leaves ? MODE_LEAVING : MODE_IDLE);
    if (!leaves) list_prepend(&staff->sleepers, &self->node);
    bobbin__roster_prune(&pool->roster, bobbin__seat_has_work);
    if (holds_much && !staff->trim_at_ns) {
        staff->trim_at_ns = expiry_ns;
        bobbin__poke_service(pool);
    }
    bobbin__rebalance_and_unlock(pool);
    pool_offer_room(pool);

    for (uint64_t deadline_ns = expiry_ns; worker_mode_of(self) == MODE_IDLE;) {
        parker_sleep(self->parker, deadline_ns);
        if (worker_mode_of(self) == MODE_IDLE && bobbin__os_now_ns() >= expiry_ns && idle_expire(self))
            deadline_ns = OS_NEVER;
    }
    self->summoned = true;
    return worker_mode_of(self) != MODE_LEAVING;
}

/* ---- Searching ---- */

/* Polls until there is work or *now passes the limit. */
static bool idle_poll(bobbin_pool *pool, uint64_t *now, uint64_t until_ns) {
    for (;;) {
        for (unsigned i = 0; i < IDLE_POLLS_PER_CLOCK; i++) {
            if (bobbin__work_is_takeable(pool)) return true;
            if (*now >= until_ns) return false;
            cpu_relax();
        }
        *now = bobbin__os_now_ns();
        if (!pool_is_open(pool) || pool_attention(pool) & ATTEND_EXCESS) return false;
    }
}

/* For a worker that is counted as a searcher, which it is not on return. */
static bool idle_search(worker *self, pick *out, bool may_spin) {
    bobbin_pool *pool = self->seat.pool;
    uint64_t now = bobbin__os_now_ns();
    idle_stop_clock(self, now);
    bool spins = may_spin && patience_should_spin(&self->patience);
    uint64_t until_ns = spins ? now + PATIENCE_SPIN_NS : 0;
    for (;;) {
        bool seen = idle_poll(pool, &now, until_ns);
        if (seen) bobbin__prefetch_last_fork(self);
        bool last = crew_stop_search(&pool->crew);
        bool found = seen && bobbin__choose(self, out);
        if (found && last && bobbin__work_is_ready(pool)) bobbin__rebalance(pool);
        if (found) idle_start_clock(self, now);
        if (found || !seen || now >= until_ns) {
            if (spins) patience_learn(&self->patience, found);
            return found;
        }
        idle_stop_being_long(self);
        crew_start_search(&pool->crew);
        now = bobbin__os_now_ns();
    }
}

static bool idle_take_io(worker *self, pick *out) {
    if (!bobbin__take_ranked(self, LIST_IO, out)) return false;
    if (!LOAD(&self->display.busy_since_ns, relaxed)) idle_start_clock(self, bobbin__os_now_ns());
    return true;
}

/* While IO work can get no thread of its own, it has every other turn. */
static bool idle_stand_in_for_io(worker *self, pick *out) {
    if (!(pool_attention(self->seat.pool) & ATTEND_IO_UNSERVED)) return false;
    if (LOAD(&self->display.runs, relaxed) % 2 == 0 || !idle_take_io(self, out)) return false;
    bobbin__switch_mode(self, MODE_IO);
    return true;
}

static bool idle_find_as_active(worker *self, pick *out, bool summoned) {
    bobbin_pool *pool = self->seat.pool;
    if (summoned) return idle_search(self, out, false);
    if (pool_attention(pool) & ATTEND_EXCESS) return false;
    if (idle_stand_in_for_io(self, out) || bobbin__choose(self, out)) return true;
    idle_stop_being_long(self);
    /* More spinners than this would only fight over each job. */
    bool may_spin = crew_start_search(&pool->crew) < pool_cpus(pool) / 2 + 1;
    /* With the waiter's flag, this is the same two-sided race as in sync/crew.h. */
    if (LOAD(&pool->attention, seq_cst) & ATTEND_QUIET_WANTED) {
        idle_stop_clock(self, bobbin__os_now_ns());
        bobbin__wake_if_quiet(pool);
    }
    pool_offer_room(pool);
    return idle_search(self, out, may_spin);
}

static bool idle_find_as_io(worker *self, pick *out, bool summoned) {
    bobbin_pool *pool = self->seat.pool;
    /* If other work waits and has no thread at all, this one offers itself by resting. */
    bool needed = !summoned && (pool_attention(pool) & ATTEND_EXCESS ||
                                (!pool_in_mode(pool, MODE_ACTIVE) && bobbin__work_is_ready(pool)));
    bool found = !needed && idle_take_io(self, out);
    if (summoned) {
        staff_lock(pool);
        pool->staff.io_arriving--;
        bobbin__rebalance_and_unlock(pool);
    }
    return found;
}

static bool idle_find_as_loose(worker *self, pick *out) {
    if (pool_attention(self->seat.pool) & ATTEND_EXCESS) return false;
    if (idle_stand_in_for_io(self, out)) return true;
    if (!bobbin__choose(self, out)) return false;
    bobbin_task *task = out->job.what ? NULL : out->job.arg;
    uintptr_t fn = out->kind == PICK_ARM ? 0 : task ? (uintptr_t)task->fn : out->job.what;
    if (!fn || fn != LOAD(&self->blocked_fn, relaxed)) bobbin__switch_mode(self, MODE_ACTIVE);
    return true;
}

static bool idle_find_once(worker *self, pick *out) {
    bool summoned = self->summoned;
    self->summoned = false;
    /* Acquire pairs with worker_attend(). A later change sets the flag again. */
    if (LOAD(&self->attention, relaxed) & ATTEND_REVIEW) FETCH_AND(&self->attention, ~(uint32_t)ATTEND_REVIEW, acquire);
    switch (worker_mode_of(self)) {
    case MODE_IO:
        return idle_find_as_io(self, out, summoned);
    case MODE_STARTING:
        return false;
    case MODE_LOOSE:
        /* The monitor may mistake a worker that has just been summoned, which must still stop being a searcher. */
        if (!summoned) return idle_find_as_loose(self, out);
        return idle_find_as_active(self, out, true);
    default:
        return idle_find_as_active(self, out, summoned);
    }
}

bool bobbin__find_work(worker *self, pick *out) {
    bobbin_pool *pool = self->seat.pool;
    if (pool_is_forked(pool)) return false;
    bobbin__worker_settle();
    if (self->timed_key) {
        uint64_t now = bobbin__os_now_ns();
        bobbin__habits_timed(&pool->habits, self->timed_key, now - self->timed_from_ns, now);
        self->timed_key = 0;
    }
    while (!idle_find_once(self, out))
        if (!idle_rest(self)) return false;
    if (out->kind != PICK_BATCH) {
        idle_stop_being_long(self);
    } else if (rank_lane(((bobbin_task *)out->job.arg)->rank) == BOBBIN_LANE_AUTO) {
        self->timed_key = task_habit_key(out->job.arg);
        self->timed_from_ns = bobbin__os_now_ns();
    }
    if (out->kind == PICK_BATCH || worker_mode_of(self) != MODE_ACTIVE) worker_attend(self, ATTEND_REVIEW);
    return true;
}
