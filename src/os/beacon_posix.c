/* A descriptor that is readable while raised: an eventfd on Linux, and a pipe elsewhere. It holds at most one token,
 * so neither end ever waits, and no signal can interrupt them. */
#include "os/posix.h"

#if OS_POSIX
#include <fcntl.h>
#include <unistd.h>
#if OS_LINUX
#include <sys/eventfd.h>
#endif

static bool beacon_make_ends(int ends[2]) {
#if OS_LINUX
    ends[0] = ends[1] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return ends[0] >= 0;
#elif defined(__APPLE__)
    /* There is no pipe2, so an exec by another thread just now would inherit the pipe. */
    if (pipe(ends) != 0) return false;
    for (int i = 0; i < 2; i++) {
        fcntl(ends[i], F_SETFD, FD_CLOEXEC);
        fcntl(ends[i], F_SETFL, O_NONBLOCK);
    }
    return true;
#else
    return pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0;
#endif
}

bool bobbin__os_beacon_open(os_beacon *beacon) {
    int ends[2];
    bool made = beacon_make_ends(ends);
    *beacon = made ? (os_beacon){ends[0], ends[1]} : (os_beacon){-1, -1};
    return made;
}

/* Fails only if the user has read or closed the descriptor, and then there is nothing to be done. */
static void beacon_move_token(const os_beacon *beacon, bool in) {
    int cancellation = os_suspend_cancellation();
    uint64_t token = 1;
    ssize_t moved = in ? write(beacon->write_fd, &token, sizeof token) : read(beacon->poll_fd, &token, sizeof token);
    (void)moved;
    os_resume_cancellation(cancellation);
}

void bobbin__os_beacon_raise(os_beacon *beacon) {
    beacon_move_token(beacon, true);
}

void bobbin__os_beacon_lower(os_beacon *beacon) {
    beacon_move_token(beacon, false);
}

void bobbin__os_beacon_close(os_beacon *beacon) {
    int cancellation = os_suspend_cancellation();
    if (beacon->poll_fd >= 0) close(beacon->poll_fd);
    if (beacon->write_fd != beacon->poll_fd) close(beacon->write_fd);
    *beacon = (os_beacon){-1, -1};
    os_resume_cancellation(cancellation);
}
#endif
