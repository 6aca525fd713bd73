/* Starting, naming, watching and ending threads. An os_thread is the thread's HANDLE. */
#include "base/compiler.h"
#include "os/win32.h"

#if OS_WINDOWS
#include <limits.h>
#include <process.h>
#include <stdlib.h>

/* A Windows thread inherits nothing from its starter, so what a POSIX one would inherit is passed along. */
typedef struct {
    void (*fn)(void *);
    void *arg;
    uint64_t fp_mode;
    int priority;
} thread_launch;

static unsigned __stdcall thread_enter(void *record) {
    thread_launch launch = *(thread_launch *)record;
    free(record);
    bobbin__os_set_fp_mode(launch.fp_mode);
    SetThreadPriority(GetCurrentThread(), launch.priority);
    launch.fn(launch.arg);
    return 0;
}

os_thread *bobbin__os_thread_start(void (*fn)(void *), void *arg, size_t stack_size) {
    const size_t guard_pages = (size_t)64 << 10; /* they come out of the reservation */
    thread_launch *launch = stack_size <= UINT_MAX / 2 ? malloc(sizeof *launch) : NULL;
    if (!launch) return NULL;
    *launch = (thread_launch){fn, arg, bobbin__os_fp_mode(), GetThreadPriority(GetCurrentThread())};
    unsigned reservation = (unsigned)(MAX_OF(stack_size, OS_SMALLEST_STACK) + guard_pages);
    uintptr_t handle = _beginthreadex(NULL, reservation, thread_enter, launch, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (!handle) free(launch);
    return (os_thread *)handle;
}

void bobbin__os_thread_join(os_thread *thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

void bobbin__os_thread_detach(os_thread *thread) {
    CloseHandle(thread);
}

void bobbin__os_thread_name(const char *name, const char *suffix) {
    typedef HRESULT WINAPI describer(HANDLE, const wchar_t *);
    describer *describe = (describer *)os_find_function(L"kernelbase.dll", "SetThreadDescription");
    char text[64];
    wchar_t wide[sizeof text];
    bobbin__os_fit_name(text, sizeof text, name, suffix);
    if (describe && MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, sizeof text)) describe(GetCurrentThread(), wide);
}

/* Every new thread has the process's affinity already. */
void bobbin__os_thread_adopt_process_affinity(void) {}

/* The only means is timeBeginPeriod(), which changes every timer of the process and is the host's to call. */
void bobbin__os_thread_punctual(void) {}

os_probe bobbin__os_probe_self(void) {
    return (os_probe){.id = GetCurrentThreadId()};
}

static uint64_t thread_time_ns(FILETIME time) {
    return ((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) * 100;
}

uint64_t bobbin__os_probe_cpu_ns(os_probe probe) {
    HANDLE thread = OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)probe.id);
    if (!thread) return 0;
    FILETIME created;
    FILETIME ended;
    FILETIME kernel;
    FILETIME user;
    bool known = GetThreadTimes(thread, &created, &ended, &kernel, &user);
    CloseHandle(thread);
    return known ? thread_time_ns(kernel) + thread_time_ns(user) : 0;
}

/* No documented call tells. */
os_state bobbin__os_probe_state(os_probe probe) {
    (void)probe;
    return OS_STATE_UNKNOWN;
}
#endif
