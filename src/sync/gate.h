/* An exact bound on work that has been let in and has not yet started, with no shared write for each job.
 *
 * A place is leased to a thread's account, in a chunk; used by one submit; and counted as freed in the account of
 * whichever thread starts the job. Each count only grows, so a stale sum errs towards full.
 *
 * Invariant: leased - freed <= capacity, but for places that were forced.
 *
 * Before anyone is turned away, the sum is refreshed and unused leases are revoked. A use and a revocation are both
 * read-modify-writes of the lease, so each place goes to exactly one of them. Closing revokes all leases for good;
 * after that, the gate is empty only once every submit that got a place has had its job started.
 *
 * A submit that takes its place before it queues its job is an arrival in between. So once the gate is closed and has
 * no arrival, every job that it let in can be found. */
#ifndef BOBBIN_SYNC_GATE_H
#define BOBBIN_SYNC_GATE_H

#include "sync/lock.h"

#ifndef GATE_CHUNK
#define GATE_CHUNK 1024
#endif
#define GATE_PLACE ((uint64_t)1 << 32)

/* Lives as long as its gate. One thread owns it at a time. */
typedef struct gate_account {
    atomic_u64 *lease; /* the high half, which is signed; the low half is not the gate's */
    atomic_u64 freed;
    atomic_u32 arrivals; /* a count, since hooks may submit */
    struct gate_account *next;
} gate_account;

/* All zero but for the capacity is open and empty. */
typedef struct {
    lock guard;
    bool closed;
    uint64_t capacity, leased, known_freed;
    atomic_u64 freed_by_strangers;
    gate_account *accounts;
} gate;

typedef enum { GATE_PASSED, GATE_FULL, GATE_CLOSED } gate_answer;

void bobbin__gate_open_account(gate *self, gate_account *account, atomic_u64 *lease);
/* `force` takes a place even if there is none. */
gate_answer bobbin__gate_enter_slowly(gate *self, gate_account *account, bool force);
void bobbin__gate_close(gate *self);
/* The places in use or on lease. */
uint64_t bobbin__gate_occupancy(gate *self);
bool bobbin__gate_has_arrivals(gate *self);

/* The account's owner may use a place by any read-modify-write that takes GATE_PLACE off such a word. */
static inline bool lease_has_place(uint64_t word) {
    return (int64_t)word >= (int64_t)GATE_PLACE;
}

static inline void gate_begin_arrival(gate_account *account) {
    BUMP(&account->arrivals, 1);
}

static inline void gate_end_arrival(gate_account *account) {
    /* Publishes the queued job to bobbin__gate_has_arrivals(). */
    STORE(&account->arrivals, LOAD(&account->arrivals, relaxed) - 1, release);
}

/* If this fails, bobbin__gate_enter_slowly() must follow. Release shows the arrival to whoever closes the gate. */
static inline bool gate_try_enter(gate_account *account) {
    return lease_has_place(FETCH_SUB(account->lease, GATE_PLACE, release));
}

static inline void gate_leave(gate_account *account) {
    BUMP(&account->freed, 1);
}

static inline void gate_leave_as_stranger(gate *self) {
    FETCH_ADD(&self->freed_by_strangers, 1, relaxed);
}

#endif
