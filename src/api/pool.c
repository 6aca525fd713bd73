#include "sched/life.h"
#include "sched/staff.h"

int bobbin_pool_create(const bobbin_pool_options *options, bobbin_pool **out) {
    if (!out) return BOBBIN_INVALID;
    *out = NULL;
    return bobbin__pool_new(options ? *options : (bobbin_pool_options){0}, false, out);
}

int bobbin_pool_resize(bobbin_pool *pool, unsigned cpus, unsigned min_threads, unsigned max_threads) {
    if (!pool) return BOBBIN_INVALID;
    if (pool_is_forked(pool) || !pool_is_open(pool)) return BOBBIN_CLOSED;
    pool_size size = {cpus, min_threads, max_threads, false};
    int code = bobbin__pool_settle_size(&size, pool->options.stack_size, pool->is_shared);
    if (code) return code;
    pool_staff *staff = &pool->staff;
    staff_lock(pool);
    staff->size = size;
    staff->refused_until_ns = staff->refused_since_ns = 0;
    STORE(&pool->cpus, size.cpus, relaxed);
    while (bobbin__has_too_many_threads(pool) && !list_is_empty(&staff->sleepers))
        bobbin__dismiss(CONTAINER_OF(staff->sleepers.prev, worker, node));
    /* Those that min_threads has kept past their keep-alive must think again. */
    LIST_EACH(node, &staff->sleepers) bobbin__unpark_later(pool, CONTAINER_OF(node, worker, node)->parker);
    bobbin__rebalance_and_unlock(pool);
    return 0;
}

int bobbin_pool_wait(bobbin_pool *pool, uint64_t timeout_ns) {
    if (!pool) return BOBBIN_INVALID;
    if (pool_is_forked(pool)) return BOBBIN_CLOSED;
    if (bobbin__is_inside(pool)) return BOBBIN_DEADLOCK;
    pool_retain(pool);
    bool quiet = bobbin__pool_wait_quiet(pool, timeout_ns);
    bobbin__pool_release(pool);
    return quiet ? 0 : BOBBIN_TIMEOUT;
}

int bobbin_pool_shutdown(bobbin_pool *pool, bobbin_shutdown_mode mode, uint64_t timeout_ns) {
    if (!pool || (mode != BOBBIN_DRAIN && mode != BOBBIN_DISCARD) || pool->is_shared) return BOBBIN_INVALID;
    if (pool_is_forked(pool)) return BOBBIN_CLOSED;
    pool_retain(pool);
    bobbin__pool_close(pool, mode == BOBBIN_DRAIN ? PHASE_DRAINING : PHASE_DISCARDING);
    int code = BOBBIN_DEADLOCK;
    if (!bobbin__is_inside(pool)) code = bobbin__pool_wait_stopped(pool, timeout_ns) ? 0 : BOBBIN_TIMEOUT;
    bobbin__pool_release(pool);
    return code;
}

void bobbin_pool_destroy(bobbin_pool *pool) {
    if (pool && !pool->is_shared && !pool_is_forked(pool)) bobbin__pool_destroy(pool);
}
