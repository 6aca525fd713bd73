#include "sched/admit.h"

#include "sched/queue.h"
#include "sched/staff.h"
#include "sched/wait.h"

/* When nothing can be dropped, the places are held by tasks on their way in, which nothing announces. */
enum { ADMIT_DROP_RETRY_NS = 200000 };

typedef struct {
    seat *home;
    bobbin_queue *queue;
    bool at_queue; /* which of the two bounds this is */
    int code;
} admission;

static bool admit_try(admission *self, bool force) {
    bobbin_pool *pool = self->home->pool;
    if (!self->at_queue) {
        gate_answer answer = bobbin__gate_enter_slowly(&pool->gate, &self->home->account, force);
        self->code = answer == GATE_PASSED ? 0 : answer == GATE_FULL ? BOBBIN_FULL : BOBBIN_CLOSED;
    } else if (LOAD(&self->queue->destroyed, relaxed) || (!self->home->is_worker && !pool_is_open(pool))) {
        self->code = BOBBIN_CLOSED;
    } else {
        self->code = queue_take_place(self->queue, force) ? 0 : BOBBIN_FULL;
    }
    return self->code != BOBBIN_FULL;
}

static bool admit_is_settled(void *arg, bool before_sleep) {
    return before_sleep && admit_try(arg, false);
}

static void admit_count_waiter(admission *self, int change) {
    bobbin_pool *pool = self->home->pool;
    if (self->at_queue) FETCH_ADD(&self->queue->room_waiters, (uint32_t)change, seq_cst);
    staff_lock(pool);
    pool->staff.room_waiters += (unsigned)change;
    pool_attend(pool, ATTEND_ROOM_WANTED, pool->staff.room_waiters);
    if (change > 0) bobbin__start_monitor(pool);
    bobbin__staff_unlock(pool);
}

/* Starting a task frees a place in the pool without a word to anyone, which keeps that path free of fences. Sleepers
 * hear of the room when a worker runs short of work, and otherwise at the monitor's next tick, by when there is enough
 * to be worth the wake-up. */
static bool admit_wait(admission *self, uint64_t timeout_ns) {
    bobbin_pool *pool = self->home->pool;
    const void *bound = self->at_queue ? (void *)self->queue : (void *)&pool->gate;
    lot_ticket tickets[2];
    lot_ticket_init(&tickets[0], &pool->lot, bound);
    lot_ticket_init(&tickets[1], &pool->lot, &pool->phase);
    wait_plan plan = {
        .kind = WAIT_ROOM, .is_over = admit_is_settled, .arg = self, .tickets = tickets, .ticket_count = 2};
    admit_count_waiter(self, 1);
    bool settled = bobbin__wait(&plan, timeout_ns);
    admit_count_waiter(self, -1);
    /* Passes the word on: there may be room for the next sleeper too. */
    bobbin__lot_wake(&pool->lot, (uintptr_t)bound, false);
    return settled;
}

static bool admit_pick_from_lines(seat *home, pick *out) {
    bobbin_pool *pool = home->pool;
    staff_lock(pool);
    bool found = bobbin__take_from_seat(home, out);
    for (uint32_t index = roster_count(&pool->roster); index-- && !found;)
        found = bobbin__take_from_seat(pool_listed_seat(pool, index), out);
    bobbin__staff_unlock(pool);
    return found;
}

static bool admit_drop_oldest(admission *self) {
    bobbin_pool *pool = self->home->pool;
    pick victim;
    pool_visit_begin(pool);
    uint64_t place = self->at_queue ? TASK_BOUNDED : TASK_ADMITTED;
    claimed taken = self->queue ? bobbin__queue_seize_oldest(self->queue, place) : (claimed){0};
    bool found = !taken.task && !self->at_queue && admit_pick_from_lines(self->home, &victim);
    if (!taken.task && !found && !self->at_queue) taken = bobbin__ranked_take_admitted(pool);
    if (taken.task) victim = (pick){job_of_task(taken.task), PICK_CLAIMED, taken.before};
    if (taken.task || found) bobbin__end_unrun(pool, victim, BOBBIN_DROPPED);
    pool_visit_end(pool);
    return taken.task || found;
}

static int admit(admission *self, bobbin_overflow policy, bool may_wait) {
    if (!policy) policy = self->queue ? self->queue->options.overflow : self->home->pool->options.overflow;
    while (!admit_try(self, false)) {
        if (policy == BOBBIN_REJECT) break;
        if (policy == BOBBIN_CALLER_RUNS && !self->queue) return ADMIT_RUN_HERE;
        if (policy == BOBBIN_DROP_OLDEST && admit_drop_oldest(self)) continue;
        if (!may_wait ? admit_try(self, true)
                      : admit_wait(self, policy == BOBBIN_DROP_OLDEST ? ADMIT_DROP_RETRY_NS : BOBBIN_FOREVER))
            break;
    }
    return self->code;
}

int bobbin__admit_to_pool(seat *home, bobbin_queue *queue, bobbin_overflow policy) {
    admission self = {home, queue, false, 0};
    frame *caller = bobbin__self.frame;
    bool passes =
        bobbin__self.serves == home->pool || (caller && caller->where.pool == home->pool && !caller->visiting);
    if (!passes) return admit(&self, policy, true);
    admit_try(&self, true);
    return self.code;
}

int bobbin__admit_to_queue(seat *home, bobbin_queue *queue, bobbin_overflow policy) {
    admission self = {home, queue, true, 0};
    if (admit_try(&self, false)) return self.code;
    return admit(&self, policy, !bobbin__is_inside(home->pool));
}
