/* What the pool has learnt about which functions run long. A small table that forgets.
 *
 * The monitor teaches, workers ask and correct, and nobody locks: a lost update only puts a task in the other lane. */
#ifndef BOBBIN_CORE_HABITS_H
#define BOBBIN_CORE_HABITS_H

#include "base/atomics.h"

enum {
    HABIT_SET_BITS = 5,
    HABIT_WAYS = 2,
    HABIT_LONG_NS = 900000,      /* of CPU time in one run */
    HABIT_SHORT_NS = 250000,     /* a run this short counts against the lesson */
    HABIT_DOUBTS = 2,            /* short runs in a row that undo it */
    HABIT_BAN_NS = 200000000,    /* for which an undone lesson is not learnt again: the function does both */
    HABIT_MEMORY_NS = 2000000000 /* for which a lesson lasts, unless it is seen again */
};

typedef struct {
    atomic_word key;
    atomic_u32 trust; /* 0 while banned */
    atomic_u64 until_ns;
} habit;

/* All zero knows nothing. */
typedef struct {
    habit sets[1 << HABIT_SET_BITS][HABIT_WAYS];
} habits;

static inline habit *habits_set(habits *self, uintptr_t key) {
    return self->sets[(uint64_t)key * 0x9e3779b97f4a7c15U >> (64 - HABIT_SET_BITS)];
}

static inline habit *habits_find(habits *self, uintptr_t key) {
    habit *set = habits_set(self, key);
    for (unsigned way = 0; way < HABIT_WAYS; way++)
        if (LOAD(&set[way].key, relaxed) == key) return &set[way];
    return 0;
}

static inline bool habits_is_long(habits *self, uintptr_t key) {
    habit *found = habits_find(self, key);
    return found && LOAD(&found->trust, relaxed);
}

void bobbin__habits_saw_long(habits *self, uintptr_t key, uint64_t now_ns);
/* Reports a whole run of a function that was thought long. */
void bobbin__habits_timed(habits *self, uintptr_t key, uint64_t run_ns, uint64_t now_ns);
/* Drops old lessons. Returns whether any is left. */
bool bobbin__habits_forget(habits *self, uint64_t now_ns);

#endif
