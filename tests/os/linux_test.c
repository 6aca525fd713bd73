/* Affinity, thread states and timer slack. The linker sends the library's open() and sched_getaffinity() here, so that
 * a case can play a larger machine, or one without /proc. */
#include "fixture.h"
#include "helpers.h"
#include "os/linux.h"

#include <sched.h>
#include <sys/prctl.h>

static const char *pretended_root = "";
static int pretended_cpus; /* 0 for the real mask; negative to refuse */

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
int __real_open(const char *path, int flags, ...);
int __real_sched_getaffinity(pid_t thread, size_t size, cpu_set_t *mask);

int __wrap_open(const char *path, int flags, ...) {
    char moved[PATH_MAX];
    bool from_kernel = strncmp(path, "/proc/", 6) == 0 || strncmp(path, "/cg/", 4) == 0;
    snprintf(moved, sizeof moved, "%s%s", from_kernel ? pretended_root : "", path);
    return __real_open(moved, flags, 0666);
}

int __wrap_sched_getaffinity(pid_t thread, size_t size, cpu_set_t *mask) {
    if (pretended_cpus == 0) return __real_sched_getaffinity(thread, size, mask);
    if (pretended_cpus < 0 || size * CHAR_BIT < (size_t)pretended_cpus) return -1;
    memset(mask, 0, size);
    for (int cpu = 0; cpu < pretended_cpus; cpu++) CPU_SET_S(cpu, size, mask);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static unsigned count_with(int cpus, const char *cpu_max) {
    join_v2("0::/\n");
    put("/cg/cpu.max", cpu_max);
    pretended_root = fixture_root();
    pretended_cpus = cpus;
    return bobbin__os_cpu_count(false);
}

TEST(the_count_is_the_smaller_of_mask_and_quota) {
    CHECK_EQ(count_with(8, "150000 100000\n"), 2);
    CHECK_EQ(count_with(8, "1600000 100000\n"), 8);
    CHECK_EQ(count_with(8, "max 100000\n"), 8);
    CHECK_EQ(count_with(8, "1000 100000\n"), 1);
    CHECK_EQ(count_with(1, "400000 100000\n"), 1);
}

TEST(a_mask_may_be_wider_than_cpu_set_t) {
    CHECK_EQ(count_with(8192, "max 100000\n"), 8192);
}

TEST(without_a_mask_the_online_processors_count) {
    CHECK_EQ(count_with(-1, "max 100000\n"), sysconf(_SC_NPROCESSORS_ONLN));
}

TEST(a_mask_that_cannot_be_read_is_not_adopted) {
    unsigned count = bobbin__os_cpu_count(false);
    pretended_cpus = -1;
    bobbin__os_thread_adopt_process_affinity();
    pretended_cpus = 0;
    CHECK_EQ(bobbin__os_cpu_count(false), count);
}

static void narrow_then_adopt(void *process_count) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK_OK(sched_setaffinity(0, sizeof one, &one));
    CHECK_EQ(bobbin__os_cpu_count(false), 1);
    CHECK_EQ(bobbin__os_cpu_count(true), *(unsigned *)process_count);
    bobbin__os_thread_adopt_process_affinity();
    CHECK_EQ(bobbin__os_cpu_count(false), *(unsigned *)process_count);
}

TEST(a_pinned_thread_can_see_and_adopt_the_process_mask) {
    unsigned count = bobbin__os_cpu_count(false);
    run_on_a_thread(narrow_then_adopt, &count);
}

static os_probe sleeper_probe;
static atomic_u32 sleeper_ready;

static void sleep_under_a_misleading_name(void *word) {
    bobbin__os_thread_name("x) R (\n) R", "0");
    sleeper_probe = bobbin__os_probe_self();
    announce(&sleeper_ready, 1);
    await_one(word);
}

TEST(a_thread_state_is_read_whatever_its_name) {
    char name[16];
    bobbin__os_thread_name("x) S (", "0");
    CHECK_OK(prctl(PR_GET_NAME, name));
    CHECK_OK(strcmp(name, "x) S (-0"));
    CHECK_EQ(bobbin__os_probe_state(bobbin__os_probe_self()), OS_STATE_RUNNABLE);

    atomic_u32 word = 0;
    os_thread *thread = start(sleep_under_a_misleading_name, &word);
    await_one(&sleeper_ready);
    while (bobbin__os_probe_state(sleeper_probe) != OS_STATE_ASLEEP) bobbin__os_yield();
    announce(&word, 1);
    bobbin__os_thread_join(thread);
}

TEST(states_are_sorted_into_three) {
    CHECK_EQ(bobbin__os_parse_state("1 (a) R 0"), OS_STATE_RUNNABLE);
    CHECK_EQ(bobbin__os_parse_state("1 (a) S 0"), OS_STATE_ASLEEP);
    CHECK_EQ(bobbin__os_parse_state("1 () D 0"), OS_STATE_ASLEEP);
    const char *const unknown[] = {"1 (a) t 0", "1 (a) Z 0", "1 (a) ", "1 (a)", "1 (a", ""};
    for (size_t i = 0; i < sizeof unknown / sizeof *unknown; i++)
        CHECK_EQ(bobbin__os_parse_state(unknown[i]), OS_STATE_UNKNOWN);
}

TEST(without_proc_the_state_is_unknown_and_the_mask_counts) {
    pretended_root = fixture_root();
    pretended_cpus = 6;
    CHECK_EQ(bobbin__os_probe_state(bobbin__os_probe_self()), OS_STATE_UNKNOWN);
    CHECK_THAT(bobbin__os_probe_cpu_ns(bobbin__os_probe_self()), >, 0);
    CHECK_EQ(bobbin__os_cpu_count(false), 6);
}

enum { HOST_SLACK_NS = 70000 };

static void check_usual_slack(void *unused) {
    (void)unused;
    CHECK_EQ(prctl(PR_GET_TIMERSLACK), HOST_SLACK_NS);
}

TEST(punctuality_is_not_inherited) {
    CHECK_OK(prctl(PR_SET_TIMERSLACK, (unsigned long)HOST_SLACK_NS));
    bobbin__os_thread_punctual();
    bobbin__os_thread_punctual();
    CHECK_EQ(prctl(PR_GET_TIMERSLACK), 1);
    run_on_a_thread(check_usual_slack, NULL);
}
