#include "sync/lot.h"

static lot_bucket *lot_bucket_of(lot *self, uintptr_t address) {
    return &self->buckets[(uint64_t)address * 0x9e3779b97f4a7c15U >> (64 - LOT_BUCKET_BITS)];
}

void bobbin__lot_init(lot *self) {
    for (unsigned i = 0; i < 1U << LOT_BUCKET_BITS; i++) {
        list_init(&self->buckets[i].waiters);
    }
}

void bobbin__lot_enter(lot_ticket *ticket, parker *sleeper) {
    lot_bucket *bucket = lot_bucket_of(ticket->place, ticket->address);
    lock_take(&bucket->guard);
    if (!ticket->node.next) {
        ticket->sleeper = sleeper;
        ticket->arrival = bucket->arrivals++;
        list_append(&bucket->waiters, &ticket->node);
    }
    lock_drop(&bucket->guard);
}

void bobbin__lot_leave(lot_ticket *ticket) {
    lot_bucket *bucket = lot_bucket_of(ticket->place, ticket->address);
    lock_take(&bucket->guard);
    if (ticket->node.next) list_remove(&ticket->node);
    lock_drop(&bucket->guard);
}

static lot_ticket *lot_first_before(lot_bucket *bucket, uintptr_t address, uint64_t arrival) {
    LIST_EACH(node, &bucket->waiters) {
        lot_ticket *ticket = CONTAINER_OF(node, lot_ticket, node);
        if (ticket->address == address) return ticket->arrival < arrival ? ticket : NULL;
    }
    return NULL;
}

void bobbin__lot_wake(lot *self, uintptr_t address, bool all) {
    lot_bucket *bucket = lot_bucket_of(self, address);
    lock_take(&bucket->guard);
    uint64_t began = bucket->arrivals;
    lot_ticket *ticket = lot_first_before(bucket, address, began);
    while (ticket) {
        parker *sleeper = ticket->sleeper;
        list_remove(&ticket->node);
        bool asleep = parker_notify(sleeper);
        bool more = all && lot_first_before(bucket, address, began);
        /* The waiter needs this lock first thing, so it is woken outside it. */
        lock_drop(&bucket->guard);
        if (asleep) parker_wake(sleeper);
        if (!more) return;
        lock_take(&bucket->guard);
        ticket = lot_first_before(bucket, address, began);
    }
    lock_drop(&bucket->guard);
}
