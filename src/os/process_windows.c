/* The process's processors, environment, number and stderr; and a beacon with no descriptor. */
#include "os/win32.h"

#if OS_WINDOWS
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* New threads take the process's affinity whoever starts them, so the caller's own does not matter. */
unsigned bobbin__os_cpu_count(bool whole_process) {
    (void)whole_process;
    DWORD_PTR mask = 0;
    DWORD_PTR system_mask;
    GetProcessAffinityMask(GetCurrentProcess(), &mask, &system_mask);
    /* The mask is 0 once the process has threads in several processor groups. */
    unsigned count = mask ? (unsigned)__builtin_popcountll(mask) : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return count ? count : 1;
}

const char *bobbin__os_getenv(const char *name) {
    return getenv(name);
}

unsigned long bobbin__os_process_id(void) {
    return GetCurrentProcessId();
}

void bobbin__os_complain(const char *line) {
    size_t length = strlen(line);
    _lock_file(stderr);
    fputs(line, stderr);
    if (length == 0 || line[length - 1] != '\n') fputc('\n', stderr);
    fflush(stderr);
    _unlock_file(stderr);
}

bool bobbin__os_beacon_open(os_beacon *beacon) {
    *beacon = (os_beacon){-1, -1};
    return true;
}

void bobbin__os_beacon_raise(os_beacon *beacon) {
    (void)beacon;
}

void bobbin__os_beacon_lower(os_beacon *beacon) {
    (void)beacon;
}

void bobbin__os_beacon_close(os_beacon *beacon) {
    (void)beacon;
}
#endif
