/* Which processors a thread may use, and how many. */
#include "base/compiler.h"
#include "os/linux.h"

#if OS_POSIX
#include <sched.h>
#include <unistd.h>

static unsigned cpus_online(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (unsigned)count : 1;
}

#if OS_LINUX
/* The kernel refuses a mask narrower than its own, and a cpu_set_t has only 1,024 bits. Linux allows 8,192 CPUs. */
typedef cpu_set_t cpus_mask[32768 / CPU_SETSIZE];

unsigned bobbin__os_cpu_count(bool whole_process) {
    cpus_mask mask;
    bool known = sched_getaffinity(whole_process ? getpid() : 0, sizeof mask, mask) == 0;
    unsigned count = known ? (unsigned)CPU_COUNT_S(sizeof mask, mask) : cpus_online();
    if (count <= 1) return 1;
    unsigned quota = bobbin__os_cgroup_cpus("");
    return MIN_OF(count, quota);
}

void bobbin__os_thread_adopt_process_affinity(void) {
    cpus_mask mask;
    if (sched_getaffinity(getpid(), sizeof mask, mask) == 0) sched_setaffinity(0, sizeof mask, mask);
}
#else
/* POSIX has no affinity. */
unsigned bobbin__os_cpu_count(bool whole_process) {
    (void)whole_process;
    return cpus_online();
}

void bobbin__os_thread_adopt_process_affinity(void) {}
#endif
#endif
