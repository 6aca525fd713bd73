/* Fuzzes the search for a quota. An input is the files below, separated by '|'. */
#include "fixture.h"
#include "os/linux.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const files[] = {"/proc/self/cgroup", "/proc/self/mountinfo", "/cg/a/cpu.max",
                                        "/cg/a/cpu.cfs_quota_us", "/cg/a/cpu.cfs_period_us"};
    const uint8_t *end = data + size;
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        const uint8_t *bar = memchr(data, '|', (size_t)(end - data));
        put_bytes(files[i], data, (size_t)((bar ? bar : end) - data));
        data = bar ? bar + 1 : end;
    }
    CHECK_THAT(bobbin__os_cgroup_cpus(fixture_root()), >, 0);
    return 0;
}
