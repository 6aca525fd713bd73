/* The monitor runs only while work waits for a permit, a submitter waits for room, a thread is in its start hook, or
 * small loops have lately run. It gathers facts; core/growth.h and core/habits.h judge them. */
#include "sched/report.h"
#include "sched/service.h"
#include "sched/staff.h"

enum {
    MONITOR_QUICK_TICK_NS = 40000,
    MONITOR_QUICK_TICKS = 8,
    MONITOR_LOOSE_PER_TICK = 8,
    MONITOR_LOOP_WATCH_TICKS = 10,
    MONITOR_FORGET_NS = 200000000, /* after this long without a tick, the load is taken for a new one */
    MONITOR_BLOCKED_SUBMIT_NS = 2000000000,
};

/* ---- Hidden loops ---- */

/* Returns whether any seat has run a hidden loop since the last look, or is in one. */
static bool monitor_reveal_long_loops(bobbin_pool *pool) {
    bool any = false;
    for (uint32_t index = roster_count(&pool->roster); index--;) {
        seat *each = pool_listed_seat(pool, index);
        bool in_loop = deque_size(&each->forks) && LOAD(&each->forks_hidden, relaxed);
        uint32_t loops = LOAD(&each->hidden_loops, relaxed);
        bool same_loop = loops == LOAD(&each->hidden_loops_seen, relaxed);
        if (in_loop && same_loop) STORE(&each->forks_hidden, false, seq_cst);
        any |= in_loop || !same_loop;
        STORE(&each->hidden_loops_seen, loops, relaxed);
    }
    return any;
}

static void monitor_watch_loops(monitor *self, bobbin_pool *pool) {
    if (!(pool_attention(pool) & ATTEND_LOOP_WATCH)) return;
    self->loopless_ticks = monitor_reveal_long_loops(pool) ? 0 : self->loopless_ticks + 1;
    if (self->loopless_ticks < MONITOR_LOOP_WATCH_TICKS) return;
    self->loopless_ticks = 0;
    pool_attend(pool, ATTEND_LOOP_WATCH, false);
    if (monitor_reveal_long_loops(pool)) pool_attend(pool, ATTEND_LOOP_WATCH, true);
}

/* ---- Workers ---- */

static sighting monitor_sample(worker *each, uint64_t runs, uint64_t now) {
    worker_prober prober = {bobbin__os_probe_cpu_ns, bobbin__os_probe_state, each->probe,
                            worker_mode_of(each) == MODE_LOOSE};
    worker_note_sighting(each, runs, now);
    return bobbin__sample_worker(&each->sample, &prober, runs, now);
}

static void monitor_mark_long(worker *each, uint64_t runs, uint64_t now) {
    bobbin_pool *pool = each->seat.pool;
    uintptr_t fn = LOAD(&each->base.fn, relaxed);
    uintptr_t name_key = LOAD(&each->display.name_key, relaxed);
    if (LOAD(&each->display.runs, relaxed) != runs) return;
    if (fn && name_key != WORKER_UNLEARNABLE) {
        bobbin__habits_saw_long(&pool->habits, fn + name_key, now);
        pool_attend(pool, ATTEND_HABITS, true);
    }
    if (LOAD(&each->is_long, relaxed)) return;
    staff_lock(pool);
    if (worker_mode_of(each) == MODE_ACTIVE) bobbin__set_long(each, true);
    bobbin__staff_unlock(pool);
}

static void monitor_move(worker *each, worker_mode from, worker_mode to) {
    staff_lock(each->seat.pool);
    if (worker_mode_of(each) == from) bobbin__set_mode(each, to);
    bobbin__staff_unlock(each->seat.pool);
}

typedef struct {
    bool held_back;
    sighting liveliest;
} monitor_findings;

static void monitor_check_active(monitor *self, worker *each, uint64_t now, monitor_findings *found) {
    bobbin_pool *pool = each->seat.pool;
    uint64_t runs = LOAD(&each->display.runs, relaxed);
    sighting seen = LOAD(&each->display.busy_since_ns, relaxed) ? monitor_sample(each, runs, now) : SEEN_WORKING;
    uintptr_t fn = LOAD(&each->base.fn, relaxed);
    /* Once a function is known to block, one sighting is enough. */
    if (seen == SEEN_DOZING && fn == self->blocked_fn && pool_in_mode(pool, MODE_LOOSE)) seen = SEEN_BLOCKED;
    found->liveliest = MIN_OF(found->liveliest, seen);
    if (seen == SEEN_LONG) monitor_mark_long(each, runs, now);
    if (seen != SEEN_BLOCKED) return;
    if (pool_in_mode(pool, MODE_LOOSE) >= bobbin__ceiling_limit(&self->ceiling, pool_cpus(pool))) {
        found->held_back = true;
        return;
    }
    STORE(&each->blocked_fn, self->blocked_fn = fn, relaxed);
    monitor_move(each, MODE_ACTIVE, MODE_LOOSE);
    self->quick_ticks = MONITOR_QUICK_TICKS;
}

/* Gives a permit back to loose workers that no longer block. */
static void monitor_check_loose(service *self, uint64_t now, unsigned most, monitor_findings *found) {
    for (unsigned i = 0; i < self->worker_count && most; i++) {
        worker *each = self->workers[self->monitor.next_loose++ % self->worker_count];
        if (worker_mode_of(each) != MODE_LOOSE || each->sample.at_ns == now) continue;
        most--;
        sighting seen = monitor_sample(each, LOAD(&each->display.runs, relaxed), now);
        found->liveliest = MIN_OF(found->liveliest, seen);
        if (seen < SEEN_DOZING) monitor_move(each, MODE_LOOSE, MODE_ACTIVE);
    }
}

static void monitor_check_workers(service *self, uint64_t now, bool whole_tick) {
    monitor *state = &self->monitor;
    monitor_findings found = {false, SEEN_BLOCKED};
    uint64_t runs_in_tick = 0;
    for (unsigned i = 0; i < self->worker_count; i++) {
        worker *each = self->workers[i];
        worker_mode mode = worker_mode_of(each);
        /* Acquire pairs with worker_start(), for the probe. */
        if (mode == MODE_ACTIVE && LOAD(&each->probed, acquire)) monitor_check_active(state, each, now, &found);
        if (!whole_tick) continue;
        uint64_t runs = LOAD(&each->display.runs, relaxed);
        runs_in_tick += runs - each->runs_counted;
        if (runs != each->runs_counted && mode >= MODE_ACTIVE) worker_attend(each, ATTEND_TURN);
        each->runs_counted = runs;
    }
    if (found.held_back) state->quick_ticks = 0;
    if (!whole_tick) return;
    bool silent = found.held_back && !runs_in_tick;
    monitor_check_loose(self, now, silent ? self->worker_count : MONITOR_LOOSE_PER_TICK, &found);
    if (found.held_back && state->held_back) {
        unsigned limit = state->ceiling.limit;
        bobbin__ceiling_tick(&state->ceiling, runs_in_tick, found.liveliest);
        if (state->ceiling.limit != limit) {
            state->quick_ticks = MONITOR_QUICK_TICKS;
            found.held_back = false;
        }
    }
    state->held_back = found.held_back;
}

/* Under the pool's lock. Nobody is woken for work that a new thread is on its way to, but its start hook may take long.
 * So once there is a sleeper, the thread loses its errand. Returns whether any still has one. */
static bool monitor_relieve_latecomers(service *self) {
    bobbin_pool *pool = self->pool;
    if (!pool->options.on_thread_start) return false;
    for (unsigned i = 0; i < self->worker_count; i++) {
        worker *each = self->workers[i];
        worker_mode mode = worker_mode_of(each);
        if ((mode != MODE_ACTIVE && mode != MODE_IO) || LOAD(&each->probed, relaxed)) continue;
        if (list_is_empty(&pool->staff.sleepers)) return true;
        bobbin__withdraw_errand(pool, mode);
        bobbin__set_mode(each, MODE_STARTING);
    }
    return false;
}

/* ---- Stalls ---- */

/* While the queues stand still, only a search that was cut short is worth repeating. */
static void monitor_ask_waiters_to_rummage(service *self, bool queues_changed) {
    for (unsigned i = 0; i < self->worker_count; i++) {
        worker *each = self->workers[i];
        if (worker_mode_of(each) != MODE_WAITING || !each->can_rummage) continue;
        if (!queues_changed && !each->rummage_cut_short) continue;
        STORE(&each->asked_to_rummage, true, relaxed);
        bobbin__unpark_later(self->pool, each->parker);
    }
}

static void monitor_check_progress(service *self, uint64_t now, bool work_waits) {
    bobbin_pool *pool = self->pool;
    monitor *state = &self->monitor;
    staff_lock(pool);
    bool stalled = work_waits && bobbin__all_are_waiting(pool);
    bool submit_blocked = pool->staff.room_waiters;
    if (!stalled && !submit_blocked) {
        bobbin__staff_unlock(pool);
        state->stalled_ticks = 0;
        state->changes = state->progress_ns = 0;
        return;
    }
    uint64_t progress = LOAD(&pool->counts[COUNT_DEQUEUED], relaxed);
    uint64_t changes = LOAD(&pool->ranked.additions, relaxed) + 1;
    EACH_SEAT(each, pool) {
        progress += LOAD(&each->counts[COUNT_DEQUEUED], relaxed);
        changes += deque_tail(&each->line) + (uint64_t)deque_tail(&each->stack);
    }
    if (stalled) monitor_ask_waiters_to_rummage(self, changes + progress != state->changes);
    state->changes = stalled ? changes + progress : 0;
    bobbin__staff_unlock(pool);

    if (progress != state->progress || !state->progress_ns) {
        state->progress_ns = now;
        state->stalled_ticks = 0;
    }
    state->progress = progress;
    state->stalled_ticks = stalled ? state->stalled_ticks + 1 : 0;
    bool stuck = state->stalled_ticks >= MONITOR_STALL_TICKS || now - state->progress_ns >= MONITOR_BLOCKED_SUBMIT_NS;
    if (!stuck || state->stall_reported) return;
    state->stall_reported = true;
    bobbin__report(pool, pool->name, NULL, NULL, BOBBIN_STALLED);
}

/* ---- The tick ---- */

/* Returns whether the monitor is still wanted. */
static bool monitor_rebalance(service *self) {
    bobbin_pool *pool = self->pool;
    pool_staff *staff = &pool->staff;
    staff_lock(pool);
    bool latecomers = monitor_relieve_latecomers(self);
    bobbin__rebalance_and_unlock(pool);
    staff_lock(pool);
    bool work_waits = bobbin__work_is_ready(pool) || (io_work_is_ready(pool) && !bobbin__thread_is_to_be_had(pool));
    bool wanted = work_waits || latecomers || crew_read(&pool->crew) & CREW_SATURATED || staff->room_waiters ||
                  pool_attention(pool) & ATTEND_LOOP_WATCH || (!pool_is_open(pool) && !staff->stopped);
    if (!wanted && !staff->refused_until_ns) staff->refused_since_ns = 0;
    staff->monitoring = wanted;
    bobbin__staff_unlock(pool);
    return wanted;
}

uint64_t bobbin__monitor(service *self, bool wanted) {
    bobbin_pool *pool = self->pool;
    monitor *state = &self->monitor;
    if (!wanted) return OS_NEVER;
    uint64_t now = bobbin__os_now_ns();
    if (!state->due_ns) {
        if (now - state->whole_tick_ns > MONITOR_FORGET_NS) *state = (monitor){0};
        state->due_ns = now + MONITOR_TICK_NS / 4;
        state->held_back = state->stall_reported = false;
        for (unsigned i = 0; i < self->worker_count; i++) self->workers[i]->sample = (worker_sample){0};
    }
    if (now < state->due_ns) return state->due_ns;

    bool whole_tick = now - state->whole_tick_ns >= MONITOR_TICK_NS;
    if (state->quick_ticks) state->quick_ticks--;
    bool work_waits = bobbin__work_is_ready(pool);
    if (work_waits) monitor_check_workers(self, now, whole_tick);
    if (whole_tick) {
        state->whole_tick_ns = now;
        monitor_watch_loops(state, pool);
        monitor_check_progress(self, now, work_waits || io_work_is_ready(pool));
        pool_offer_room(pool);
        if (pool_attention(pool) & ATTEND_HABITS)
            pool_attend(pool, ATTEND_HABITS, bobbin__habits_forget(&pool->habits, now));
    }
    state->due_ns = state->quick_ticks ? now + MONITOR_QUICK_TICK_NS : state->whole_tick_ns + MONITOR_TICK_NS;
    if (!monitor_rebalance(self)) state->due_ns = 0;
    return state->due_ns ? state->due_ns : OS_NEVER;
}
