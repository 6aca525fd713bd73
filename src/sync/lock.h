/* A four-byte mutex for short sections. All zero is unlocked, and it needs no destruction. */
#ifndef BOBBIN_SYNC_LOCK_H
#define BOBBIN_SYNC_LOCK_H

#include "base/atomics.h"
#include "base/compiler.h"
#include "os/os.h"

typedef struct {
    atomic_u32 state;
} lock;
enum { LOCK_FREE, LOCK_HELD, LOCK_WANTED };

void bobbin__lock_take_slowly(lock *self);

static inline bool lock_try(lock *self) {
    uint32_t expected = LOCK_FREE;
    /* Acquire pairs with the release in lock_drop(). */
    return CAS(&self->state, &expected, LOCK_HELD, acquire, relaxed);
}

static inline void lock_take(lock *self) {
    if (UNLIKELY(!lock_try(self))) bobbin__lock_take_slowly(self);
}

static inline void lock_drop(lock *self) {
    if (UNLIKELY(EXCHANGE(&self->state, LOCK_FREE, release) == LOCK_WANTED)) bobbin__os_futex_wake(&self->state);
}

#endif
