/* Spin only while spinning has lately paid: each spin that comes to nothing doubles the number of waits that go
 * straight to sleep, and one that succeeds forgives them all. */
#ifndef BOBBIN_CORE_PATIENCE_H
#define BOBBIN_CORE_PATIENCE_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PATIENCE_SPIN_NS = 50000, /* about two wake-ups, so that two threads that both slept can fall into step again */
    PATIENCE_MOST_SKIPS = 127,
};

/* All zero is willing. */
typedef struct {
    uint8_t skips, penalty;
} patience;

static inline bool patience_should_spin(patience *self) {
    if (!self->skips) return true;
    self->skips--;
    return false;
}

static inline void patience_learn(patience *self, bool paid) {
    self->skips = paid ? 0 : self->penalty;
    self->penalty = paid ? 0 : (uint8_t)((self->penalty * 2 + 1) & PATIENCE_MOST_SKIPS);
}

#endif
