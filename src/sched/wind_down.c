/* The steps of a shutdown. Each waits for calm, when the pool can do nothing more for itself, and then ends the next
 * thing that only the outside could have ended: first promises, then manual tasks, and at last the workers.
 *
 * The monitor ticks until the pool has stopped, so that a calm which nobody announces is still noticed. */
#include "sched/cancel.h"
#include "sched/queue.h"
#include "sched/report.h"
#include "sched/service.h"
#include "sched/staff.h"
#include "sched/timers.h"

/* Under the pool's lock. A waiter that has been woken is still MODE_WAITING, but may yet resolve a promise. */
static bool wind_is_calm(service *self, uint64_t visitors) {
    bobbin_pool *pool = self->pool;
    if (bobbin__workers_on_duty(pool) != pool_in_mode(pool, MODE_WAITING)) return false;
    uint32_t asleep = 0;
    LIST_EACH(node, &pool->staff.waiting_visitors)
    asleep += parker_is_asleep(CONTAINER_OF(node, frame, as_waiter)->sleeper);
    if ((uint32_t)visitors != asleep) return false;
    if ((bobbin__work_is_ready(pool) || io_work_is_ready(pool)) && self->monitor.stalled_ticks < MONITOR_STALL_TICKS)
        return false;
    for (unsigned i = 0; i < self->worker_count; i++) {
        worker *each = self->workers[i];
        if (worker_mode_of(each) == MODE_WAITING && !parker_is_asleep(each->parker)) return false;
    }
    return true;
}

/* Under the pool's lock, after a calm in which nothing was left to end. Returns whether the last worker has gone. */
static bool wind_dismiss_workers(bobbin_pool *pool, uint64_t visitors) {
    pool_staff *staff = &pool->staff;
    if (LOAD(&pool->visitors, seq_cst) != visitors || bobbin__workers_on_duty(pool) || !bobbin__is_quiet(pool))
        return false;
    while (!list_is_empty(&staff->sleepers)) bobbin__dismiss(CONTAINER_OF(staff->sleepers.next, worker, node));
    return !LOAD(&staff->threads, relaxed);
}

bool bobbin__wind_down(service *self) {
    bobbin_pool *pool = self->pool;
    pool_staff *staff = &pool->staff;
    /* Before the flag, which bobbin__pool_close() sets first. */
    uint32_t phase = LOAD(&pool->phase, seq_cst);
    bool acted = pool_attention(pool) & ATTEND_DISCARD && bobbin__cancel_manual_tasks(pool);
    /* First, since a submit that has its place is the one thing that could still bring work unseen. */
    bool all_queued = !bobbin__gate_has_arrivals(&pool->gate);
    bool all_started = !bobbin__gate_occupancy(&pool->gate);
    uint64_t visitors = LOAD(&pool->visitors, seq_cst);
    staff_lock(pool);
    bool calm = all_queued && wind_is_calm(self, visitors);
    bool anyone_waits = pool_in_mode(pool, MODE_WAITING) || (uint32_t)visitors;
    bool destroying = staff->destroying;
    bobbin__staff_unlock(pool);

    calm = calm && !acted && !bobbin__timers_have_delays(pool) && LOAD(&pool->visitors, seq_cst) == visitors;
    acted |=
        calm && (bobbin__close_open_ends(pool) || ((destroying || anyone_waits) && bobbin__cancel_manual_tasks(pool)));
    pool->reports.drain_cancelled |= acted;
    if (acted) parker_unpark(&pool->service_parker);

    staff_lock(pool);
    bool stopped = calm && !acted && !anyone_waits && all_started && wind_dismiss_workers(pool, visitors);
    bool news = stopped && !staff->stopped;
    if (!stopped) bobbin__start_monitor(pool);
    bobbin__staff_unlock(pool);
    if (news) bobbin__report_flush(pool);
    staff_lock(pool);
    /* A discard that came during this step has yet to be carried out, and its caller to be woken. */
    stopped = stopped && phase == LOAD(&pool->phase, relaxed);
    staff->stopped = stopped;
    bobbin__staff_unlock(pool);
    if (news) pool_wake_waiters(pool, &staff->stopped);
    return stopped && destroying;
}
