/* A post needs no record: its function and argument go into a deque by value. */
#include "api/default_pool.h"
#include "sched/admit.h"
#include "sched/staff.h"

/* A post that is sampled or traced does need a record, and one that is refused takes the same way out. */
static ALWAYS_INLINE bool post_needs_record(seat *home) {
    return home->until_sample <= 0 || pool_attention(home->pool) & (ATTEND_TRACE | ATTEND_DISCARD);
}

/* Comes before the push, so that no reader sees a task start before it was submitted. */
static ALWAYS_INLINE void post_count(seat *home) {
    home->until_sample--;
    BUMP(&home->counts[COUNT_SUBMITTED], 1);
}

static NOINLINE int post_announce(seat *home) {
    seat_announce(home);
    return 0;
}

/* For an outside thread that has its place, or a worker. */
static int post_push(seat *home, job post) {
    post_count(home);
    if (seat_push(home, post)) return post_announce(home);
    seat_uncount_submit(home);
    if (!home->is_worker) gate_leave(&home->account);
    return BOBBIN_NO_MEMORY;
}

static int post_run_here(seat *home, job post) {
    bobbin_pool *pool = home->pool;
    pool_visit_begin(pool);
    bool open = pool_is_open(pool);
    if (open) {
        post_count(home);
        bobbin__run_nested(pool, (pick){post, PICK_JOB, 0}, true);
    }
    if (!pool_is_forked(pool)) pool_visit_end(pool);
    return open ? 0 : admit_refuse(home, BOBBIN_CLOSED);
}

static int post_from_outside(seat *home, job post) {
    gate_begin_arrival(&home->account);
    int refusal = gate_try_enter(&home->account) ? 0 : bobbin__admit_to_pool(home, NULL, 0);
    int code = refusal ? 0 : post_push(home, post);
    gate_end_arrival(&home->account);
    if (refusal == ADMIT_RUN_HERE) return post_run_here(home, post);
    return refusal ? admit_refuse(home, refusal) : code;
}

static NOINLINE int post_slowly(bobbin_pool *pool, bobbin_fn *fn, void *arg) {
    seat *home = NULL;
    int code = fn ? pool_or_default(&pool) : BOBBIN_INVALID;
    if (!code) code = seat_take(pool, &home);
    if (code) return code;
    if (post_needs_record(home)) return bobbin_submit(pool, fn, arg, NULL, NULL);
    job post = {(uintptr_t)fn, arg};
    return home->is_worker ? post_push(home, post) : post_from_outside(home, post);
}

static NOINLINE int post_again(seat *home, bobbin_fn *fn, void *arg) {
    seat_uncount_submit(home);
    return post_slowly(home->pool, fn, arg);
}

/* Every way off the fast path is a tail call, so it saves no registers: its fence would have to drain those stores. */
int bobbin_post(bobbin_pool *pool, bobbin_fn *fn, void *arg) {
    seat *home = bobbin__self.last_seat;
    bobbin_pool *meant = pool ? pool : bobbin__self.frame ? bobbin__self.frame->where.pool : shared_pool_if_made();
    if (UNLIKELY(!fn || !home || home->pool != meant || post_needs_record(home))) return post_slowly(pool, fn, arg);
    job post = {(uintptr_t)fn, arg};
    if (home->is_worker) {
        uint32_t top = deque_tail(&home->stack);
        if (UNLIKELY(!deque_is_at_hand(&home->stack, top))) return post_slowly(pool, fn, arg);
        post_count(home);
        deque_push_at(&home->stack, top, post);
    } else {
        uint64_t word = LOAD(&home->line.tail, relaxed);
        if (UNLIKELY(!seat_has_place_at_hand(home, word))) return post_slowly(pool, fn, arg);
        post_count(home);
        if (UNLIKELY(!seat_enter_and_push(home, word, post))) return post_again(home, fn, arg);
    }
    return LIKELY(roster_is_listed(&home->entry) && !crew_needs_rebalance(&meant->crew)) ? 0 : post_announce(home);
}
