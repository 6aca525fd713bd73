#include "sync/gate.h"

static uint64_t gate_room(const gate *self) {
    uint64_t taken = self->leased - self->known_freed;
    return taken < self->capacity ? self->capacity - taken : 0;
}

static void gate_refresh(gate *self) {
    self->known_freed = LOAD(&self->freed_by_strangers, relaxed);
    for (gate_account *account = self->accounts; account; account = account->next)
        self->known_freed += LOAD(&account->freed, relaxed);
}

static void gate_revoke_lease(gate *self, gate_account *account) {
    /* The acquires pair with gate_try_enter(). */
    if (LOAD(account->lease, acquire) < GATE_PLACE) return;
    /* Release makes this happen before the owner's next push, so that no later look can read this in its place. */
    uint64_t word = FETCH_AND(account->lease, GATE_PLACE - 1, acq_rel);
    if (lease_has_place(word)) self->leased -= word / GATE_PLACE;
}

static void gate_revoke(gate *self) {
    for (gate_account *account = self->accounts; account; account = account->next) gate_revoke_lease(self, account);
}

void bobbin__gate_open_account(gate *self, gate_account *account, atomic_u64 *lease) {
    account->lease = lease;
    lock_take(&self->guard);
    account->next = self->accounts;
    self->accounts = account;
    lock_drop(&self->guard);
}

gate_answer bobbin__gate_enter_slowly(gate *self, gate_account *account, bool force) {
    gate_answer answer = GATE_CLOSED;
    uint64_t places = 0;
    lock_take(&self->guard);
    /* The caller's failed try left a debt, or a hook that ran since has taken a lease. */
    gate_revoke_lease(self, account);
    if (!self->closed) {
        if (!gate_room(self)) gate_refresh(self);
        if (!gate_room(self)) gate_revoke(self);
        places = MAX_OF(MIN_OF(gate_room(self), (uint64_t)GATE_CHUNK), (uint64_t)force);
        self->leased += places;
        answer = places ? GATE_PASSED : GATE_FULL;
    }
    if (places > 1) FETCH_ADD(account->lease, (places - 1) * GATE_PLACE, relaxed);
    lock_drop(&self->guard);
    return answer;
}

void bobbin__gate_close(gate *self) {
    lock_take(&self->guard);
    self->closed = true;
    gate_revoke(self);
    lock_drop(&self->guard);
}

uint64_t bobbin__gate_occupancy(gate *self) {
    lock_take(&self->guard);
    gate_refresh(self);
    uint64_t taken = self->leased - self->known_freed;
    lock_drop(&self->guard);
    return taken;
}

bool bobbin__gate_has_arrivals(gate *self) {
    bool any = false;
    lock_take(&self->guard);
    for (gate_account *account = self->accounts; account && !any; account = account->next)
        any = LOAD(&account->arrivals, acquire) != 0;
    lock_drop(&self->guard);
    return any;
}
