/* With nothing to do, a pool's threads stay asleep. */
#include "host.h"

static bool sleeps_through(long us) {
    thread_census before = threads_named("idle-");
    sleep_us(us);
    thread_census after = threads_named("idle-");
    CHECK_THAT(after.count, >, 0);
    return before.asleep == before.count && after.asleep == after.count && before.switches == after.switches;
}

TEST(idle_pools_never_wake) {
    enum { NEW, USED, SHRUNK, AT_MINIMUM, TIMER_SET, TASKS_BLOCKED, STATES };
    bobbin_pool *pools[STATES];
    for (int state = 0; state < STATES; state++) {
        bool brief = state == SHRUNK || state == AT_MINIMUM;
        pools[state] = POOL(.name = "idle", .cpus = 2, .min_threads = state == AT_MINIMUM ? 2 : 0,
                            .keep_alive_ns = brief ? BOBBIN_MS(1) : HOUR_NS);
        if (state == NEW) continue;
        check_pool_works(pools[state]);
        meet_on(pools[state], 6, BOBBIN_LANE_AUTO);
    }
    latch gate = LATCH(1);
    POST(pools[TIMER_SET], return_task, NULL, .delay_ns = HOUR_NS);
    POST_MANY(pools[TASKS_BLOCKED], 3, await_latch_task, &gate, .lane = BOBBIN_LANE_IO);

    /* Longer than a second, so that a slow heartbeat would show too. */
    EVENTUALLY(sleeps_through(100000));
    EVENTUALLY(sleeps_through(1100000));
    latch_count_down(&gate);
    for (int state = 0; state < STATES; state++) bobbin_pool_destroy(pools[state]);
}
