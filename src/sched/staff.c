#include "sched/staff.h"

#include "sched/ranked.h"
#include "sched/trace.h"

enum { RETRY_SOONEST_NS = 1000000, RETRY_LATEST_NS = 100000000, LULL_NS = 1500 };

/* ---- Looking for work ---- */

bool bobbin__seat_has_work(roster_entry *entry) {
    seat *each = CONTAINER_OF(entry, seat, entry);
    return deque_size(&each->line) || deque_size(&each->stack) || deque_size(&each->forks);
}

static bool staff_sees_work(bobbin_pool *pool, bool long_too) {
    if (ranked_levels(pool, LIST_IMMEDIATE) || (long_too && ranked_levels(pool, LIST_BATCH))) return true;
    for (uint32_t index = roster_count(&pool->roster); index--;) {
        seat *each = pool_listed_seat(pool, index);
        if (deque_size(&each->line) || deque_size(&each->stack)) return true;
        if (long_too && deque_size(&each->forks) && !LOAD(&each->forks_hidden, seq_cst)) return true;
    }
    return false;
}

bool bobbin__work_is_takeable(bobbin_pool *pool) {
    return staff_sees_work(pool, long_work_may_start(pool));
}

bool bobbin__work_is_ready(bobbin_pool *pool) {
    return staff_sees_work(pool, true);
}

unsigned bobbin__workers_on_duty(bobbin_pool *pool) {
    unsigned count = 0;
    for (unsigned mode = MODE_STARTING; mode < MODE_COUNT; mode++) count += pool_in_mode(pool, (worker_mode)mode);
    return count;
}

bool bobbin__is_quiet(bobbin_pool *pool) {
    uint64_t visitors = LOAD(&pool->visitors, seq_cst);
    uint64_t word = crew_read(&pool->crew);
    return !(uint32_t)visitors && bobbin__workers_on_duty(pool) == crew_searchers(word) &&
           !bobbin__work_is_ready(pool) && !io_work_is_ready(pool) && crew_read(&pool->crew) == word &&
           LOAD(&pool->visitors, seq_cst) == visitors;
}

/* ---- Modes ---- */

static void staff_count_long(worker *self, int change) {
    if (!LOAD(&self->is_long, relaxed) || worker_mode_of(self) != MODE_ACTIVE) return;
    BUMP(&self->seat.pool->long_running, (uint32_t)change);
    if (self->in_batch) BUMP(&self->seat.pool->batch_running, (uint32_t)change);
    if (self->on_loan) self->seat.pool->staff.loans += (unsigned)change;
}

void bobbin__set_mode(worker *self, worker_mode mode) {
    bobbin_pool *pool = self->seat.pool;
    TRACE(pool, TRACE_MODE, self, mode, NULL);
    staff_count_long(self, -1);
    staff_count(pool, worker_mode_of(self), -1);
    staff_count(pool, mode, 1);
    STORE(&self->mode, mode, release);
    staff_count_long(self, 1);
    if (mode == MODE_LOOSE) worker_attend(self, ATTEND_REVIEW);
}

void bobbin__set_long(worker *self, bool is_long) {
    staff_count_long(self, -1);
    STORE(&self->is_long, is_long, relaxed);
    if (!is_long) self->in_batch = self->on_loan = false;
    staff_count_long(self, 1);
    if (is_long) worker_attend(self, ATTEND_REVIEW);
}

void bobbin__enter_batch(worker *self) {
    bobbin__set_long(self, false);
    self->in_batch = true;
    self->on_loan = !long_work_may_start(self->seat.pool);
    bobbin__set_long(self, true);
}

worker_mode bobbin__switch_mode(worker *self, worker_mode mode) {
    staff_lock(self->seat.pool);
    worker_mode before = worker_mode_of(self);
    bobbin__set_mode(self, mode);
    bobbin__rebalance_and_unlock(self->seat.pool);
    return before;
}

/* ---- Waking ---- */

void bobbin__unpark_later(bobbin_pool *pool, parker *sleeper) {
    pool_staff *staff = &pool->staff;
    if (!parker_notify(sleeper)) return;
    if (staff->deferred_count < POOL_DEFERRED_WAKES)
        staff->deferred[staff->deferred_count++] = sleeper;
    else
        parker_wake(sleeper);
}

void bobbin__staff_unlock(bobbin_pool *pool) {
    pool_staff *staff = &pool->staff;
    parker *sleepers[POOL_DEFERRED_WAKES];
    unsigned count = staff->deferred_count;
    bool quiet = staff->announce_quiet;
    for (unsigned i = 0; i < count; i++) sleepers[i] = staff->deferred[i];
    staff->deferred_count = 0;
    staff->announce_quiet = false;
    lock_drop(&staff->guard);
    for (unsigned i = 0; i < count; i++) parker_wake(sleepers[i]);
    if (quiet) pool_wake_waiters(pool, staff);
}

void bobbin__poke_service(bobbin_pool *pool) {
    bobbin__unpark_later(pool, &pool->service_parker);
}

void bobbin__start_monitor(bobbin_pool *pool) {
    if (pool->staff.monitoring) return;
    pool->staff.monitoring = true;
    bobbin__poke_service(pool);
}

static void staff_rouse(worker *sleeper, worker_mode mode) {
    list_remove(&sleeper->node);
    bobbin__set_mode(sleeper, mode);
    bobbin__unpark_later(sleeper->seat.pool, sleeper->parker);
}

void bobbin__dismiss(worker *sleeper) {
    staff_rouse(sleeper, MODE_LEAVING);
}

/* ---- Summoning ---- */

static unsigned staff_staying(bobbin_pool *pool) {
    return LOAD(&pool->staff.threads, relaxed) - pool_in_mode(pool, MODE_LEAVING);
}

bool bobbin__has_too_many_threads(bobbin_pool *pool) {
    return pool->staff.size.max_is_firm && staff_staying(pool) > pool->staff.size.max_threads;
}

static bool staff_may_add_thread(bobbin_pool *pool) {
    pool_staff *staff = &pool->staff;
    unsigned threads = LOAD(&staff->threads, relaxed);
    if (staff->refused_until_ns) return false;
    if (threads < staff->size.max_threads) return true;
    return !staff->size.max_is_firm && pool_in_mode(pool, MODE_WAITING) == threads && threads < BOBBIN_THREAD_LIMIT;
}

bool bobbin__thread_is_to_be_had(bobbin_pool *pool) {
    return !list_is_empty(&pool->staff.sleepers) || staff_may_add_thread(pool);
}

bool bobbin__all_are_waiting(bobbin_pool *pool) {
    unsigned waiting = pool_in_mode(pool, MODE_WAITING);
    return waiting && waiting == LOAD(&pool->staff.threads, relaxed) && !staff_may_add_thread(pool);
}

static void staff_order_thread(bobbin_pool *pool, worker_mode mode) {
    pool->staff.wanted[mode]++;
    staff_count(pool, mode, 1);
    BUMP(&pool->staff.threads, 1);
    bobbin__poke_service(pool);
}

static bool staff_summon(bobbin_pool *pool, worker_mode mode) {
    pool_staff *staff = &pool->staff;
    if (!bobbin__thread_is_to_be_had(pool)) return false;
    if (mode == MODE_ACTIVE)
        crew_start_search(&pool->crew);
    else
        staff->io_arriving++;
    if (list_is_empty(&staff->sleepers))
        staff_order_thread(pool, mode);
    else
        staff_rouse(CONTAINER_OF(staff->sleepers.next, worker, node), mode);
    return true;
}

void bobbin__withdraw_errand(bobbin_pool *pool, worker_mode mode) {
    if (mode == MODE_ACTIVE) crew_stop_search(&pool->crew);
    if (mode == MODE_IO) pool->staff.io_arriving--;
}

void bobbin__refuse_thread(bobbin_pool *pool, worker_mode mode) {
    pool_staff *staff = &pool->staff;
    bobbin__withdraw_errand(pool, mode);
    uint64_t now = bobbin__os_now_ns();
    if (!staff->refused_since_ns) staff->refused_since_ns = now;
    staff->refused_until_ns = now + MIN_OF(MAX_OF(now - staff->refused_since_ns, RETRY_SOONEST_NS), RETRY_LATEST_NS);
}

/* Batch tasks may go beyond the cores, when they come back from blocking or take a turn among long immediate ones. They
 * must still leave a permit for short work. */
static unsigned staff_permits(bobbin_pool *pool) {
    if (long_work_may_start(pool)) return pool_cpus(pool);
    unsigned with_loans = MIN_OF(pool_cpus(pool) + pool->staff.loans, LOAD(&pool->long_running, relaxed));
    return MAX_OF(with_loans, LOAD(&pool->batch_running, relaxed)) + 1;
}

static void staff_serve_cpu_work(bobbin_pool *pool) {
    if (!crew_reconsider(&pool->crew) || !bobbin__work_is_ready(pool)) return;
    if (long_work_may_start(pool) || bobbin__work_is_takeable(pool)) {
        if (pool_in_mode(pool, MODE_ACTIVE) < staff_permits(pool) && staff_summon(pool, MODE_ACTIVE)) return;
        crew_saturate(&pool->crew);
    }
    bobbin__start_monitor(pool);
}

static void staff_serve_io_work(bobbin_pool *pool) {
    pool_staff *staff = &pool->staff;
    unsigned most = MAX_OF(staff->size.max_threads - staff->size.cpus, 1);
    unsigned ready = LOAD(&pool->ranked.io_count, seq_cst);
    bool served = true;
    while (served && ready > staff->io_arriving && pool_in_mode(pool, MODE_IO) < most)
        served = staff_summon(pool, MODE_IO);
    /* An active worker stands in only if no other thread is serving the lane. */
    pool_attend(pool, ATTEND_IO_UNSERVED, !served && !pool_in_mode(pool, MODE_IO));
    if (!served) bobbin__start_monitor(pool);
}

void bobbin__rebalance_and_unlock(bobbin_pool *pool) {
    pool_staff *staff = &pool->staff;
    bool open = pool_is_open(pool);
    while (open && LOAD(&staff->threads, relaxed) < staff->size.min_threads && !staff->refused_until_ns)
        staff_order_thread(pool, MODE_STARTING);
    staff_serve_cpu_work(pool);
    staff_serve_io_work(pool);
    pool_attend(pool, ATTEND_EXCESS,
                pool_in_mode(pool, MODE_ACTIVE) > staff_permits(pool) || bobbin__has_too_many_threads(pool));
    staff->announce_quiet = staff->quiet_waiters && bobbin__is_quiet(pool);
    if (!open && bobbin__self.worker && !pool_in_mode(pool, MODE_ACTIVE)) bobbin__poke_service(pool);
    bobbin__staff_unlock(pool);
}

void bobbin__rebalance(bobbin_pool *pool) {
    staff_lock(pool);
    bobbin__rebalance_and_unlock(pool);
}

void bobbin__wake_if_quiet(bobbin_pool *pool) {
    staff_lock(pool);
    pool->staff.announce_quiet = bobbin__is_quiet(pool);
    bobbin__staff_unlock(pool);
}

void bobbin__enlist(seat *home) {
    staff_lock(home->pool);
    bobbin__roster_enlist(&home->pool->roster, &home->entry);
    bobbin__staff_unlock(home->pool);
}

/* A thread that hands over one job at a time often comes with the next just before its worker is back to searching.
 * Waking a second worker then would cost far more than that moment, and the two would fight over every job. */
static bool staff_worker_came_back(seat *home) {
    bobbin_pool *pool = home->pool;
    unsigned active = pool_in_mode(pool, MODE_ACTIVE);
    if (active <= (unsigned)home->is_worker || active >= pool_cpus(pool)) return false;
    if (!patience_should_spin(&home->lull)) return false;
    uint64_t word = crew_read(&pool->crew);
    bool back = false;
    for (uint64_t until = bobbin__os_now_ns() + LULL_NS; !back && bobbin__os_now_ns() < until; cpu_relax())
        back = crew_read(&pool->crew) != word || !crew_needs_rebalance(&pool->crew) ||
               !bobbin__seat_has_work(&home->entry);
    patience_learn(&home->lull, back);
    return back;
}

void bobbin__call_for_worker(seat *home) {
    if (!staff_worker_came_back(home)) bobbin__rebalance(home->pool);
}
