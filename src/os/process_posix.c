/* The process's environment, number and stderr. */
#include "os/posix.h"

#if OS_POSIX
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

const char *bobbin__os_getenv(const char *name) {
#ifdef __linux__
    return secure_getenv(name);
#else
    return issetugid() ? NULL : getenv(name);
#endif
}

unsigned long bobbin__os_process_id(void) {
    return (unsigned long)getpid();
}

static bool process_sigpipe_is_pending(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1;
}

/* Adds the newline if the line has none. Returns false if nobody reads stderr any more. */
static bool process_write_line(const char *line) {
    size_t length = strlen(line);
    struct iovec parts[] = {{(void *)line, length}, {"\n", 1}};
    int count = length > 0 && line[length - 1] == '\n' ? 1 : 2;
#ifdef F_SETNOSIGPIPE
    /* macOS sends the signal to the process, so blocking it in this thread is not enough. */
    int was_quiet = fcntl(STDERR_FILENO, F_GETNOSIGPIPE);
    fcntl(STDERR_FILENO, F_SETNOSIGPIPE, 1);
#endif
    ssize_t written;
    do written = writev(STDERR_FILENO, parts, count);
    while (written < 0 && errno == EINTR);
    bool broken = written < 0 && errno == EPIPE;
#ifdef F_SETNOSIGPIPE
    if (was_quiet == 0) fcntl(STDERR_FILENO, F_SETNOSIGPIPE, 0);
#endif
    return !broken;
}

/* Blocks SIGPIPE for the write, and takes back the one that it caused. One that was pending before is the host's. */
void bobbin__os_complain(const char *line) {
    int saved_errno = errno;
    int cancellation = os_suspend_cancellation();
    sigset_t sigpipe;
    sigset_t before;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
    bool was_pending = process_sigpipe_is_pending();
    int taken;
    if (!process_write_line(line) && !was_pending && process_sigpipe_is_pending()) sigwait(&sigpipe, &taken);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    os_resume_cancellation(cancellation);
    errno = saved_errno;
}
#endif
