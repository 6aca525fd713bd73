/* What the files of the POSIX and Linux back ends share. */
#ifndef BOBBIN_OS_POSIX_H
#define BOBBIN_OS_POSIX_H

#include "os/platform.h"

#if OS_POSIX
#include <pthread.h>
#include <time.h>

/* bobbin's calls are not cancellation points, so each libc call that is one goes between these two. */
static inline int os_suspend_cancellation(void) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void os_resume_cancellation(int state) {
    pthread_setcancelstate(state, &state);
}

/* 0 if there is no such clock. */
static inline uint64_t os_read_clock(clockid_t clock) {
    struct timespec now;
    if (clock_gettime(clock, &now) != 0) return 0;
    return (uint64_t)now.tv_sec * OS_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* The time to a deadline, cut to a day so that it fits a 32-bit time_t. Sleeps may end early anyway. */
static inline uint64_t os_time_left_ns(uint64_t deadline_ns) {
    const uint64_t day_ns = (uint64_t)86400 * OS_NS_PER_SECOND;
    uint64_t now = bobbin__os_now_ns();
    if (deadline_ns <= now) return 0;
    return deadline_ns - now < day_ns ? deadline_ns - now : day_ns;
}

/* In a forked child: forgets the sleepers, whose threads are gone. */
void bobbin__os_futex_after_fork(void);
/* Keeps the shared object that holds this code loaded for good. */
bool bobbin__os_pin(void);
#endif

#endif
