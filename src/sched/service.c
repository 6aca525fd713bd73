#include "sched/service.h"

#include "sched/life.h"
#include "sched/ranked.h"
#include "sched/report.h"
#include "sched/staff.h"
#include "sched/timers.h"
#include "sched/trace.h"

#include <stdlib.h>

#define SERVICE_GIVE_UP_NS BOBBIN_MS(3000)

/* ---- Threads. These hold the pool's lock on entry and on return. ---- */

static worker *service_vacant_worker(service *self) {
    for (unsigned i = 0; i < self->worker_count; i++)
        if (worker_mode_of(self->workers[i]) == MODE_VACANT) return self->workers[i];
    if (self->worker_count == self->worker_room) {
        unsigned room = 2 * self->worker_room + 8;
        worker **workers = realloc(self->workers, room * sizeof(worker *));
        if (!workers) return NULL;
        self->workers = workers;
        self->worker_room = room;
    }
    worker *made = worker_of(bobbin__seat_new(self->pool, (int)self->worker_count));
    if (!made) return NULL;
    self->workers[self->worker_count++] = made;
    return made;
}

static void service_count_threads(service *self, int change) {
    pool_staff *staff = &self->pool->staff;
    unsigned alive = LOAD(&staff->alive, relaxed) + (unsigned)change;
    STORE(&staff->alive, alive, relaxed);
    if (alive > LOAD(&staff->peak_threads, relaxed)) STORE(&staff->peak_threads, alive, relaxed);
    TRACE(self->pool, TRACE_THREADS, NULL, alive, NULL);
}

static bool service_try_start(service *self, worker_mode mode) {
    bobbin_pool *pool = self->pool;
    worker *hired = service_vacant_worker(self);
    if (!hired) return false;
    unsigned peak = LOAD(&pool->staff.peak_threads, relaxed);
    STORE(&hired->mode, mode, relaxed);
    STORE(&hired->probed, false, relaxed);
    hired->sample = (worker_sample){0};
    service_count_threads(self, 1);
    if (pool->options.on_thread_start && mode != MODE_STARTING) bobbin__start_monitor(pool);
    bobbin__staff_unlock(pool);
    hired->thread = bobbin__os_thread_start(bobbin__worker_main, hired, pool->options.stack_size);
    staff_lock(pool);
    if (hired->thread) return true;
    STORE(&hired->mode, MODE_VACANT, relaxed);
    STORE(&pool->staff.peak_threads, peak, relaxed);
    service_count_threads(self, -1);
    return false;
}

static bool service_start_one(service *self) {
    static const worker_mode by_urgency[] = {MODE_ACTIVE, MODE_IO, MODE_STARTING};
    bobbin_pool *pool = self->pool;
    for (unsigned i = 0; i < sizeof by_urgency / sizeof *by_urgency; i++) {
        worker_mode mode = by_urgency[i];
        if (!pool->staff.wanted[mode]) continue;
        pool->staff.wanted[mode]--;
        /* A resize may have lowered the limit since the thread was ordered. */
        if (pool->staff.size.max_is_firm && LOAD(&pool->staff.alive, relaxed) >= pool->staff.size.max_threads) {
            bobbin__withdraw_errand(pool, mode);
        } else if (service_try_start(self, mode)) {
            return true;
        } else {
            pool->staff.system_refused = true;
            bobbin__refuse_thread(pool, mode);
        }
        staff_count(pool, mode, -1);
        BUMP(&pool->staff.threads, UINT32_MAX);
        bobbin__rebalance_and_unlock(pool);
        staff_lock(pool);
        return true;
    }
    return false;
}

static bool service_join_one(service *self) {
    bobbin_pool *pool = self->pool;
    if (list_is_empty(&pool->staff.leavers)) return false;
    worker *leaver = CONTAINER_OF(pool->staff.leavers.next, worker, node);
    list_remove(&leaver->node);
    bobbin__staff_unlock(pool);
    bobbin__os_thread_join(leaver->thread);
    staff_lock(pool);
    bobbin__set_mode(leaver, MODE_VACANT);
    BUMP(&pool->staff.threads, UINT32_MAX);
    service_count_threads(self, -1);
    bobbin__rebalance_and_unlock(pool);
    staff_lock(pool);
    return true;
}

/* Under the pool's lock. Outside threads steal only forks, or under this lock, so with no worker on duty the other
 * deques have no thief. */
static void service_trim_deques(bobbin_pool *pool) {
    if (bobbin__workers_on_duty(pool)) return;
    EACH_SEAT(each, pool) {
        if (each->is_worker) {
            bobbin__deque_clear(&each->stack);
            bobbin__deque_clear(&each->line);
        } else {
            bobbin__deque_trim(&each->line);
        }
    }
}

static void service_trim(bobbin_pool *pool) {
    staff_lock(pool);
    pool->staff.trim_at_ns = 0;
    service_trim_deques(pool);
    bobbin__staff_unlock(pool);
    bobbin__heap_trim(&pool->heap);
}

/* ---- A pool that cannot get a single thread ---- */

static bool service_take_any(bobbin_pool *pool, pick *out) {
    for (unsigned i = 0; i < LIST_LANES * PRIORITY_COUNT; i++) {
        if (!(LOAD(&pool->ranked.occupied, relaxed) >> i & 1)) continue;
        claimed taken = bobbin__ranked_take(pool, (list_lane)(i / PRIORITY_COUNT), i % PRIORITY_COUNT);
        *out = (pick){job_of_task(taken.task), PICK_CLAIMED, taken.before};
        if (taken.task) return true;
    }
    for (uint32_t index = roster_count(&pool->roster); index--;) {
        seat *each = pool_listed_seat(pool, index);
        if (bobbin__take_from_seat(each, out)) return true;
        out->kind = PICK_JOB;
        if (deque_steal(&each->stack, &out->job)) return true;
    }
    return false;
}

/* Better a clear code than a wait without end. A discard need not wait to be sure. */
static void service_give_up(bobbin_pool *pool) {
    int code = pool_attention(pool) & ATTEND_DISCARD ? BOBBIN_CANCELLED : BOBBIN_NO_THREAD;
    pool_visit_begin(pool);
    for (pick picked; service_take_any(pool, &picked);) bobbin__end_unrun(pool, picked, code);
    pool_visit_end(pool);
}

/* Returns when the next step is due, or 0 if the pool has ended. */
static uint64_t service_step(service *self) {
    bobbin_pool *pool = self->pool;
    pool_staff *staff = &pool->staff;
    staff_lock(pool);
    bool more = service_join_one(self);
    more |= service_start_one(self);
    uint64_t now = bobbin__os_now_ns();
    bool retries = staff->refused_until_ns && now >= staff->refused_until_ns;
    if (retries) staff->refused_until_ns = 0;
    /* If no thread is wanted any more, a later refusal must not count as part of this run of them. */
    if (retries && !staff->monitoring && LOAD(&staff->threads, relaxed) >= staff->size.min_threads)
        staff->refused_since_ns = 0;
    uint64_t retry_ns = staff->refused_until_ns ? staff->refused_until_ns : OS_NEVER;
    /* Only straight after an attempt, since the system may have relented between two. */
    bool tried_enough = more && now - staff->refused_since_ns > SERVICE_GIVE_UP_NS;
    bool hopeless = !LOAD(&staff->threads, relaxed) && staff->refused_since_ns &&
                    (tried_enough || pool_attention(pool) & ATTEND_DISCARD);
    bool monitoring = staff->monitoring;
    uint64_t trim_at_ns = staff->trim_at_ns ? staff->trim_at_ns : OS_NEVER;
    bobbin__staff_unlock(pool);

    if (hopeless) service_give_up(pool);
    if (retries) bobbin__rebalance(pool);
    if (trim_at_ns <= now) service_trim(pool);
    uint64_t timer_ns = bobbin__timers_fire(pool);
    uint64_t tick_ns = bobbin__monitor(self, monitoring);
    if (!pool_is_open(pool) && bobbin__wind_down(self)) return 0;
    return more ? now : MIN_OF(MIN_OF(timer_ns, tick_ns), MIN_OF(trim_at_ns, retry_ns));
}

void bobbin__service_main(void *pool) {
    service self = {.pool = pool};
    bobbin__self.serves = self.pool;
    bobbin__os_thread_name(self.pool->name, "svc");
    if (self.pool->is_shared) bobbin__os_thread_adopt_process_affinity();
    bobbin__os_thread_punctual();
    for (uint64_t next_ns; (next_ns = service_step(&self));)
        if (next_ns > bobbin__os_now_ns()) parker_sleep(&self.pool->service_parker, next_ns);
    free(self.workers);
    service_trim(self.pool);
    bobbin__pool_end(self.pool);
}
