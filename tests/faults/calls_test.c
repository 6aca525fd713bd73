/* Calls to the system that ask for no resource, and that a sandbox may refuse or a signal may interrupt. */
#include "host/host.h"
#include "os/linux.h"
#include "wrap.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/uio.h>

static atomic_bool no_clocks, no_limits, no_settings, no_attributes, no_stack_size;
static atomic_int interruptions;

static bool is_interrupted(void) {
    if (!interruptions) return false;
    interruptions--;
    errno = EINTR;
    return true;
}

WRAP(ssize_t, read, int descriptor, void *bytes, size_t size) {
    return is_interrupted() ? -1 : real_read(descriptor, bytes, size);
}

WRAP(ssize_t, writev, int descriptor, const struct iovec *parts, int count) {
    return is_interrupted() ? -1 : real_writev(descriptor, parts, count);
}

WRAP(int, pthread_getcpuclockid, pthread_t thread, clockid_t *clock) {
    return no_clocks ? ENOENT : real_pthread_getcpuclockid(thread, clock);
}

WRAP(int, getrlimit, int resource, struct rlimit *limit) {
    return no_limits ? -1 : real_getrlimit(resource, limit);
}

WRAP(int, sched_getaffinity, pid_t thread, size_t size, cpu_set_t *mask) {
    return no_settings ? -1 : real_sched_getaffinity(thread, size, mask);
}

WRAP(long, sysconf, int name) {
    return no_settings && name != _SC_PAGESIZE ? -1 : real_sysconf(name);
}

WRAP(int, pthread_attr_init, pthread_attr_t *attributes) {
    return no_attributes ? ENOMEM : real_pthread_attr_init(attributes);
}

WRAP(int, pthread_attr_setstacksize, pthread_attr_t *attributes, size_t size) {
    return no_stack_size ? EINVAL : real_pthread_attr_setstacksize(attributes, size);
}

TEST(an_interrupted_read_is_repeated) {
    char text[16];
    interruptions = 3;
    CHECK(bobbin__os_read_text("/proc/self/stat", text, sizeof text));
    CHECK_EQ(strtol(text, NULL, 10), getpid());
}

TEST(an_interrupted_complaint_is_written_once) {
    int ends[2];
    char text[16] = "";
    CHECK_OK(pipe(ends));
    CHECK_EQ(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
    interruptions = 3;
    bobbin__os_complain("heard");
    CHECK_EQ(read(ends[0], text, sizeof text - 1), strlen("heard\n"));
}

TEST(blocking_is_noticed_without_thread_clocks) {
    no_clocks = true;
    bobbin_pool *pool = POOL(.cpus = 1);
    meet_on(pool, 4, BOBBIN_LANE_AUTO);
    bobbin_pool_destroy(pool);
}

TEST(a_system_that_tells_nothing_gets_a_pool_of_one_cpu) {
    no_limits = no_settings = true;
    CHECK_OK(unsetenv("BOBBIN_CPUS"));
    bobbin_pool *pool = POOL(.stack_size = 1);
    CHECK_EQ(stats_of(pool).cpus, 1);
    check_pool_works(pool);
    bobbin_pool_destroy(pool);
}

TEST(no_thread_starts_without_the_stack_that_was_asked_for) {
    bobbin_pool *pool;
    no_stack_size = true;
    CHECK_EQ(bobbin_pool_create(NULL, &pool), BOBBIN_NO_THREAD);
    no_stack_size = false;
    no_attributes = true;
    CHECK_EQ(bobbin_pool_create(NULL, &pool), BOBBIN_NO_THREAD);
}
