#include "core/habits.h"
#include "core/patience.h"
#include "support.h"

enum { KEY = 0x401000, START_NS = 1000 };

static void run_short(habits *self, unsigned times, uint64_t now_ns) {
    while (times--) bobbin__habits_timed(self, KEY, HABIT_SHORT_NS - 1, now_ns);
}

TEST(only_the_monitor_teaches_and_only_the_function_that_it_saw) {
    habits self = {0};
    bobbin__habits_timed(&self, KEY, HABIT_LONG_NS, START_NS);
    CHECK(!habits_is_long(&self, KEY) && !bobbin__habits_forget(&self, START_NS));
    bobbin__habits_saw_long(&self, KEY, START_NS);
    for (uintptr_t key = 0; key < 2 * KEY; key += 256) CHECK_EQ(habits_is_long(&self, key), key == KEY);
}

TEST(short_runs_undo_a_lesson_only_in_a_row) {
    habits self = {0};
    bobbin__habits_saw_long(&self, KEY, START_NS);
    for (unsigned round = 0; round < 5; round++) {
        bobbin__habits_timed(&self, KEY, HABIT_SHORT_NS, START_NS);
        run_short(&self, HABIT_DOUBTS - 1, START_NS);
        CHECK(habits_is_long(&self, KEY));
    }
    run_short(&self, 1, START_NS);
    CHECK(!habits_is_long(&self, KEY));
}

TEST(a_function_that_does_both_is_left_alone_for_a_while_and_then_relearnt) {
    habits self = {0};
    bobbin__habits_saw_long(&self, KEY, START_NS);
    run_short(&self, HABIT_DOUBTS, START_NS);
    bobbin__habits_forget(&self, START_NS + 1);
    bobbin__habits_saw_long(&self, KEY, START_NS + HABIT_BAN_NS - 1);
    CHECK(!habits_is_long(&self, KEY));
    bobbin__habits_saw_long(&self, KEY, START_NS + HABIT_BAN_NS);
    CHECK(habits_is_long(&self, KEY));
}

TEST(a_lesson_is_forgotten_unless_it_is_seen_again) {
    habits self = {0};
    uint64_t now_ns = START_NS;
    bobbin__habits_saw_long(&self, KEY, now_ns);
    for (unsigned round = 0; round < 3; round++) {
        now_ns += HABIT_MEMORY_NS - 1;
        CHECK(bobbin__habits_forget(&self, now_ns) && habits_is_long(&self, KEY));
        bobbin__habits_timed(&self, KEY, HABIT_LONG_NS, now_ns);
    }
    CHECK(!bobbin__habits_forget(&self, now_ns + HABIT_MEMORY_NS) && !habits_is_long(&self, KEY));
}

TEST(a_flood_of_functions_displaces_the_stalest_lessons) {
    habits self = {0};
    uint64_t random = 1;
    for (uint64_t now_ns = START_NS; now_ns < START_NS + 20000; now_ns += 2) {
        uintptr_t newcomer = (uintptr_t)random_next(&random) | 1;
        bobbin__habits_saw_long(&self, KEY, now_ns);
        bobbin__habits_saw_long(&self, newcomer, now_ns + 1);
        CHECK(habits_is_long(&self, newcomer) && habits_is_long(&self, KEY));
    }
}

static unsigned skips_before_a_spin(patience *self) {
    unsigned skips = 0;
    while (!patience_should_spin(self)) skips++;
    return skips;
}

TEST(futile_spins_grow_rare_and_one_that_pays_forgives_them) {
    patience self = {0};
    for (unsigned round = 0; round < 2; round++) {
        CHECK_EQ(skips_before_a_spin(&self), 0);
        for (unsigned failures = 0; failures < 20; failures++) {
            patience_learn(&self, false);
            unsigned doubled = (1U << failures) - 1;
            CHECK_EQ(skips_before_a_spin(&self), doubled < PATIENCE_MOST_SKIPS ? doubled : PATIENCE_MOST_SKIPS);
        }
        patience_learn(&self, true);
    }
}
