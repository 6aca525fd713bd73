#include "sync/lock.h"

#ifndef LOCK_SPINS
#define LOCK_SPINS 4 /* a few microseconds in all, less than a sleep costs */
#endif

/* The loser stays away for about a microsecond, so the winner gets a run of turns with the data in its own cache. */
enum { LOCK_PAUSES = 64 };

void bobbin__lock_take_slowly(lock *self) {
    for (unsigned round = 0; round < LOCK_SPINS; round++) {
        for (unsigned pause = 0; pause < LOCK_PAUSES; pause++) cpu_relax();
        if (LOAD(&self->state, relaxed) == LOCK_FREE && lock_try(self)) return;
    }
    /* Whoever gets the lock this way cannot know whether others still sleep, so it leaves it marked. */
    while (EXCHANGE(&self->state, LOCK_WANTED, acquire) != LOCK_FREE)
        bobbin__os_futex_wait(&self->state, LOCK_WANTED, OS_NEVER);
}
