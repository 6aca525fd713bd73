/* The clock, and sleeping on a word. */
#include "base/compiler.h"
#include "os/win32.h"

#if OS_WINDOWS
uint64_t bobbin__os_now_ns(void) {
    LARGE_INTEGER counter;
    LARGE_INTEGER frequency;
    QueryPerformanceCounter(&counter);
    QueryPerformanceFrequency(&frequency);
    uint64_t ticks = (uint64_t)counter.QuadPart;
    uint64_t per_second = (uint64_t)frequency.QuadPart;
    /* In two parts, since ticks x 10^9 overflows within the hour. */
    uint64_t now = ticks / per_second * OS_NS_PER_SECOND + ticks % per_second * OS_NS_PER_SECOND / per_second;
    return now ? now : 1;
}

void bobbin__os_yield(void) {
    SwitchToThread();
}

void bobbin__os_futex_wait(atomic_u32 *word, uint32_t expected, uint64_t deadline_ns) {
    DWORD timeout_ms = INFINITE;
    if (deadline_ns != OS_NEVER) {
        uint64_t now = bobbin__os_now_ns();
        if (deadline_ns <= now) return;
        /* Rounded up, or the caller would spin through the last millisecond. */
        timeout_ms = (DWORD)MIN_OF((deadline_ns - now - 1) / 1000000 + 1, INFINITE - 1);
    }
    /* A task may call GetLastError() after bobbin_blocking_end(). */
    DWORD saved_error = GetLastError();
    WaitOnAddress((void *)word, &expected, sizeof expected, timeout_ms);
    SetLastError(saved_error);
}

void bobbin__os_futex_wake(atomic_u32 *word) {
    WakeByAddressSingle((void *)word);
}
#endif
