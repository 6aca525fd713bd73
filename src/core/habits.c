#include "core/habits.h"

static void habit_set(habit *self, uint32_t trust, uint64_t until_ns) {
    STORE(&self->trust, trust, relaxed);
    STORE(&self->until_ns, until_ns, relaxed);
}

void bobbin__habits_saw_long(habits *self, uintptr_t key, uint64_t now_ns) {
    habit *found = habits_find(self, key);
    if (found && !LOAD(&found->trust, relaxed) && now_ns < LOAD(&found->until_ns, relaxed)) return;
    if (!found) {
        habit *set = found = habits_set(self, key);
        for (unsigned way = 1; way < HABIT_WAYS; way++)
            if (LOAD(&set[way].until_ns, relaxed) < LOAD(&found->until_ns, relaxed)) found = &set[way];
        STORE(&found->key, key, relaxed);
    }
    habit_set(found, HABIT_DOUBTS, now_ns + HABIT_MEMORY_NS);
}

void bobbin__habits_timed(habits *self, uintptr_t key, uint64_t run_ns, uint64_t now_ns) {
    habit *found = habits_find(self, key);
    uint32_t trust = found ? LOAD(&found->trust, relaxed) : 0;
    if (!trust) return;
    trust = run_ns < HABIT_SHORT_NS ? trust - 1 : HABIT_DOUBTS;
    habit_set(found, trust, now_ns + (trust ? HABIT_MEMORY_NS : HABIT_BAN_NS));
}

bool bobbin__habits_forget(habits *self, uint64_t now_ns) {
    bool any = false;
    for (unsigned i = 0; i < HABIT_WAYS << HABIT_SET_BITS; i++) {
        habit *each = &self->sets[i / HABIT_WAYS][i % HABIT_WAYS];
        if (!LOAD(&each->trust, relaxed)) continue;
        if (now_ns < LOAD(&each->until_ns, relaxed))
            any = true;
        else
            habit_set(each, 0, 0);
    }
    return any;
}
