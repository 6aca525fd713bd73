/* Sleeping on a word. syscall() is not a cancellation point, and a private wake never reads the word. */
#include "os/posix.h"

#if OS_LINUX
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From <linux/futex.h>, which a musl toolchain may not have. */
enum { OS_FUTEX_WAIT_PRIVATE = 128, OS_FUTEX_WAKE_PRIVATE = 129 };

/* The kernel's timespec, which is not libc's when a 32-bit program has a 64-bit time_t. */
#if !defined(SYS_futex)
#define OS_FUTEX_CALL SYS_futex_time64
typedef int64_t futex_time;
#elif defined(__x86_64__)
#define OS_FUTEX_CALL SYS_futex
typedef int64_t futex_time; /* under x32 too */
#else
#define OS_FUTEX_CALL SYS_futex
typedef long futex_time;
#endif

void bobbin__os_futex_wait(atomic_u32 *word, uint32_t expected, uint64_t deadline_ns) {
    futex_time span[2];
    futex_time *timeout = NULL;
    if (deadline_ns != OS_NEVER) {
        uint64_t left = os_time_left_ns(deadline_ns);
        if (left == 0) return;
        span[0] = (futex_time)(left / OS_NS_PER_SECOND);
        span[1] = (futex_time)(left % OS_NS_PER_SECOND);
        timeout = span;
    }
    /* A task may look at errno after bobbin_blocking_end(). */
    int saved_errno = errno;
    syscall(OS_FUTEX_CALL, word, (long)OS_FUTEX_WAIT_PRIVATE, (long)expected, timeout, NULL, 0L);
    errno = saved_errno;
}

void bobbin__os_futex_wake(atomic_u32 *word) {
    syscall(OS_FUTEX_CALL, word, (long)OS_FUTEX_WAKE_PRIVATE, 1L, NULL, NULL, 0L);
}

/* The kernel keeps the sleepers, and a child inherits none. */
void bobbin__os_futex_after_fork(void) {}
#endif
