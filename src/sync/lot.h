/* A parking lot: lets threads sleep on any address, so that what they wait for needs only a bit to say so.
 *
 *     waiter                              waker
 *     1. enter the lot                    1. make the condition true
 *     2. look at the condition            2. wake the address
 *     3. sleep on its parker, and leave
 *
 * Entering and waking take the same lock, so either the waiter sees the condition or the waker sees the waiter.
 * The address is only compared, so the waker may use it after its object is gone.
 * Tolerated: waking a waiter on a new object at the same address. */
#ifndef BOBBIN_SYNC_LOT_H
#define BOBBIN_SYNC_LOT_H

#include "base/list.h"
#include "sync/lock.h"
#include "sync/parker.h"

#ifndef LOT_BUCKET_BITS
#define LOT_BUCKET_BITS 6
#endif

typedef struct {
    lock guard;
    uint64_t arrivals;
    list_node waiters;
} lot_bucket;

typedef struct {
    lot_bucket buckets[1 << LOT_BUCKET_BITS];
} lot;

typedef struct {
    list_node node;
    lot *place;
    uintptr_t address;
    parker *sleeper;
    uint64_t arrival;
} lot_ticket;

static inline void lot_ticket_init(lot_ticket *ticket, lot *place, const void *address) {
    ticket->node.next = NULL;
    ticket->place = place;
    ticket->address = (uintptr_t)address;
}

/* Expects zeroed memory. */
void bobbin__lot_init(lot *self);
/* A wake takes the ticket out, so enter again before each look. Both do nothing if there is nothing to do. */
void bobbin__lot_enter(lot_ticket *ticket, parker *sleeper);
void bobbin__lot_leave(lot_ticket *ticket);
/* Wakes the longest waiter on the address, or all who were waiting when the call began. */
void bobbin__lot_wake(lot *self, uintptr_t address, bool all);

#endif
