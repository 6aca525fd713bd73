/* Joins and loops. */
#include "api/caller.h"
#include "api/default_pool.h"
#include "sched/arm.h"

/* The parentheses keep bobbin.h's macros from renaming these two. */
bool(bobbin_should_fork)(void) {
    return !LOAD(own_plain_flag(), relaxed);
}

static int join_plainly(bobbin_fn *a, void *a_arg, bobbin_fn *b, void *b_arg) {
    int a_code = a(a_arg);
    int b_code = b(b_arg);
    return a_code ? a_code : b_code;
}

static NOINLINE int join_recorded(bobbin_pool *pool, bobbin_fn *a, void *a_arg, bobbin_fn *b, void *b_arg) {
    int code = pool_or_default(&pool);
    if (UNLIKELY(code)) return code == BOBBIN_INVALID ? code : join_plainly(a, a_arg, b, b_arg);
    frame own;
    bool needs_frame = !bobbin__self.frame || bobbin__self.frame->where.pool != pool;
    seat *home = NULL;
    bool alone = pool_cpus(pool) == 1 || (needs_frame && !pool_is_open(pool)) || seat_take(pool, &home);
    if (needs_frame) frame_push_inherited(&own, pool);
    if (alone) STORE(own_plain_flag(), pool, relaxed);
    fork_plan plan;
    fork_prepare(&plan, home, alone ? FORK_SERIAL : FORK_TIMED, needs_frame ? &own : NULL);
    plan.a = a;
    plan.a_arg = a_arg;
    plan.b.fn = b;
    plan.b.arg = b_arg;
    return bobbin__fork(&plan);
}

int(bobbin_join)(bobbin_pool *pool, bobbin_fn *a, void *a_arg, bobbin_fn *b, void *b_arg) {
    if (UNLIKELY(!a || !b)) return BOBBIN_INVALID;
    bobbin_pool *plain = LOAD(own_plain_flag(), relaxed);
    if (plain && (!pool || pool == plain)) return join_plainly(a, a_arg, b, b_arg);
    return join_recorded(pool, a, a_arg, b, b_arg);
}

int bobbin__caller_pool(bobbin_pool **pool) {
    return open_pool_or_default(pool);
}

unsigned bobbin__pool_cpus(bobbin_pool *pool) {
    return pool_cpus(pool);
}

int bobbin__for_keyed(bobbin_pool *pool, size_t count, bobbin_range_fn *body, void *arg,
                      const bobbin_loop_options *options, uintptr_t key) {
    size_t grain = options ? options->grain : 0;
    unsigned slots = options ? options->slots : 0;
    if (UNLIKELY(!body || slots > BOBBIN_THREAD_LIMIT || (options && !RESERVED_IS_ZERO(options))))
        return BOBBIN_INVALID;
    int code = open_pool_or_default(&pool);
    if (UNLIKELY(code || !count)) return code;
    return bobbin__loop(pool, count, body, arg, MAX_OF(grain, 1), slots ? slots : pool_cpus(pool), key);
}

int bobbin_for(bobbin_pool *pool, size_t count, bobbin_range_fn *body, void *arg, const bobbin_loop_options *options) {
    return bobbin__for_keyed(pool, count, body, arg, options, (uintptr_t)body);
}
