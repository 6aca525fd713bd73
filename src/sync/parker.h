/* Where one thread sleeps. A notice that comes before the sleep is kept, so none is lost; a sleep may also end for no
 * reason, so the owner always looks again at what it waits for. All zero is ready for use. */
#ifndef BOBBIN_SYNC_PARKER_H
#define BOBBIN_SYNC_PARKER_H

#include "base/atomics.h"
#include "os/os.h"

typedef struct {
    atomic_u32 state;
} parker;
enum { PARKER_AWAKE, PARKER_ASLEEP, PARKER_NOTIFIED };

static inline void parker_sleep(parker *self, uint64_t deadline_ns) {
    uint32_t expected = PARKER_AWAKE;
    if (CAS(&self->state, &expected, PARKER_ASLEEP, relaxed, relaxed))
        bobbin__os_futex_wait(&self->state, PARKER_ASLEEP, deadline_ns);
    /* Acquire pairs with the release in parker_notify(), and takes in whatever the notice was about. */
    EXCHANGE(&self->state, PARKER_AWAKE, acquire);
}

/* If this returns true, parker_wake() must follow. That half is the slow one, and is safe once locks are dropped and
 * even once the owner has gone. */
static inline bool parker_notify(parker *self) {
    return EXCHANGE(&self->state, PARKER_NOTIFIED, release) == PARKER_ASLEEP;
}

static inline void parker_wake(parker *self) {
    bobbin__os_futex_wake(&self->state);
}

static inline void parker_unpark(parker *self) {
    if (parker_notify(self)) parker_wake(self);
}

static inline bool parker_is_asleep(parker *self) {
    return LOAD(&self->state, relaxed) == PARKER_ASLEEP;
}

#endif
