/* The little that belongs to the whole process: the shared pool, and the list by which a forked child disowns the pools
 * whose threads it does not have. */
#include "sched/life.h"
#include "sched/thread.h"

static lock process_guard;
static list_node process_pools = {&process_pools, &process_pools};
ATOMIC(bobbin_pool *) bobbin__the_shared_pool;

static void process_lock(void) {
    lock_take(&process_guard);
}

static void process_unlock(void) {
    lock_drop(&process_guard);
}

static void process_disown_pools(void) {
    LIST_EACH(node, &process_pools) pool_attend(CONTAINER_OF(node, bobbin_pool, in_process), ATTEND_FORKED, true);
    STORE(&bobbin__the_shared_pool, NULL, relaxed);
    if (bobbin__self.outside_seats) bobbin__os_notice_exit(NULL);
    bobbin__self = (thread_state){0};
    STORE(own_plain_flag(), NULL, relaxed);
    process_unlock();
}

bool bobbin__process_add(bobbin_pool *pool) {
    static const os_hooks hooks = {bobbin__seats_leave, process_lock, process_unlock, process_disown_pools};
    if (!bobbin__os_install(&hooks)) return false;
    process_lock();
    list_append(&process_pools, &pool->in_process);
    process_unlock();
    return true;
}

void bobbin__process_remove(bobbin_pool *pool) {
    process_lock();
    list_remove(&pool->in_process);
    process_unlock();
}

void bobbin__process_each(void (*visit)(bobbin_pool *)) {
    process_lock();
    LIST_EACH(node, &process_pools) {
        bobbin_pool *pool = CONTAINER_OF(node, bobbin_pool, in_process);
        if (!pool_is_forked(pool)) visit(pool);
    }
    process_unlock();
}

int bobbin__shared_pool(bobbin_pool **out) {
    /* Of threads that race to make it, one wins: no lock is held for a fork to inherit. */
    *out = shared_pool_if_made();
    if (LIKELY(*out)) return 0;
    bobbin_pool *made;
    int code = bobbin__pool_new((bobbin_pool_options){0}, true, &made);
    if (code) return code;
    if (CAS(&bobbin__the_shared_pool, out, made, acq_rel, acquire))
        *out = made;
    else
        bobbin__pool_destroy(made);
    return 0;
}
