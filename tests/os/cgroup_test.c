/* The CPU quota, from folders laid out as the kernel and container runtimes lay them out. */
#include "fixture.h"
#include "os/linux.h"

#define NO_QUOTA UINT_MAX

static unsigned quota(void) {
    return bobbin__os_cgroup_cpus(fixture_root());
}

static unsigned v2_quota(const char *cpu_max) {
    join_v2("0::/app\n");
    put("/cg/app/cpu.max", cpu_max);
    return quota();
}

static unsigned v1_quota(const char *quota_us, const char *period_us) {
    put("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/app\n1:name=systemd:/other\n0::/other\n");
    put("/proc/self/mountinfo", "31 22 0:27 / /unified rw - cgroup2 cgroup2 rw\n"
                                "32 22 0:28 / /cpuset rw - cgroup cgroup rw,cpuset\n"
                                "33 22 0:29 / /cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n");
    put("/cpu,cpuacct/app/cpu.cfs_quota_us", quota_us);
    put("/cpu,cpuacct/app/cpu.cfs_period_us", period_us);
    return quota();
}

TEST(a_quota_is_rounded_up_and_never_zero) {
    CHECK_EQ(v2_quota("150000 100000\n"), 2);
    CHECK_EQ(v2_quota("200000 100000\n"), 2);
    CHECK_EQ(v2_quota("200001 100000\n"), 3);
    CHECK_EQ(v2_quota("1000 1000000\n"), 1);
    CHECK_EQ(v1_quota("150000\n", "100000\n"), 2);
    CHECK_EQ(v1_quota("150000\n", "50000\n"), 3);
    CHECK_EQ(v1_quota("1000\n", "100000\n"), 1);
}

TEST(max_and_minus_one_are_no_quota) {
    CHECK_EQ(v2_quota("max 100000\n"), NO_QUOTA);
    CHECK_EQ(v1_quota("-1\n", "100000\n"), NO_QUOTA);
}

TEST(garbage_is_no_quota) {
    const char *const numbers[] = {"", "0", "-5", "1.5", "0x10", "12cpus", " 7", "\xff", "18446744073709551617"};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        char text[64];
        snprintf(text, sizeof text, "%s 100000\n", numbers[i]);
        CHECK_EQ(v2_quota(text), NO_QUOTA);
        snprintf(text, sizeof text, "100000 %s\n", numbers[i]);
        CHECK_EQ(v2_quota(text), NO_QUOTA);
        CHECK_EQ(v1_quota(numbers[i], "100000\n"), NO_QUOTA);
        CHECK_EQ(v1_quota("100000\n", numbers[i]), NO_QUOTA);
    }
    CHECK_EQ(v2_quota("100000"), NO_QUOTA);
    CHECK_EQ(v2_quota("4294967297 1\n"), NO_QUOTA);
}

TEST(missing_and_malformed_tables_are_no_quota) {
    CHECK_EQ(quota(), NO_QUOTA);
    CHECK_EQ(v2_quota("100000 100000\n"), 1);
    put("/proc/self/mountinfo", "\n - \n30 22 - cgroup2\n30 22 0:26 / - cgroup2\n30 22 0:26 / /cg rw cgroup2\n");
    CHECK_EQ(quota(), NO_QUOTA);
    join_v2("\n0\n0:\n0::app\n1::/app\n0:memory:/app\n");
    CHECK_EQ(quota(), NO_QUOTA);
}

TEST(the_tightest_ancestor_binds) {
    join_v2("0::/a/b/c\n");
    put("/cg/a/b/c/cpu.max", "800000 100000\n");
    CHECK_EQ(quota(), 8);
    put("/cg/a/cpu.max", "250000 50000\n");
    CHECK_EQ(quota(), 5);
    put("/cg/cpu.max", "400000 100000\n");
    put("/cpu.max", "100000 100000\n");
    put("/cg/a/sibling/cpu.max", "100000 100000\n");
    CHECK_EQ(quota(), 4);

    put("/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
    put("/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    CHECK_EQ(v1_quota("-1\n", "100000\n"), 3);
    CHECK_EQ(v1_quota("200000\n", "100000\n"), 2);
}

TEST(only_the_hierarchy_with_the_cpu_controller_counts) {
    put("/unified/other/cpu.max", "100000 100000\n");
    put("/cpuset/app/cpu.cfs_quota_us", "100000\n");
    put("/cpuset/app/cpu.cfs_period_us", "100000\n");
    CHECK_EQ(v1_quota("600000\n", "100000\n"), 6);
}

TEST(a_namespace_has_its_quota_at_the_mount_point) {
    put("/cg/cpu.max", "300000 100000\n");
    join_v2("0::/\n");
    CHECK_EQ(quota(), 3);
    join_v2("0::/../outside\n");
    CHECK_EQ(quota(), NO_QUOTA);
    join_v2("0::/..\n");
    CHECK_EQ(quota(), NO_QUOTA);

    /* A mount from before the namespace does not say which of its groups is ours. */
    join_v2("0::/\n");
    put("/proc/self/mountinfo", "30 22 0:26 /.. /cg rw - cgroup2 cgroup2 rw\n");
    CHECK_EQ(quota(), NO_QUOTA);
}

TEST(a_container_without_a_namespace_mounts_its_own_group) {
    put("/proc/self/mountinfo", "29 22 0:26 /else /else rw - cgroup2 none rw\n"
                                "30 22 0:26 /docker/abc /cg rw - cgroup2 none rw");
    put("/else/cpu.max", "100000 100000\n");
    put("/cg/cpu.max", "300000 100000\n");
    put("/cg/job/cpu.max", "200000 100000\n");
    put("/proc/self/cgroup", "0::/docker/abc\n");
    CHECK_EQ(quota(), 3);
    put("/proc/self/cgroup", "0::/docker/abc/job\n");
    CHECK_EQ(quota(), 2);
    put("/proc/self/cgroup", "0::/docker/abcdef\n");
    CHECK_EQ(quota(), NO_QUOTA);
}

TEST(mount_paths_are_escaped_and_group_names_are_not) {
    put("/proc/self/cgroup", "0::/a\\x2db.slice/pod:1 \\040\n");
    put("/proc/self/mountinfo", "30 22 0:26 /a\\134x2db.slice /my\\040-\\040cg\\011 rw - cgroup2 none rw\n");
    put("/my - cg\t/pod:1 \\040/cpu.max", "700000 100000\n");
    CHECK_EQ(quota(), 7);
}

TEST(a_backslash_that_starts_no_escape_is_kept) {
    put("/proc/self/cgroup", "0::/\n");
    put("/proc/self/mountinfo", "30 22 0:26 / /c\\g\\04 rw - cgroup2 none rw\n");
    put("/c\\g\\04/cpu.max", "700000 100000\n");
    CHECK_EQ(quota(), 7);
}

TEST(a_file_that_opens_but_cannot_be_read_is_no_quota) {
    join_v2("0::/\n");
    put("/cg/cpu.max/inside", "100000 100000\n");
    CHECK_EQ(quota(), NO_QUOTA);
}

/* An overlay mount lists every layer. The end of such a line must not pass for a line of its own. */
TEST(lines_of_any_length_are_passed_over) {
    static char mounts[10000];
    put("/proc/self/cgroup", "0::/\n");
    put("/cg/cpu.max", "300000 100000\n");
    put("/decoy/cpu.max", "100000 100000\n");
    const int lengths[] = {4000, 4040, 4095, 4096, 4097, 8192, 9000};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        snprintf(mounts, sizeof mounts, "1 0 0:1 / / rw - overlay %0*d 1 0:2 / /decoy rw - cgroup2 none rw\n%s",
                 lengths[i], 0, "30 22 0:26 / /cg rw - cgroup2 none rw\n");
        put("/proc/self/mountinfo", mounts);
        CHECK_EQ(quota(), 3);
    }
}

TEST(a_last_line_needs_no_newline_but_the_end_of_a_long_one_is_no_line) {
    static char membership[8192];
    join_v2("0::/app");
    put("/cg/app/cpu.max", "300000 100000\n");
    CHECK_EQ(quota(), 3);
    snprintf(membership, sizeof membership, "%0*d0::/app", 4096, 0);
    join_v2(membership);
    CHECK_EQ(quota(), NO_QUOTA);
}

TEST(a_group_too_deep_to_name_is_no_quota) {
    static char membership[PATH_MAX + 16];
    for (int length = PATH_MAX - 64; length < PATH_MAX + 8; length++) {
        snprintf(membership, sizeof membership, "0::/%0*d\n", length, 0);
        join_v2(membership);
        CHECK_EQ(quota(), NO_QUOTA);
    }
}
