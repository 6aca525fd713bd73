/* Pools under the kernel's own limits. Each case runs in a child, since some limits cannot be taken back. */
#include "host.h"

#include <sys/resource.h>

enum { KIB = 1024, MIB = 1024 * KIB, NOBODY = 65534 };

/* Returns the limit that there was. */
static rlim_t set_limit(int resource, rlim_t value) {
    struct rlimit limit;
    CHECK_OK(getrlimit(resource, &limit));
    CHECK_OK(setrlimit(resource, &(struct rlimit){value, limit.rlim_max}));
    return limit.rlim_cur;
}

static rlim_t leave_address_space(rlim_t bytes) {
    return set_limit(RLIMIT_AS, (rlim_t)process_status("VmSize:") * KIB + bytes);
}

/* The limit on threads does not bind root. Changing user forgets the signal that fork_child() asked for. */
static rlim_t forbid_threads(void) {
    if (geteuid() == 0) CHECK_OK(setuid(NOBODY));
    CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
    return set_limit(RLIMIT_NPROC, 0);
}

static void create_without_threads(void) {
    bobbin_pool *pool;
    atomic_int runs = 0;
    rlim_t usual = forbid_threads();
    CHECK_EQ(bobbin_pool_create(NULL, &pool), BOBBIN_NO_THREAD);
    CHECK(pool == NULL);
    CHECK_THAT(bobbin_post(NULL, count_task, &runs), <, 0);
    CHECK_OK(bobbin_join(NULL, count_task, &runs, count_task, &runs));
    CHECK_EQ(bobbin_join(NULL, return_task, AS_ARG(5), return_task, AS_ARG(6)), 5);
    set_limit(RLIMIT_NPROC, usual);
    check_pool_works(NULL);
    CHECK_EQ(runs, 2);
}

TEST(with_no_threads_creation_fails_and_later_succeeds) {
    CHECK_OK(in_child(create_without_threads));
}

static void work_without_workers(void) {
    error_log log = {0};
    bobbin_pool *pool = POOL(LOGGING_TO(&log));
    rlim_t usual = forbid_threads();
    fate unrun = {0};
    post(pool, fate_task, &unrun);
    CHECK_EQ(wait_and_release(SUBMIT(pool, fate_task, &unrun, .cleanup = fate_cleanup)), BOBBIN_NO_THREAD);
    settle(pool);
    CHECK_FATE(unrun, 0, BOBBIN_NO_THREAD);
    CHECK_EQ(log.last_code, BOBBIN_NO_THREAD);
    CHECK(log.last_arg == &unrun);
    set_limit(RLIMIT_NPROC, usual);
    check_pool_works(pool);
    bobbin_pool_destroy(pool);
}

TEST(a_pool_that_gets_no_worker_at_all_ends_its_tasks_and_recovers) {
    CHECK_OK(in_child(work_without_workers));
}

static void grow_without_threads(void) {
    bobbin_pool *pool = POOL(.cpus = 2);
    check_pool_works(pool);
    rlim_t usual = forbid_threads();
    POST_MANY(pool, 20, sleep_task, AS_ARG(1000), .lane = BOBBIN_LANE_IO);
    settle(pool);
    check_pool_works(pool);

    latch barrier = LATCH(8);
    POST_MANY(pool, 8, meet_task, &barrier, .lane = BOBBIN_LANE_IO);
    linger();
    set_limit(RLIMIT_NPROC, usual);
    settle(pool);
    CHECK_EQ(balanced_stats(pool).completed, 28);
    bobbin_pool_destroy(pool);
}

TEST(a_pool_goes_on_with_the_threads_it_has_and_grows_when_it_may) {
    CHECK_OK(in_child(grow_without_threads));
}

static void grow_in_little_space(void) {
    leave_address_space((rlim_t)1024 * MIB);
    bobbin_pool *pool = POOL(.cpus = 2, .stack_size = (size_t)8 * MIB);
    latch gate = LATCH(1);
    POST_MANY(pool, 500, await_latch_task, &gate, .lane = BOBBIN_LANE_IO);
    EVENTUALLY(stats_of(pool).threads >= 8);
    for (unsigned threads = 0; threads != stats_of(pool).threads; linger()) threads = stats_of(pool).threads;
    void *volatile for_the_host = malloc((size_t)64 * MIB);
    CHECK(for_the_host);
    free(for_the_host);
    check_pool_works(pool);
    latch_count_down(&gate);
    settle(pool);
    CHECK_EQ(balanced_stats(pool).completed, 500);
    bobbin_pool_destroy(pool);
}

TEST(growth_stops_short_of_the_address_space) {
    CHECK_OK(in_child(grow_in_little_space));
}

static void submit_until_memory_ends(void) {
    static const bobbin_task_options kinds[] = {{0}, {.lane = BOBBIN_LANE_BATCH}, {.copy = 4096}};
    for (int i = 0; i < LENGTH(kinds); i++) {
        bobbin_pool *pool = POOL(.max_threads = 1, .capacity = SIZE_MAX);
        plug busy = PLUG;
        plug_in(pool, &busy);
        rlim_t usual = leave_address_space((rlim_t)8 * MIB);
        int accepted = 0;
        int code;
        while (!(code = bobbin_submit(pool, idle_task, NULL, &kinds[i], NULL))) accepted++;
        CHECK_EQ(code, BOBBIN_NO_MEMORY);
        CHECK_THAT(accepted, >, 100);
        plug_pull(&busy);
        settle(pool);
        CHECK_EQ(balanced_stats(pool).completed, accepted + 1);
        set_limit(RLIMIT_AS, usual);
        check_pool_works(pool);
        bobbin_pool_destroy(pool);
    }
}

TEST(when_memory_ends_submits_fail_and_accepted_tasks_run) {
    CHECK_OK(in_child(submit_until_memory_ends));
}

static void work_without_descriptors(void) {
    set_limit(RLIMIT_NOFILE, 0);
    bobbin_pool *pool = POOL(.cpus = 2);
    bobbin_queue *queue;
    CHECK_EQ(bobbin_queue_create(pool, &(bobbin_queue_options){.manual = true}, &queue), BOBBIN_NO_MEMORY);
    meet_on(pool, 8, BOBBIN_LANE_AUTO);
    bobbin_pool_destroy(pool);
}

TEST(only_a_manual_queue_needs_a_descriptor) {
    CHECK_OK(in_child(work_without_descriptors));
}
