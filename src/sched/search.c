/* Which work a worker takes next: by lane, then by priority, and among usual work its own before that of others. */
#include "sched/arm.h"
#include "sched/ranked.h"
#include "sched/staff.h"
#include "sched/trace.h"

enum {
    BATCH_SPAN_NS = 100000, /* a batch should take about this long, so that long tasks start in the order submitted */
    BATCH_LAG_NS = 3000,
    THEFT_TINY_NS = 600,
    BUILDER_FIRST_LAG_NS = 1000,
    BUILDER_MOST_LAG_NS = 32000,
    TURN_EVERY_RUNS = 16,
    TURNS_PER_OLDEST = 8,
    CROWD_BEYOND_CPUS = 16,
    CROWDED_SEARCHES_PER_PRUNE = 256,
};

static uint64_t search_runs(worker *self) {
    return LOAD(&self->display.runs, relaxed);
}

static bool search_may_run_long(worker *self) {
    bobbin_pool *pool = self->seat.pool;
    return LOAD(&pool->long_running, relaxed) < pool_cpus(pool) + LOAD(&self->is_long, relaxed);
}

/* Long immediate tasks may hold every permit, the spare one too. Their workers must still give the batch lane its
 * turns. */
static bool search_owes_batch_turns(worker *self) {
    bobbin_pool *pool = self->seat.pool;
    return LOAD(&self->is_long, relaxed) && LOAD(&pool->batch_running, relaxed) < pool_cpus(pool) + self->in_batch;
}

static void search_note_theft(worker *self, seat *victim) {
    if (!victim->is_worker || victim == &self->seat) return;
    BUMP(&self->seat.counts[COUNT_STEALS], 1);
    TRACE(self->seat.pool, TRACE_STEAL, NULL, worker_of(victim)->index, NULL);
}

/* ---- Other seats ---- */

static bool search_stacks(worker *self, seat *victim, pick *out) {
    out->kind = PICK_ARM;
    if (deque_size(&victim->forks) && !LOAD(&victim->forks_hidden, relaxed) && search_may_run_long(self) &&
        deque_steal(&victim->forks, &out->job)) {
        self->last_fork.forks = &victim->forks;
        self->last_fork.arm = out->job.arg;
        return true;
    }
    out->kind = PICK_JOB;
    if (!victim->is_worker || !deque_steal(&victim->stack, &out->job)) return false;
    /* An owner that sleeps or waits will not empty its stack, so there is nobody to make way for. */
    if (worker_mode_of(worker_of(victim)) != MODE_ACTIVE) return true;
    self->claimed_ns = bobbin__os_now_ns();
    self->lags = LAGS_STACK;
    return true;
}

void bobbin__prefetch_last_fork(worker *self) {
    deque *forks = self->last_fork.forks;
    if (!forks || !deque_size(forks)) return;
    __builtin_prefetch(deque_slot_at(forks, LOAD(&forks->head, relaxed)));
    prefetch_for_write(&forks->head);
    for (size_t i = 0; i < ARM_NEIGHBOUR_LINES; i++)
        __builtin_prefetch((void *)((uintptr_t)self->last_fork.arm + i * CACHE_LINE));
    prefetch_for_write(self->last_fork.cursor);
}

/* The records were last written on another core. Asking for all of them now overlaps the transfers. */
static void search_prefetch_records(deque *line, uint32_t count, const bobbin_task *first) {
    uint32_t tail = deque_tail(line);
    deque_slot *slots = deque_own_slot(line, tail - count);
    for (uint32_t i = 0; i < count; i++) heap_prefetch((uintptr_t)LOAD(&slots[i].arg, relaxed), first->size_class);
}

/* A dependant comes through a line only if the workers have caught up with the thread that is building the graph. To
 * run it at once would be to chase that thread node by node. */
static void search_let_builder_get_ahead(seat *builder) {
    uint64_t began_ns = bobbin__os_now_ns();
    uint64_t nodes = LOAD(&builder->counts[COUNT_SUBMITTED], relaxed);
    for (uint64_t span_ns = BUILDER_FIRST_LAG_NS; span_ns <= BUILDER_MOST_LAG_NS; span_ns *= 2) {
        while (bobbin__os_now_ns() < began_ns + span_ns) cpu_relax();
        uint64_t before = nodes;
        nodes = LOAD(&builder->counts[COUNT_SUBMITTED], relaxed);
        if (nodes == before) return;
    }
}

static bool search_line(worker *self, seat *victim, pick *out) {
    uint32_t size = deque_size(&victim->line);
    if (!size) return false;
    uint32_t most = (size + 1) / 2;
    if (size > 1 && !victim->is_worker) {
        uint64_t now = bobbin__os_now_ns();
        bool brisk = now - self->claimed_ns < BATCH_SPAN_NS;
        most = self->batch = brisk ? MIN_OF(2 * self->batch, DEQUE_BLOCK_JOBS) : self->batch / 4 + 1;
        self->claimed_ns = now;
        self->lags = size <= most ? LAGS_LINE : LAGS_NONE;
    }
    bobbin_pool *pool = self->seat.pool;
    uint32_t count = bobbin__deque_take_batch(&victim->line, most, &out->job, &self->seat.line, &pool->heap);
    out->kind = PICK_ADMITTED_JOB;
    if (count > 1 && !out->job.what) search_prefetch_records(&self->seat.line, count - 1, out->job.arg);
    if (count > 1) seat_announce(&self->seat);
    if (count == size) pool_offer_room(pool);
    if (count == 1 && !out->job.what && ((bobbin_task *)out->job.arg)->shape & HAS_AFTER)
        search_let_builder_get_ahead(victim);
    return count != 0;
}

static bool search_outside_line(worker *self, seat *victim, pick *out) {
    return !victim->is_worker && search_line(self, victim, out);
}

static bool search_worker_line(worker *self, seat *victim, pick *out) {
    return victim->is_worker && victim != &self->seat && search_line(self, victim, out);
}

/* Goes round from the last victim, so that every seat has its turn. */
static ALWAYS_INLINE bool search_seats(worker *self, bool (*take)(worker *, seat *, pick *), pick *out) {
    bobbin_pool *pool = self->seat.pool;
    uint32_t count = roster_count(&pool->roster);
    uint32_t index = self->victim;
    for (uint32_t i = 0; i < count; i++) {
        index = index + 1 < count ? index + 1 : 0;
        seat *victim = pool_listed_seat(pool, index);
        if (!take(self, victim, out)) continue;
        self->victim = index;
        search_note_theft(self, victim);
        return true;
    }
    return false;
}

/* Reading right behind a submitter drags its cache lines back and forth for every job, which costs it more than a tiny
 * job does. So a worker that is done with its catch at once does not go straight back for more. */
static void search_let_submitter_get_ahead(worker *self) {
    bool tiny =
        self->lags == LAGS_LINE || (self->lags == LAGS_STACK && bobbin__os_now_ns() - self->claimed_ns < THEFT_TINY_NS);
    self->lags = LAGS_NONE;
    /* The submitter may be waiting for this very core. */
    while (tiny && bobbin__os_now_ns() < self->claimed_ns + BATCH_LAG_NS) bobbin__os_yield();
}

/* The roster is pruned whenever a worker rests. If none does, submitters long since idle would slow every search. */
static void search_thin_crowd(worker *self) {
    bobbin_pool *pool = self->seat.pool;
    if (LIKELY(roster_count(&pool->roster) <= pool_cpus(pool) + CROWD_BEYOND_CPUS)) return;
    if (++self->crowded_searches % CROWDED_SEARCHES_PER_PRUNE) return;
    staff_lock(pool);
    bobbin__roster_prune(&pool->roster, bobbin__seat_has_work);
    bobbin__staff_unlock(pool);
}

bool bobbin__take_from_seat(seat *victim, pick *out) {
    out->kind = PICK_ADMITTED_JOB;
    return deque_steal(&victim->line, &out->job);
}

/* ---- Ranked lists ---- */

static bool search_list(worker *self, list_lane lane, unsigned level, pick *out) {
    if (!(ranked_levels(self->seat.pool, lane) >> level & 1)) return false;
    claimed taken = bobbin__ranked_take(self->seat.pool, lane, level);
    *out = (pick){job_of_task(taken.task), lane == LIST_BATCH ? PICK_BATCH : PICK_CLAIMED, taken.before};
    return taken.task != NULL;
}

static bool search_lists_from_top(worker *self, list_lane lane, pick *out) {
    for (unsigned levels = ranked_levels(self->seat.pool, lane); levels;) {
        unsigned level = 31U - (unsigned)__builtin_clz(levels);
        if (search_list(self, lane, level, out)) return true;
        levels ^= 1U << level;
    }
    return false;
}

bool bobbin__take_ranked(worker *self, list_lane lane, pick *out) {
    unsigned levels = ranked_levels(self->seat.pool, lane);
    if (!levels) return false;
    unsigned level = bobbin__ageing_choose(&self->ages[lane], levels, bobbin__os_now_ns);
    return search_list(self, lane, level, out) || search_lists_from_top(self, lane, out);
}

static bool search_batch(worker *self, pick *out) {
    bobbin_pool *pool = self->seat.pool;
    if (!self->in_batch) {
        /* Under the lock, so that two workers cannot both take the last permit that long work may have. */
        staff_lock(pool);
        bool allowed = long_work_may_start(pool) || search_owes_batch_turns(self);
        if (allowed) bobbin__enter_batch(self);
        bobbin__rebalance_and_unlock(pool);
        if (!allowed) return false;
    }
    return bobbin__take_ranked(self, LIST_BATCH, out);
}

/* ---- The order of service ---- */

/* A worker's newest work, or one busy submitter's, could keep the rest waiting for ever. That can happen only while the
 * monitor runs, so it is the monitor that asks for turns, and the fast path counts nothing. */
static bool search_take_turn(worker *self, pick *out) {
    self->turn_at_run = search_runs(self);
    out->kind = PICK_ADMITTED_JOB;
    bool found = false;
    if (++self->turns % TURNS_PER_OLDEST == 0) found = search_seats(self, search_stacks, out);
    if (!found && self->turns % 2) found = search_list(self, LIST_IMMEDIATE, LEVEL_USUAL, out);
    found = found || bobbin__take_from_seat(&self->seat, out) || search_seats(self, search_worker_line, out) ||
            search_seats(self, search_outside_line, out) || search_list(self, LIST_IMMEDIATE, LEVEL_USUAL, out);
    /* While there is such work, and work of its own to hold it up, the turns keep coming. */
    bool again = found && out->kind != PICK_JOB && deque_size(&self->seat.stack);
    if (!again) FETCH_AND(&self->attention, ~(uint32_t)ATTEND_TURN, relaxed);
    return found;
}

static bool search_usual(worker *self, pick *out) {
    if (LOAD(&self->attention, relaxed) & ATTEND_TURN && search_runs(self) - self->turn_at_run >= TURN_EVERY_RUNS &&
        search_take_turn(self, out))
        return true;
    if (worker_take_own(self, out) || search_list(self, LIST_IMMEDIATE, LEVEL_USUAL, out)) return true;
    if (self->lags) search_let_submitter_get_ahead(self);
    search_thin_crowd(self);
    return search_seats(self, search_stacks, out) || search_seats(self, search_outside_line, out) ||
           search_seats(self, search_worker_line, out);
}

static bool search_immediate(worker *self, pick *out) {
    unsigned levels = ranked_levels(self->seat.pool, LIST_IMMEDIATE) | 1U << LEVEL_USUAL;
    unsigned level = bobbin__ageing_choose(&self->ages[LIST_IMMEDIATE], levels, bobbin__os_now_ns);
    if (level != LEVEL_USUAL && search_list(self, LIST_IMMEDIATE, level, out)) return true;
    return search_usual(self, out) || search_lists_from_top(self, LIST_IMMEDIATE, out);
}

bool bobbin__choose(worker *self, pick *out) {
    bobbin_pool *pool = self->seat.pool;
    if (ranked_levels(pool, LIST_BATCH) && (search_may_run_long(self) || search_owes_batch_turns(self))) {
        if (search_runs(self) - self->share_at_run > 1) share_reset(&self->share);
        self->share_at_run = search_runs(self);
        if (bobbin__share_is_batch_turn(&self->share, pool->options.batch_percent, bobbin__os_now_ns()) &&
            search_batch(self, out))
            return true;
    }
    if (search_immediate(self, out)) return true;
    share_reset(&self->share);
    return ranked_levels(pool, LIST_BATCH) && search_may_run_long(self) && search_batch(self, out);
}
