/* Pools in an empty root folder, with no /proc and no /sys. */
#include "host.h"

#include <sched.h>

static char empty_folder[] = "/tmp/bobbin-XXXXXX";

static void work_in_empty_root(void) {
    if (chroot(empty_folder) != 0) {
        CHECK_OK(unshare(CLONE_NEWUSER));
        CHECK_OK(chroot(empty_folder));
    }
    CHECK_EQ(access("/proc/self", F_OK), -1);
    check_pool_works(NULL);

    bobbin_pool *pool = POOL(.cpus = 2);
    POST_MANY(pool, 40, burn_task, AS_ARG(5000), 0);
    settle(pool);
    /* A worker that waits for a core now looks like one that sleeps, but that must not add a thread for each task. */
    CHECK_THAT(stats_of(pool).peak_threads, <=, 20);
    meet_on(pool, 40, BOBBIN_LANE_AUTO);
    bobbin_pool_destroy(pool);
    _exit(0); /* or a coverage build would write its counts into the folder */
}

TEST(pools_are_sized_and_blocking_is_noticed) {
    CHECK(mkdtemp(empty_folder));
    int code = in_child(work_in_empty_root);
    CHECK_OK(rmdir(empty_folder));
    CHECK_OK(code);
}
