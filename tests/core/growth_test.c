/* The monitor's two judgements, one step at a time. loads_test.c puts them together. */
#include "core/growth.h"
#include "core/habits.h"
#include "support.h"

enum { TICK_NS = 1000000 };

/* One worker, as the kernel would report it. */
static struct {
    worker_sample sample;
    uint64_t now_ns, cpu_ns, runs;
    os_state state;
    bool is_loose;
    unsigned clock_questions, state_questions;
} watched = {.now_ns = 1, .cpu_ns = 1};

static uint64_t tell_cpu_ns(os_probe probe) {
    (void)probe;
    watched.clock_questions++;
    return watched.cpu_ns;
}

static os_state tell_state(os_probe probe) {
    (void)probe;
    watched.state_questions++;
    return watched.state;
}

static sighting after_tick(uint64_t cpu_ns, uint64_t runs, os_state state) {
    watched.now_ns += TICK_NS;
    watched.cpu_ns += cpu_ns;
    watched.runs += runs;
    watched.state = state;
    worker_prober prober = {.cpu_ns = tell_cpu_ns, .state = tell_state, .is_loose = watched.is_loose};
    return bobbin__sample_worker(&watched.sample, &prober, watched.runs, watched.now_ns);
}

static void begin_watching(void) {
    watched.sample = (worker_sample){0};
    after_tick(0, 1, OS_STATE_RUNNABLE);
    watched.clock_questions = watched.state_questions = 0;
}

TEST(worker_that_is_brisk_costs_no_question) {
    begin_watching();
    for (unsigned i = 0; i < 10; i++)
        CHECK_EQ(after_tick(0, TICK_NS / SAMPLE_BRISK_NS + 1, OS_STATE_ASLEEP), SEEN_WORKING);
    CHECK_EQ(watched.clock_questions + watched.state_questions, 0);
    CHECK_EQ(after_tick(0, 0, OS_STATE_ASLEEP), SEEN_DOZING);
    CHECK_EQ(after_tick(0, 0, OS_STATE_ASLEEP), SEEN_BLOCKED);
}

TEST(worker_is_long_only_for_cpu_time_in_one_run) {
    begin_watching();
    for (unsigned i = 0; i < 10; i++) CHECK_EQ(after_tick(TICK_NS, 1, OS_STATE_RUNNABLE), SEEN_WORKING);
    CHECK_EQ(watched.state_questions, 0);
    CHECK_THAT(after_tick(HABIT_LONG_NS - 1, 0, OS_STATE_RUNNABLE), !=, SEEN_LONG);
    CHECK_EQ(after_tick(1, 0, OS_STATE_RUNNABLE), SEEN_LONG);
    CHECK_EQ(after_tick(0, 0, OS_STATE_ASLEEP), SEEN_DOZING);
    CHECK_EQ(after_tick(TICK_NS, 1, OS_STATE_RUNNABLE), SEEN_WORKING);
}

TEST(worker_without_a_core_is_neither_blocked_nor_long) {
    begin_watching();
    for (unsigned i = 0; i < 2 * SAMPLE_BLIND_NS / TICK_NS; i++)
        CHECK_EQ(after_tick(0, 0, OS_STATE_RUNNABLE), SEEN_WANTING_A_CORE);
}

TEST(worker_is_blocked_only_if_asleep_twice_in_a_row) {
    begin_watching();
    for (unsigned i = 0; i < 5; i++) {
        CHECK_EQ(after_tick(1, 1, OS_STATE_ASLEEP), SEEN_DOZING);
        CHECK_EQ(after_tick(1, 1, OS_STATE_RUNNABLE), SEEN_WANTING_A_CORE);
        CHECK_EQ(after_tick(1, 1, OS_STATE_ASLEEP), SEEN_DOZING);
        CHECK_EQ(after_tick(TICK_NS, 1, OS_STATE_ASLEEP), SEEN_WORKING);
    }
    CHECK_EQ(after_tick(1, 1, OS_STATE_ASLEEP), SEEN_DOZING);
    CHECK_EQ(after_tick(1, 1, OS_STATE_ASLEEP), SEEN_BLOCKED);
    unsigned asked = watched.state_questions;
    CHECK_EQ(after_tick(0, 0, OS_STATE_ASLEEP), SEEN_BLOCKED);
    CHECK_EQ(watched.state_questions, asked);
}

TEST(worker_whose_state_is_unknown_is_blocked_after_long_without_cpu_time) {
    begin_watching();
    for (unsigned round = 0; round < 2; round++) {
        CHECK_EQ(after_tick(1, 0, OS_STATE_UNKNOWN), SEEN_WANTING_A_CORE);
        for (uint64_t still_ns = TICK_NS; still_ns < SAMPLE_BLIND_NS; still_ns += TICK_NS)
            CHECK_EQ(after_tick(0, 0, OS_STATE_UNKNOWN), SEEN_WANTING_A_CORE);
        CHECK_EQ(after_tick(0, 0, OS_STATE_UNKNOWN), SEEN_DOZING);
        CHECK_EQ(after_tick(0, 0, OS_STATE_UNKNOWN), SEEN_BLOCKED);
    }
}

/* Windows counts CPU time in ticks, so many tasks can pass while the clock stands still. */
TEST(worker_that_begins_a_task_has_woken_even_if_its_clock_stands_still) {
    begin_watching();
    while (after_tick(0, 0, OS_STATE_UNKNOWN) != SEEN_BLOCKED) continue;
    for (unsigned i = 0; i < 10; i++) CHECK_EQ(after_tick(0, 1, OS_STATE_UNKNOWN), SEEN_WANTING_A_CORE);
}

TEST(worker_whose_state_is_unknown_stays_loose_while_it_uses_little_cpu_time) {
    watched.is_loose = true;
    for (unsigned i = 0; i < 10; i++)
        CHECK_THAT(after_tick(SAMPLE_LITTLE_NS - 1, 1, OS_STATE_UNKNOWN), >=, SEEN_DOZING);
    CHECK_EQ(after_tick(1, 0, OS_STATE_RUNNABLE), SEEN_WANTING_A_CORE);
    watched.now_ns += SAMPLE_BLIND_NS;
    CHECK_THAT(after_tick(SAMPLE_LITTLE_NS, 0, OS_STATE_UNKNOWN), <, SEEN_DOZING);
}

/* Returns the limit afterwards, on two cores. */
static unsigned hold_back(ceiling *self, unsigned ticks, uint64_t runs_in_tick, sighting liveliest) {
    bobbin__ceiling_limit(self, 2);
    while (ticks--) bobbin__ceiling_tick(self, runs_in_tick, liveliest);
    return bobbin__ceiling_limit(self, 2);
}

enum { SECOND_STEP = CEILING_FIRST * CEILING_STEP, RATE = 10 * CEILING_TRIAL_RUNS };

static ceiling on_a_plateau(void) {
    ceiling self = {0};
    CHECK_EQ(hold_back(&self, 10 * CEILING_LONG_TRIAL_TICKS, RATE, SEEN_WORKING), SECOND_STEP);
    return self;
}

TEST(ceiling_starts_low_but_higher_with_many_cores) {
    CHECK_EQ(bobbin__ceiling_limit(&(ceiling){0}, 1), CEILING_FIRST);
    CHECK_EQ(bobbin__ceiling_limit(&(ceiling){0}, 256), 256 / CEILING_STEP);
}

TEST(ceiling_rises_with_each_trial_that_pays) {
    ceiling self = {0};
    for (unsigned limit = CEILING_FIRST; limit < 1000; limit *= CEILING_STEP) {
        CHECK_EQ(hold_back(&self, CEILING_TRIAL_TICKS - 1, limit * RATE, SEEN_WORKING), limit);
        CHECK_EQ(hold_back(&self, 1, limit * RATE, SEEN_WORKING), limit * CEILING_STEP);
    }
}

TEST(ceiling_lets_new_threads_finish_a_task_before_it_judges_them) {
    ceiling self = {0};
    CHECK_EQ(hold_back(&self, CEILING_TRIAL_TICKS, 2, SEEN_BLOCKED), SECOND_STEP);
    CHECK_EQ(hold_back(&self, CEILING_TRIAL_TICKS, 2, SEEN_BLOCKED), SECOND_STEP);
    CHECK_EQ(hold_back(&self, 1, SECOND_STEP + 2, SEEN_BLOCKED), SECOND_STEP * CEILING_STEP);
}

TEST(ceiling_rises_in_silence_up_to_the_thread_limit) {
    ceiling self = {0};
    CHECK_EQ(hold_back(&self, CEILING_TRIAL_TICKS - 1, 0, SEEN_BLOCKED), CEILING_FIRST);
    CHECK_EQ(hold_back(&self, 1, 0, SEEN_BLOCKED), SECOND_STEP);
    CHECK_EQ(hold_back(&self, 100 * CEILING_TRIAL_TICKS, 0, SEEN_BLOCKED), BOBBIN_THREAD_LIMIT);
}

TEST(ceiling_on_a_plateau_ignores_noise_and_short_stalls) {
    ceiling self = on_a_plateau();
    uint64_t random = 1;
    for (unsigned round = 0; round < 1000; round++) {
        hold_back(&self, 20, RATE * 3 / 4 + random_next(&random) % (RATE / 2), SEEN_WORKING);
        hold_back(&self, CEILING_TRIAL_TICKS, 0, SEEN_BLOCKED);
        CHECK_EQ(hold_back(&self, 10, 0, SEEN_WANTING_A_CORE), SECOND_STEP);
    }
}

TEST(ceiling_leaves_a_plateau_when_the_work_changes) {
    ceiling slower = on_a_plateau();
    CHECK_THAT(hold_back(&slower, 2 * CEILING_LONG_TRIAL_TICKS, RATE / CEILING_STEP, SEEN_WORKING), >, SECOND_STEP);
    ceiling silent = on_a_plateau();
    CHECK_THAT(hold_back(&silent, CEILING_LONG_TRIAL_TICKS, 0, SEEN_BLOCKED), >, SECOND_STEP);
}
