#include "sched/life.h"
#include "sched/staff.h"

#include <string.h>

seat *bobbin__seat_new(bobbin_pool *pool, int worker_index) {
    size_t size = worker_index == SEAT_OUTSIDE ? sizeof(seat) : sizeof(worker);
    seat *self = bobbin__roster_reserve(&pool->roster) ? bobbin__os_alloc_aligned(size) : NULL;
    if (!self) return NULL;
    memset(self, 0, size);
    self->pool = pool;
    self->is_worker = worker_index != SEAT_OUTSIDE;
    if (self->is_worker) worker_of(self)->index = (unsigned)worker_index;
    bobbin__deque_init(&self->forks);
    bobbin__deque_init(&self->stack);
    bobbin__deque_init(&self->line);
    bobbin__gate_open_account(&pool->gate, &self->account, &self->line.tail);
    self->next_in_pool = LOAD(&pool->seats, relaxed);
    STORE(&pool->seats, self, release);
    return self;
}

seat *bobbin__seat_find(bobbin_pool *pool) {
    thread_state *thread = &bobbin__self;
    seat *found = thread->worker && thread->serves == pool ? &thread->worker->seat : thread->outside_seats;
    while (found && found->pool != pool) found = found->next_owned;
    if (found) thread->last_seat = found;
    return found;
}

static void seat_give_up(seat *self) {
    bobbin_pool *pool = self->pool;
    bobbin__heap_flush(&self->cache);
    staff_lock(pool);
    self->next_owned = pool->staff.spare_seats;
    pool->staff.spare_seats = self;
    bobbin__staff_unlock(pool);
    bobbin__pool_release(pool);
}

void bobbin__seats_leave(void *first) {
    bobbin__self.last_seat = bobbin__self.outside_seats = NULL;
    for (seat *each = first, *next; each; each = next) {
        next = each->next_owned;
        seat_give_up(each);
    }
}

void bobbin__seats_tidy(void) {
    thread_state *thread = &bobbin__self;
    if (!thread->outside_seats) return;
    thread->last_seat = NULL;
    for (seat **link = &thread->outside_seats; *link;) {
        seat *each = *link;
        /* A loop or a join further up this stack may still be using it. */
        if (LOAD(&each->pool->ended, relaxed) && !bobbin__is_inside(each->pool)) {
            *link = each->next_owned;
            seat_give_up(each);
        } else {
            link = &each->next_owned;
        }
    }
    bobbin__os_notice_exit(thread->outside_seats); /* cannot fail: it has succeeded on this thread before */
}

int bobbin__seat_take(bobbin_pool *pool, seat **out) {
    thread_state *thread = &bobbin__self;
    *out = bobbin__seat_find(pool);
    if (*out) return 0;
    if (pool_is_forked(pool) || LOAD(&pool->ended, relaxed)) return BOBBIN_CLOSED;
    pool_retain(pool);
    bobbin__seats_tidy();
    staff_lock(pool);
    seat *self = pool->staff.spare_seats;
    if (self)
        pool->staff.spare_seats = self->next_owned;
    else
        self = bobbin__seat_new(pool, SEAT_OUTSIDE);
    bobbin__staff_unlock(pool);
    if (!self) {
        bobbin__pool_release(pool);
        return BOBBIN_NO_MEMORY;
    }
    if (!bobbin__os_notice_exit(self)) {
        seat_give_up(self);
        return BOBBIN_NO_MEMORY;
    }
    self->next_owned = thread->outside_seats;
    *out = thread->last_seat = thread->outside_seats = self;
    return 0;
}
