/* Watching another thread. A probe holds the kernel's numbers for it and no pthread_t, so it may outlive the thread. */
#include "os/linux.h"
#include "os/posix.h"

#if OS_POSIX && defined(__APPLE__)
#include <mach/mach.h>

os_probe bobbin__os_probe_self(void) {
    return (os_probe){.id = pthread_mach_thread_np(pthread_self())};
}

static bool probe_ask_mach(os_probe probe, thread_basic_info_data_t *info) {
    mach_msg_type_number_t count = THREAD_BASIC_INFO_COUNT;
    return thread_info((thread_act_t)probe.id, THREAD_BASIC_INFO, (thread_info_t)info, &count) == KERN_SUCCESS;
}

uint64_t bobbin__os_probe_cpu_ns(os_probe probe) {
    thread_basic_info_data_t info;
    if (!probe_ask_mach(probe, &info)) return 0;
    return (uint64_t)(info.user_time.seconds + info.system_time.seconds) * OS_NS_PER_SECOND +
           (uint64_t)(info.user_time.microseconds + info.system_time.microseconds) * 1000;
}

os_state bobbin__os_probe_state(os_probe probe) {
    thread_basic_info_data_t info;
    if (!probe_ask_mach(probe, &info)) return OS_STATE_UNKNOWN;
    if (info.run_state == TH_STATE_WAITING || info.run_state == TH_STATE_UNINTERRUPTIBLE) return OS_STATE_ASLEEP;
    return info.run_state == TH_STATE_RUNNING ? OS_STATE_RUNNABLE : OS_STATE_UNKNOWN;
}

#elif OS_POSIX
#if OS_LINUX
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

/* The clock stays 0 if the thread has none. That is CLOCK_REALTIME, never a thread's clock. */
os_probe bobbin__os_probe_self(void) {
    os_probe probe = {0, 0};
    clockid_t clock;
    if (pthread_getcpuclockid(pthread_self(), &clock) == 0) probe.clock = (uint64_t)clock;
#if OS_LINUX
    probe.id = (uint64_t)syscall(SYS_gettid);
#endif
    return probe;
}

uint64_t bobbin__os_probe_cpu_ns(os_probe probe) {
    return probe.clock ? os_read_clock((clockid_t)probe.clock) : 0;
}

#if OS_LINUX
/* The file starts "id (name) state", and only numbers follow. The name is not escaped, and may hold anything. */
os_state bobbin__os_parse_state(const char *stat) {
    const char *name_end = strrchr(stat, ')');
    if (!name_end || name_end[1] != ' ') return OS_STATE_UNKNOWN;
    if (name_end[2] == 'S' || name_end[2] == 'D') return OS_STATE_ASLEEP;
    return name_end[2] == 'R' ? OS_STATE_RUNNABLE : OS_STATE_UNKNOWN;
}

os_state bobbin__os_probe_state(os_probe probe) {
    char path[64];
    char stat[128];
    bool known = snprintf(path, sizeof path, "/proc/self/task/%lu/stat", (unsigned long)probe.id) > 0 &&
                 bobbin__os_read_text(path, stat, sizeof stat);
    return known ? bobbin__os_parse_state(stat) : OS_STATE_UNKNOWN;
}
#else
os_state bobbin__os_probe_state(os_probe probe) {
    (void)probe;
    return OS_STATE_UNKNOWN;
}
#endif
#endif
