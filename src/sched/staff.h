/* Decides who is awake. Every change of a worker's mode happens under the pool's lock and ends with a rebalance, which
 * summons whatever the waiting work needs, or else has the monitor watch. sync/crew.h argues that no work is missed.
 *
 * There are `cpus` permits, and one more while long tasks hold them all. A worker that comes back from a wait takes one
 * whether or not any is free, so it never waits twice; the excess goes to sleep between tasks. */
#ifndef BOBBIN_SCHED_STAFF_H
#define BOBBIN_SCHED_STAFF_H

#include "sched/worker.h"

static inline void staff_lock(bobbin_pool *pool) {
    lock_take(&pool->staff.guard);
}

/* Also carries out the wake-ups that were decided under the lock. */
void bobbin__staff_unlock(bobbin_pool *pool);
void bobbin__rebalance_and_unlock(bobbin_pool *pool);
void bobbin__rebalance(bobbin_pool *pool);

/* ---- Under the lock ---- */
void bobbin__set_mode(worker *self, worker_mode mode);
void bobbin__set_long(worker *self, bool is_long);
/* Makes the calling worker long, for batch work. */
void bobbin__enter_batch(worker *self);
/* Takes back the errand of a thread that will not start in this mode. */
void bobbin__withdraw_errand(bobbin_pool *pool, worker_mode mode);
/* The same for one that has failed to start, and holds off the next attempt. */
void bobbin__refuse_thread(bobbin_pool *pool, worker_mode mode);
void bobbin__unpark_later(bobbin_pool *pool, parker *sleeper);
void bobbin__poke_service(bobbin_pool *pool);
void bobbin__start_monitor(bobbin_pool *pool);
void bobbin__dismiss(worker *sleeper);
bool bobbin__thread_is_to_be_had(bobbin_pool *pool);
bool bobbin__has_too_many_threads(bobbin_pool *pool);
/* Is every thread that may exist inside one of bobbin's waits? */
bool bobbin__all_are_waiting(bobbin_pool *pool);
/* Is nothing ready or running? */
bool bobbin__is_quiet(bobbin_pool *pool);

/* ---- Without it ---- */
bool bobbin__seat_has_work(roster_entry *entry);
/* Is there work that a worker could take now, if it had a permit and were not running long? */
bool bobbin__work_is_takeable(bobbin_pool *pool);
/* Is there any ready work that needs a permit? */
bool bobbin__work_is_ready(bobbin_pool *pool);
/* Counts the workers that are neither asleep between tasks nor ending. */
unsigned bobbin__workers_on_duty(bobbin_pool *pool);
/* Changes the calling worker's mode, and returns the old one. */
worker_mode bobbin__switch_mode(worker *self, worker_mode mode);
void bobbin__enlist(seat *home);
void bobbin__call_for_worker(seat *home);
void bobbin__wake_if_quiet(bobbin_pool *pool);

static inline void staff_count(bobbin_pool *pool, worker_mode mode, int change) {
    BUMP(&pool->staff.in_mode[mode], (uint32_t)change);
}

static inline bool io_work_is_ready(bobbin_pool *pool) {
    return LOAD(&pool->ranked.io_count, seq_cst) != 0;
}

/* While long tasks hold every permit, the one that is left is kept for short work. */
static inline bool long_work_may_start(bobbin_pool *pool) {
    return LOAD(&pool->long_running, relaxed) < pool_cpus(pool);
}

static inline void staff_notify(bobbin_pool *pool) {
    if (crew_needs_rebalance(&pool->crew)) bobbin__rebalance(pool);
}

static ALWAYS_INLINE void seat_show_work(seat *home) {
    if (UNLIKELY(!roster_is_listed(&home->entry))) bobbin__enlist(home);
}

/* For a worker, or an outside thread that has its place. False if there is no memory. */
static ALWAYS_INLINE bool seat_push(seat *home, job item) {
    heap *memory = &home->pool->heap;
    return home->is_worker ? deque_push(&home->stack, item, memory)
                           : deque_push_keeping_lease(&home->line, item, memory);
}

/* May an outside thread try seat_enter_and_push()? `word` is its line's tail. */
static ALWAYS_INLINE bool seat_has_place_at_hand(const seat *home, uint64_t word) {
    return lease_has_place(word) && deque_is_at_hand(&home->line, (uint32_t)word);
}

/* Takes a place and pushes, in one step. False if the lease has been revoked. */
static ALWAYS_INLINE bool seat_enter_and_push(seat *home, uint64_t word, job item) {
    deque_prefetch_ahead(&home->line, (uint32_t)word);
    return deque_push_if_unchanged(&home->line, word, word - GATE_PLACE, item);
}

/* Follows every push on one of the caller's own deques. */
static ALWAYS_INLINE void seat_announce(seat *home) {
    seat_show_work(home);
    if (UNLIKELY(crew_needs_rebalance(&home->pool->crew))) bobbin__call_for_worker(home);
}

/* A visit keeps the pool from being quiet, and from finishing a shutdown, while a thread that is not its worker holds
 * work that no queue shows. The visitor must have a reference that keeps the pool's memory alive. */
static inline void pool_visit_begin(bobbin_pool *pool) {
    thread_state *thread = &bobbin__self;
    if (thread->serves == pool && thread->worker) return;
    if (thread->visits < THREAD_VISITS_KEPT) thread->visited[thread->visits] = pool;
    thread->visits++;
    FETCH_ADD(&pool->visitors, 1, seq_cst);
}

static inline void pool_visit_end(bobbin_pool *pool) {
    thread_state *thread = &bobbin__self;
    if (thread->serves == pool && thread->worker) return;
    if (--thread->visits < THREAD_VISITS_KEPT) thread->visited[thread->visits] = NULL;
    /* With the waiter's flag, this is the same two-sided race as in crew.h. */
    FETCH_ADD(&pool->visitors, UINT32_MAX, seq_cst);
    if (UNLIKELY(LOAD(&pool->attention, seq_cst) & ATTEND_QUIET_WANTED)) bobbin__wake_if_quiet(pool);
}

/* Lets one blocked submitter try again; it passes the word on if it succeeds. */
static inline void pool_offer_room(bobbin_pool *pool) {
    if (UNLIKELY(pool_attention(pool) & ATTEND_ROOM_WANTED))
        bobbin__lot_wake(&pool->lot, (uintptr_t)&pool->gate, false);
}

#endif
