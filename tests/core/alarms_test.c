#include "core/alarms.h"
#include "support.h"

#include <stdlib.h>

enum { NODES = 64 };

static uint64_t soonest_by_search(const alarm_node *nodes) {
    uint64_t soonest = UINT64_MAX;
    for (unsigned i = 0; i < NODES; i++)
        if (alarm_is_set(&nodes[i]) && nodes[i].due_ns < soonest) soonest = nodes[i].due_ns;
    return soonest;
}

TEST(alarms_agree_with_a_search_through_random_changes) {
    for (uint64_t seed = 1; seed <= 50; seed++) {
        uint64_t random = seed;
        alarms heap = {0};
        alarm_node nodes[NODES] = {0};
        for (unsigned step = 0; step < 2000; step++) {
            alarm_node *node = &nodes[random_next(&random) % NODES];
            if (alarms_soonest(&heap) && random_next(&random) % 8 == 0) node = alarms_soonest(&heap);
            bool was_set = alarm_is_set(node);
            if (was_set) {
                bobbin__alarms_remove(&heap, node);
            } else {
                node->due_ns = random_next(&random) % (seed * seed); /* the low seeds have many ties */
                bobbin__alarms_add(&heap, node);
            }
            CHECK_EQ(alarm_is_set(node), !was_set);
            alarm_node *soonest = alarms_soonest(&heap);
            CHECK(!soonest || alarm_is_set(soonest));
            CHECK_EQ(soonest ? soonest->due_ns : UINT64_MAX, soonest_by_search(nodes));
        }
    }
}

/* Rising and falling orders make the widest and the deepest trees. A heap that recursed would overflow its stack here,
 * and a quadratic one would run out of time. */
TEST(alarms_sort_the_worst_orders) {
    enum { MANY = 300000 };
    alarm_node *nodes = calloc(MANY, sizeof *nodes);
    CHECK(nodes);
    for (unsigned falling = 0; falling < 2; falling++) {
        alarms heap = {0};
        for (unsigned i = 0; i < MANY; i++) {
            nodes[i].due_ns = falling ? MANY - 1 - i : i;
            bobbin__alarms_add(&heap, &nodes[i]);
        }
        for (unsigned i = 0; i < MANY; i++) {
            CHECK_EQ(alarms_soonest(&heap)->due_ns, i);
            bobbin__alarms_remove(&heap, alarms_soonest(&heap));
        }
        CHECK(!alarms_soonest(&heap));
    }
    free(nodes);
}

TEST(times_saturate_and_do_not_wrap) {
    CHECK_EQ(time_after(5, 7), 12);
    CHECK_EQ(time_after(5, UINT64_MAX - 6), UINT64_MAX - 1);
    CHECK_EQ(time_after(5, UINT64_MAX), UINT64_MAX);
    CHECK_EQ(next_beat(5, UINT64_MAX, 6), UINT64_MAX);
}

TEST(next_beat_keeps_the_phase_and_skips_missed_beats) {
    for (uint64_t period = 1; period < 20; period++) {
        for (uint64_t now = 90; now < 200; now++) {
            uint64_t beat = 100 + period;
            while (beat <= now) beat += period;
            CHECK_EQ(next_beat(100, period, now), beat);
        }
    }
}
