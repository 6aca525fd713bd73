#include "api/default_pool.h"
#include "sched/cancel.h"
#include "sched/staff.h"
#include "sched/wait.h"

int bobbin_group_create(bobbin_pool *pool, unsigned flags, bobbin_group **out) {
    if (!out) return BOBBIN_INVALID;
    *out = NULL;
    if (flags & ~(unsigned)BOBBIN_FAIL_FAST) return BOBBIN_INVALID;
    int code = open_pool_or_default(&pool);
    if (code) return code;
    bobbin_group *group = bobbin__os_alloc_aligned(sizeof *group);
    if (!group) return BOBBIN_NO_MEMORY;
    scope_init(&group->scope, 0);
    group->pool = pool;
    group->fail_fast = flags & BOBBIN_FAIL_FAST;
    list_init(&group->watched);
    pool_retain(pool);
    *out = group;
    return 0;
}

static int group_wait(bobbin_group *group, bool help, uint64_t timeout_ns) {
    if (scope_is_done(&group->scope)) return 0;
    if (pool_is_forked(group->pool)) return BOBBIN_CLOSED;
    if (bobbin__waits_for_caller(&group->scope, NULL)) return BOBBIN_DEADLOCK;
    return bobbin__wait_for_scope(group->pool, &group->scope, WAIT_GROUP, help, timeout_ns) ? 0 : BOBBIN_TIMEOUT;
}

int bobbin_group_wait(bobbin_group *group) {
    if (!group) return BOBBIN_INVALID;
    int code = group_wait(group, true, BOBBIN_FOREVER);
    if (code) return code == BOBBIN_TIMEOUT ? BOBBIN_CLOSED : code;
    if (scope_is_cancelled(&group->scope)) FETCH_AND(&group->scope.state, ~SCOPE_CANCELLED, relaxed);
    return scope_code(&group->scope) ? EXCHANGE(&group->scope.code, 0, relaxed) : 0;
}

bool bobbin_group_ready(bobbin_group *group, uint64_t timeout_ns) {
    return group && !group_wait(group, false, timeout_ns);
}

void bobbin_group_cancel(bobbin_group *group) {
    if (!group || pool_is_forked(group->pool)) return;
    bobbin_pool *pool = group->pool;
    /* The cancel may be what lets another thread's wait return and free the group, so it counts as a member. */
    pool_retain(pool);
    pool_visit_begin(pool);
    scope_enter(&group->scope);
    bobbin__group_cancel(group);
    bobbin__group_leave(group, 1);
    pool_visit_end(pool);
    bobbin__pool_release(pool);
}

static void group_await(void *group) {
    group_wait(group, true, BOBBIN_FOREVER);
}

/* Whoever leaves last frees it: the caller, unless it is a member or its thread ends during the wait. */
static void group_orphan(void *arg) {
    bobbin_group *group = arg;
    FETCH_ADD(&group->scope.state, SCOPE_PART | GROUP_ORPHANED, relaxed);
    bobbin__group_leave(group, 1);
}

void bobbin_group_destroy(bobbin_group *group) {
    if (!group || pool_is_forked(group->pool)) return;
    bobbin__os_guard(group_await, group_orphan, group);
    group_orphan(group);
}
