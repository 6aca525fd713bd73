#include "core/fairness.h"
#include "core/rank.h"
#include "support.h"

static uint64_t clock_ns = 1;
static unsigned clock_reads;

static uint64_t read_clock(void) {
    clock_reads++;
    return clock_ns;
}

static unsigned serve(ageing *self, unsigned levels, uint64_t task_ns) {
    unsigned level = bobbin__ageing_choose(self, levels, read_clock);
    CHECK(levels >> level & 1);
    clock_ns += task_ns;
    return level;
}

/* The most tasks between two turns of the lower levels. */
static uint64_t longest_round(uint64_t task_ns) {
    return AGEING_NS / task_ns + AGEING_PASSES + 2;
}

TEST(one_level_is_served_without_the_clock) {
    ageing self = {0};
    for (unsigned level = 0; level < PRIORITY_COUNT; level++) CHECK_EQ(serve(&self, 1U << level, AGEING_NS), level);
    CHECK_EQ(clock_reads, 0);
}

TEST(highest_level_goes_first_until_both_passes_and_time_have_gone_by) {
    ageing quick = {0};
    for (unsigned i = 0; i < 100 * AGEING_PASSES; i++) CHECK_EQ(serve(&quick, 0x101, 1), 8);
    CHECK_THAT(clock_reads, <=, 100);

    ageing slow = {0};
    for (unsigned i = 0; i < AGEING_PASSES; i++) CHECK_EQ(serve(&slow, 0x101, AGEING_NS), 8);
    CHECK_EQ(serve(&slow, 0x101, AGEING_NS), 0);
    CHECK_EQ(serve(&slow, 0x101, AGEING_NS), 8);
}

TEST(ageing_starts_afresh_once_nothing_is_passed_over) {
    ageing self = {0};
    for (unsigned round = 0; round < 3; round++) {
        for (unsigned i = 0; i < AGEING_PASSES; i++) CHECK_EQ(serve(&self, 0x3, AGEING_NS), 1);
        serve(&self, 0x2, 1);
    }
}

TEST(lower_levels_take_turns_from_the_top_down) {
    ageing self = {0};
    static const unsigned turns[] = {9, 4, 0, 9, 4, 0};
    for (unsigned i = 0; i < 6; i++) {
        for (unsigned pass = 0; pass < AGEING_PASSES; pass++) CHECK_EQ(serve(&self, 0x8211, AGEING_NS), 15);
        CHECK_EQ(serve(&self, 0x8211, AGEING_NS), turns[i]);
    }
}

TEST(no_level_starves_however_the_others_come_and_go) {
    for (uint64_t seed = 0; seed < 4 * PRIORITY_COUNT; seed++) {
        uint64_t random = seed + 1;
        unsigned waiting = seed % PRIORITY_COUNT;
        uint64_t task_ns = AGEING_NS / (1 + random_next(&random) % 100);
        uint64_t bound = PRIORITY_COUNT * longest_round(task_ns);
        ageing self = {0};
        for (uint64_t step = 0, passed_over = 0; step < 4 * bound; step++) {
            unsigned levels = (unsigned)(random_next(&random) % (1U << PRIORITY_COUNT)) | 1U << waiting;
            passed_over = serve(&self, levels, task_ns) == waiting ? 0 : passed_over + 1;
            CHECK_THAT(passed_over, <=, bound);
        }
    }
}

/* Both lanes always have work, with tasks of random lengths up to those given. */
static void check_share(unsigned percent, uint64_t immediate_ns, uint64_t batch_ns) {
    uint64_t random = percent;
    lane_share self = {0};
    int64_t spent_ns[2] = {0};
    int64_t slack_ns = (int64_t)(SHARE_QUANTUM_NS + immediate_ns + batch_ns);
    for (unsigned step = 0; step < 20000; step++) {
        bool is_batch = bobbin__share_is_batch_turn(&self, percent, 1 + spent_ns[0] + spent_ns[1]);
        spent_ns[is_batch] += 1 + random_next(&random) % (is_batch ? batch_ns : immediate_ns);
        int64_t fair_ns = (spent_ns[0] + spent_ns[1]) * percent / 100;
        CHECK_THAT(spent_ns[true], >=, fair_ns - slack_ns);
        CHECK_THAT(spent_ns[true], <=, fair_ns + slack_ns);
    }
}

TEST(batch_lane_keeps_its_share_of_time_whatever_the_tasks_lengths) {
    static const unsigned percents[] = {1, 30, 50, 99, 100};
    static const uint64_t lengths_ns[] = {SHARE_QUANTUM_NS / 100, SHARE_QUANTUM_NS, 20 * SHARE_QUANTUM_NS};
    for (unsigned i = 0; i < 5; i++)
        for (unsigned pair = 0; pair < 9; pair++) check_share(percents[i], lengths_ns[pair / 3], lengths_ns[pair % 3]);
}

TEST(immediate_lane_goes_first_for_a_quantum_and_a_reset_forgets_all_credit) {
    lane_share self = {0};
    for (uint64_t start_ns = 1; start_ns < BOBBIN_MS(3000); start_ns += BOBBIN_MS(1000)) {
        CHECK(!bobbin__share_is_batch_turn(&self, 30, start_ns));
        CHECK(!bobbin__share_is_batch_turn(&self, 30, start_ns + SHARE_QUANTUM_NS));
        CHECK(bobbin__share_is_batch_turn(&self, 30, start_ns + SHARE_QUANTUM_NS + 1));
        share_reset(&self);
    }
}

TEST(rank_keeps_its_lane_and_priority_and_orders_levels) {
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        for (int priority = PRIORITY_LOWEST; priority <= PRIORITY_HIGHEST; priority++) {
            rank packed = rank_of((bobbin_lane)lane, priority);
            CHECK_EQ(rank_lane(packed), lane);
            CHECK_EQ(rank_priority(packed), priority);
            CHECK_EQ(rank_level(packed), LEVEL_USUAL + priority);
            CHECK_EQ(rank_is_usual(packed), !priority && lane != BOBBIN_LANE_BATCH && lane != BOBBIN_LANE_IO);
        }
    }
    CHECK_EQ(rank_of(BOBBIN_LANE_AUTO, 0), 0);
}
