/* A pool's threads take after its creator, not after whoever made it grow. */
#include "host.h"

#include <fenv.h>
#include <sched.h>
#include <sys/resource.h>

typedef struct {
    cpu_set_t affinity;
    int niceness, rounding;
} traits;

static traits own_traits(void) {
    traits self = {.niceness = getpriority(PRIO_PROCESS, 0), .rounding = fegetround()};
    CHECK_OK(sched_getaffinity(0, sizeof self.affinity, &self.affinity));
    return self;
}

/* On Linux each of these belongs to the thread. */
static void change_own_traits(int rounding) {
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    CHECK_OK(sched_setaffinity(0, sizeof one_cpu, &one_cpu));
    CHECK_OK(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1));
    CHECK_OK(fesetround(rounding));
}

typedef struct {
    bobbin_pool *pool;
    traits expected;
    latch barrier;
} family;

static int check_traits_task(void *arg) {
    family *self = arg;
    traits own = own_traits();
    CHECK(CPU_EQUAL(&own.affinity, &self->expected.affinity));
    CHECK_EQ(own.niceness, self->expected.niceness);
    CHECK_EQ(own.rounding, self->expected.rounding);
    return meet_task(&self->barrier);
}

static int cause_growth(void *arg) {
    family *self = arg;
    self->barrier = (latch)LATCH(7);
    for (int i = 0; i < 6; i++) POST(self->pool, check_traits_task, self, .lane = (bobbin_lane)(i % 4));
    return meet_task(&self->barrier);
}

static int change_and_cause_growth(void *self) {
    change_own_traits(FE_DOWNWARD);
    return cause_growth(self);
}

static void *grow_from_thread(void *self) {
    change_and_cause_growth(self);
    return NULL;
}

TEST(a_submitter_passes_nothing_on) {
    family self = {.pool = POOL(.cpus = 2), .expected = own_traits()};
    on_threads(1, grow_from_thread, &self);
    bobbin_pool_destroy(self.pool);
}

TEST(a_worker_passes_nothing_on) {
    family self = {.pool = POOL(.cpus = 2), .expected = own_traits()};
    post(self.pool, change_and_cause_growth, &self);
    bobbin_pool_destroy(self.pool);
}

static void *create_with_odd_traits(void *arg) {
    family *self = arg;
    change_own_traits(FE_UPWARD);
    self->expected = own_traits();
    self->pool = POOL(0);
    return NULL;
}

TEST(the_creator_passes_everything_on) {
    family self;
    CHECK_OK(unsetenv("BOBBIN_CPUS"));
    on_threads(1, create_with_odd_traits, &self);
    CHECK_EQ(stats_of(self.pool).cpus, 1);
    cause_growth(&self);
    bobbin_pool_destroy(self.pool);
}

static int note_traits_task(void *seen) {
    *(traits *)seen = own_traits();
    return 0;
}

static void *be_first_to_share(void *seen) {
    change_own_traits(FE_UPWARD);
    CHECK_OK(run_on(NULL, note_traits_task, seen));
    return NULL;
}

TEST(the_shared_pool_is_not_pinned_by_its_first_user) {
    traits process = own_traits();
    traits seen;
    on_threads(1, be_first_to_share, &seen);
    CHECK(CPU_EQUAL(&seen.affinity, &process.affinity));
}

TEST(a_stolen_arm_borrows_the_joiners_rounding) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    traits seen;
    CHECK_OK(fesetround(FE_TOWARDZERO));
    CHECK_OK(join_stolen(pool, note_traits_task, &seen));
    CHECK_EQ(seen.rounding, FE_TOWARDZERO);
    CHECK_OK(fesetround(FE_TONEAREST));
    family self = {.expected = own_traits(), .barrier = LATCH(2)};
    POST_MANY(pool, 2, check_traits_task, &self, 0);
    bobbin_pool_destroy(pool);
}

#ifdef __GLIBC__
static long double divide(long double dividend, long double divisor) {
    volatile long double operands[] = {dividend, divisor};
    volatile long double quotient = operands[0] / operands[1];
    return quotient;
}

static int divide_by_zero_on_start(void *user, unsigned index) {
    (void)user, (void)index;
    return divide(1, 0) < 0;
}

static int divide_safely_task(void *traps) {
    CHECK_EQ(fegetexcept(), *(int *)traps);
    return divide(6, 3) != 2;
}

TEST(a_joiners_traps_do_not_fire_for_what_its_thief_did_earlier) {
    bobbin_pool *pool = POOL(.cpus = 2, .on_thread_start = divide_by_zero_on_start);
    feenableexcept(FE_DIVBYZERO); /* some processors cannot trap */
    int traps = fegetexcept();
    CHECK_OK(join_stolen(pool, divide_safely_task, &traps));
    bobbin_pool_destroy(pool);
}
#endif

static void check_thread_names(const char *name, const char *prefix) {
    int others = threads_named(prefix).count;
    bobbin_pool *pool = POOL(.name = name, .min_threads = 3, .max_threads = 3);
    EVENTUALLY(threads_named(prefix).count == others + 4);
    bobbin_pool_destroy(pool);
    EVENTUALLY(threads_named(prefix).count == others);
}

TEST(the_workers_and_the_service_thread_bear_the_pools_name) {
    check_thread_names(NULL, "bobbin-");
    check_thread_names("db %s)", "db %s)-");
    check_thread_names("a-name-that-is-too-long", "a-name-t");
    check_thread_names("日本語のプール", "日本");
}
