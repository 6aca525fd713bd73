#include "sched/life.h"

#include "sched/cancel.h"
#include "sched/ranked.h"
#include "sched/service.h"
#include "sched/staff.h"
#include "sched/trace.h"
#include "sched/wait.h"

#include <string.h>

/* The user's hooks and cancel handlers may run on the service thread, so it is never short of stack. */
#define SERVICE_LEAST_STACK ((size_t)1 << 20)

static void life_free(heap *memory) {
    bobbin_pool *pool = CONTAINER_OF(memory, bobbin_pool, heap);
    bobbin__process_remove(pool);
    bobbin__trace_pool_freed(pool);
    for (seat *each = LOAD(&pool->seats, relaxed), *next; each; each = next) {
        next = each->next_in_pool;
        bobbin__os_free_aligned(each);
    }
    bobbin__roster_free(&pool->roster);
    bobbin__os_free_aligned(pool);
}

void bobbin__pool_release(bobbin_pool *pool) {
    if (FETCH_SUB(&pool->references, 1, acq_rel) != 1) return;
    EACH_SEAT(each, pool) {
        bobbin__deque_clear(&each->forks);
        bobbin__deque_clear(&each->stack);
        bobbin__deque_clear(&each->line);
    }
    bobbin__heap_drop_user(&pool->heap);
}

int bobbin__pool_settle_size(pool_size *size, size_t stack_size, bool is_shared) {
    machine_size machine = {size->cpus, bobbin__os_address_space()};
    const char *setting = machine.cpus ? NULL : bobbin__os_getenv("BOBBIN_CPUS");
    if (setting && bobbin__parse_cpus(setting, &machine.cpus)) {
        bobbin__os_complain("bobbin: BOBBIN_CPUS must be a whole number from 1 to 32767\n");
        return BOBBIN_INVALID;
    }
    if (!machine.cpus) machine.cpus = bobbin__os_cpu_count(is_shared);
    return bobbin__settle_size(size, machine, stack_size);
}

static void life_init(bobbin_pool *pool, pool_size size) {
    STORE(&pool->references, 1, relaxed);
    STORE(&pool->cpus, size.cpus, relaxed);
    STORE(&pool->cancel_epoch, BOBBIN_FIRST_INDEX, relaxed);
    pool->staff.size = size;
    pool->gate.capacity = pool->options.capacity;
    pool->timers.service_wakes_ns = OS_NEVER;
    list_init(&pool->staff.sleepers);
    list_init(&pool->staff.leavers);
    list_init(&pool->staff.waiting_visitors);
    list_init(&pool->watch.open_ends);
    list_init(&pool->watch.handlers);
    list_init(&pool->watch.manual_queues);
    bobbin__ranked_init(&pool->ranked);
    bobbin__lot_init(&pool->lot);
    bobbin__heap_init(&pool->heap, life_free);
}

static bool life_start_min_threads(bobbin_pool *pool) {
    bobbin__rebalance(pool);
    bobbin__pool_wait_quiet(pool, BOBBIN_FOREVER);
    staff_lock(pool);
    bool refused = pool->staff.system_refused;
    bobbin__staff_unlock(pool);
    return !refused;
}

int bobbin__pool_new(bobbin_pool_options options, bool is_shared, bobbin_pool **out) {
    pool_size size = {options.cpus, options.min_threads, options.max_threads, false};
    int code = bobbin__settle_options(&options);
    if (!code) code = bobbin__pool_settle_size(&size, options.stack_size, is_shared);
    if (code) return code;
    size_t name_bytes = strlen(options.name) + 1;
    bobbin_pool *pool = bobbin__os_alloc_aligned(sizeof *pool + name_bytes);
    if (!pool) return BOBBIN_NO_MEMORY;
    memset(pool, 0, sizeof *pool);
    options.name = memcpy(pool->name, options.name, name_bytes);
    pool->options = options;
    pool->is_shared = is_shared;
    life_init(pool, size);
    if (!bobbin__process_add(pool)) {
        bobbin__os_free_aligned(pool);
        return BOBBIN_NO_MEMORY;
    }
    bobbin__trace_pool_began(pool);
    os_thread *thread =
        bobbin__os_thread_start(bobbin__service_main, pool, MAX_OF(options.stack_size, SERVICE_LEAST_STACK));
    if (!thread) {
        bobbin__pool_release(pool);
        return BOBBIN_NO_THREAD;
    }
    pool->service = thread;
    if (size.min_threads && !life_start_min_threads(pool)) {
        bobbin__pool_destroy(pool);
        return BOBBIN_NO_THREAD;
    }
    *out = pool;
    return 0;
}

/* ---- Waiting for quiet ---- */

static bool life_is_quiet(void *arg, bool before_sleep) {
    bobbin_pool *pool = arg;
    /* While spinning, a hint spares the workers' lock. */
    if (!before_sleep && bobbin__workers_on_duty(pool) > crew_searchers(crew_read(&pool->crew))) return false;
    staff_lock(pool);
    bool quiet = bobbin__is_quiet(pool);
    bobbin__staff_unlock(pool);
    return quiet;
}

static void life_count_quiet_waiter(bobbin_pool *pool, int change) {
    staff_lock(pool);
    pool->staff.quiet_waiters += (unsigned)change;
    pool_attend(pool, ATTEND_QUIET_WANTED, pool->staff.quiet_waiters);
    bobbin__staff_unlock(pool);
}

bool bobbin__pool_wait_quiet(bobbin_pool *pool, uint64_t timeout_ns) {
    life_count_quiet_waiter(pool, 1);
    wait_plan plan = {.kind = WAIT_POOL, .is_over = life_is_quiet, .arg = pool};
    bool quiet = bobbin__wait_at(pool, &pool->staff, plan, timeout_ns);
    life_count_quiet_waiter(pool, -1);
    return quiet;
}

/* ---- Closing ---- */

void bobbin__pool_close(bobbin_pool *pool, pool_phase phase) {
    /* The gate first: once the service thread sees the phase, no new submit can get a place. */
    bobbin__gate_close(&pool->gate);
    staff_lock(pool);
    if (phase == PHASE_DISCARDING) pool_attend(pool, ATTEND_DISCARD, true);
    /* With pool_visit_begin() and pool_is_open(): a visitor is either refused or waited for. */
    if (phase > LOAD(&pool->phase, relaxed)) {
        STORE(&pool->phase, phase, seq_cst);
        pool->staff.stopped = false;
    }
    bobbin__poke_service(pool);
    bobbin__staff_unlock(pool);
    pool_wake_waiters(pool, &pool->phase);
    if (phase != PHASE_DISCARDING) return;
    pool_visit_begin(pool);
    bobbin__handlers_fire(pool);
    pool_visit_end(pool);
}

static bool life_has_stopped(void *arg, bool before_sleep) {
    bobbin_pool *pool = arg;
    (void)before_sleep;
    staff_lock(pool);
    bool stopped = pool->staff.stopped;
    bobbin__staff_unlock(pool);
    return stopped;
}

bool bobbin__pool_wait_stopped(bobbin_pool *pool, uint64_t timeout_ns) {
    wait_plan plan = {.kind = WAIT_SHUTDOWN, .is_over = life_has_stopped, .arg = pool};
    bool stopped = bobbin__wait_at(pool, &pool->staff.stopped, plan, timeout_ns);
    staff_lock(pool);
    pool->staff.shutdown_timed_out = !stopped;
    bobbin__staff_unlock(pool);
    return stopped;
}

void bobbin__pool_destroy(bobbin_pool *pool) {
    pool_staff *staff = &pool->staff;
    pool_retain(pool);
    bool inside = bobbin__is_inside(pool);
    staff_lock(pool);
    bool detached = staff->detached = inside || (staff->shutdown_timed_out && !staff->stopped);
    staff->destroying = true;
    bobbin__staff_unlock(pool);
    bobbin__pool_close(pool, PHASE_DRAINING);
    if (!detached) {
        /* As a wait, so that another pool's worker hands its core over. */
        if (bobbin__self.worker) bobbin__pool_wait_stopped(pool, BOBBIN_FOREVER);
        bobbin__os_thread_join(pool->service);
        bobbin__seats_tidy();
        bobbin__pool_release(pool);
    }
    bobbin__pool_release(pool);
}

void bobbin__pool_end(bobbin_pool *pool) {
    STORE(&pool->ended, true, seq_cst);
    while ((uint32_t)LOAD(&pool->visitors, seq_cst)) bobbin__os_yield();
    bobbin__trace_pool_ended(pool);
    bobbin__self.serves = NULL;
    if (!pool->staff.detached) return;
    bobbin__os_thread_detach(pool->service);
    bobbin__pool_release(pool);
}
