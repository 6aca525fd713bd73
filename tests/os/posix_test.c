/* Living in someone else's POSIX process: signals, cancellation, fork, dlclose, limits and descriptors. */
#include "helpers.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- Signals ---- */

static bool is_blocked(int signal) {
    sigset_t mask;
    CHECK_OK(pthread_sigmask(SIG_SETMASK, NULL, &mask));
    return sigismember(&mask, signal);
}

static bool is_pending(int signal) {
    sigset_t pending;
    CHECK_OK(sigpending(&pending));
    return sigismember(&pending, signal);
}

static void block(int signal) {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, signal);
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &mask, NULL));
}

static void check_mask(void *unused) {
    (void)unused;
    CHECK(is_blocked(SIGTERM) && is_blocked(SIGINT) && is_blocked(SIGCHLD) && is_blocked(SIGUSR1));
    CHECK(!is_blocked(SIGSEGV) && !is_blocked(SIGBUS) && !is_blocked(SIGFPE));
    CHECK(!is_blocked(SIGILL) && !is_blocked(SIGTRAP) && !is_blocked(SIGSYS));
}

TEST(new_threads_block_all_but_faults) {
    block(SIGTRAP);
    run_on_a_thread(check_mask, NULL);
    CHECK(is_blocked(SIGTRAP) && !is_blocked(SIGTERM));
}

/* Returns the end to read from. */
static int pipe_stderr(void) {
    int ends[2];
    CHECK_OK(pipe(ends));
    CHECK_EQ(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
    CHECK_OK(close(ends[1]));
    return ends[0];
}

TEST(a_complaint_is_one_line) {
    char text[32] = "";
    int reader = pipe_stderr();
    bobbin__os_complain("100%s");
    bobbin__os_complain("ended\n");
    CHECK_THAT(read(reader, text, sizeof text - 1), >, 0);
    CHECK_OK(strcmp(text, "100%s\nended\n"));
}

TEST(a_complaint_to_a_broken_pipe_neither_raises_nor_swallows_sigpipe) {
    CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    CHECK_OK(close(pipe_stderr()));
    bobbin__os_complain("unheard");
    CHECK(!is_blocked(SIGPIPE));

    block(SIGPIPE);
    bobbin__os_complain("unheard");
    CHECK(!is_pending(SIGPIPE));
    CHECK_OK(raise(SIGPIPE));
    bobbin__os_complain("unheard");
    CHECK(is_pending(SIGPIPE));
}

TEST(a_wait_keeps_errno) {
    atomic_u32 word = 0;
    errno = EDOM;
    bobbin__os_futex_wait(&word, 1, OS_NEVER);
    bobbin__os_futex_wait(&word, 0, bobbin__os_now_ns() + MS);
    bobbin__os_futex_wake(&word);
    CHECK_EQ(errno, EDOM);
}

/* ---- Cancellation ---- */

static void nap(void *unused) {
    (void)unused;
    atomic_u32 word = 0;
    bobbin__os_futex_wait(&word, 0, bobbin__os_now_ns() + 5 * MS);
}

static void make_every_blocking_call(void) {
    os_beacon beacon;
    nap(NULL);
    run_on_a_thread(nap, NULL);
    bobbin__os_complain("a line from a cancelled thread");
    bobbin__os_cpu_count(false);
    bobbin__os_probe_state(bobbin__os_probe_self());
    CHECK(bobbin__os_beacon_open(&beacon));
    bobbin__os_beacon_raise(&beacon);
    bobbin__os_beacon_lower(&beacon);
    bobbin__os_beacon_close(&beacon);
}

static void carry_on_while_cancelled(void *step) {
    CHECK_OK(pthread_cancel(pthread_self()));
    make_every_blocking_call();
    *(int *)step = 1;
    pthread_testcancel();
}

static void note_cancellation(void *step) {
    *(int *)step += 10;
}

static void guard_cancelled_body(void *step) {
    bobbin__os_guard(carry_on_while_cancelled, note_cancellation, step);
}

TEST(no_call_is_a_cancellation_point_and_a_guard_sees_one) {
    int step = 0;
    run_on_a_thread(guard_cancelled_body, &step);
    CHECK_EQ(step, 11);
}

/* ---- Hooks ---- */

static void check_in_a_child(bool (*holds)(void)) {
    pid_t child = fork();
    if (child == 0) _exit(holds() ? 0 : 1);
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

static bool child_heard_once(void) {
    return hook_calls()->forks == 1 && hook_calls()->in_child == 1 && hook_calls()->in_parent == 0;
}

static bool overtake_next_install;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
int __real_pthread_key_create(pthread_key_t *key, void (*destructor)(void *));

/* Lets another thread do a whole install in the middle of this one's. Clang's sanitizers call this before they have
 * started. */
#ifdef __clang__
__attribute__((disable_sanitizer_instrumentation))
#endif
int __wrap_pthread_key_create(pthread_key_t *key, void (*destructor)(void *)) {
    if (overtake_next_install) {
        overtake_next_install = false;
        run_on_a_thread(install_and_notice, NULL);
    }
    return __real_pthread_key_create(key, destructor);
}
/* NOLINTEND(bugprone-reserved-identifier) */

TEST(hooks_run_once_when_two_installs_race) {
    overtake_next_install = true;
    run_on_a_thread(install_and_notice, NULL);
    CHECK_EQ(hook_calls()->exits, 2);
    check_in_a_child(child_heard_once);
    CHECK(hook_calls()->forks == 1 && hook_calls()->in_parent == 1 && hook_calls()->in_child == 0);
}

TEST(an_install_that_failed_can_be_tried_again) {
    pthread_key_t last = 0;
    for (pthread_key_t key; pthread_key_create(&key, NULL) == 0;) last = key;
    CHECK(!install_counting_hooks());
    CHECK(!bobbin__os_notice_exit(&hook_calls()->exits));
    CHECK_OK(pthread_key_delete(last));
    run_on_a_thread(install_and_notice, NULL);
    CHECK_EQ(hook_calls()->exits, 1);
    check_in_a_child(child_heard_once);
}

static atomic_u32 busy_word;

static void keep_waking(void *unused) {
    (void)unused;
    while (busy_word == 0) bobbin__os_futex_wake(&busy_word);
}

static bool child_can_sleep(void) {
    bobbin__os_futex_wake(&busy_word);
    bobbin__os_futex_wait(&busy_word, 0, bobbin__os_now_ns() + 1000);
    return true;
}

TEST(a_child_inherits_no_held_futex) {
    CHECK(install_counting_hooks());
    os_thread *waker = start(keep_waking, NULL);
    for (int i = 0; i < 30; i++) check_in_a_child(child_can_sleep);
    busy_word = 1;
    bobbin__os_thread_join(waker);
}

static void use_plugin_then_close_it(void *plugin) {
    void (*use)(void *);
    void *symbol = dlsym(plugin, "plugin_use");
    CHECK(symbol);
    memcpy(&use, &symbol, sizeof use);
    use(NULL);
    CHECK_OK(dlclose(plugin));
}

TEST(a_plugin_installs_from_its_constructor_and_survives_dlclose) {
    void *plugin = dlopen(PLUGIN_PATH, RTLD_NOW);
    CHECK(plugin);
    atomic_u32 *exits = dlsym(plugin, "plugin_exits");
    run_on_a_thread(use_plugin_then_close_it, plugin);
    CHECK_EQ(*exits, 2);
    CHECK(!dlerror());
}

/* ---- Limits and descriptors ---- */

static void set_soft_limit(int resource, rlim_t value) {
    struct rlimit limit;
    CHECK_OK(getrlimit(resource, &limit));
    limit.rlim_cur = value;
    CHECK_OK(setrlimit(resource, &limit));
}

static bool child_sees_its_limit(void) {
    set_soft_limit(RLIMIT_AS, 1 << 29);
    return bobbin__os_address_space() == 1 << 29 && !bobbin__os_map(1 << 30);
}

TEST(a_limit_on_address_space_is_seen_and_survived) {
    check_in_a_child(child_sees_its_limit);
}

static bool is_readable(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

TEST(a_beacon_is_readable_while_raised) {
    os_beacon beacon;
    CHECK(bobbin__os_beacon_open(&beacon));
    const int ends[] = {beacon.poll_fd, beacon.write_fd};
    for (int i = 0; i < 2; i++) {
        CHECK(fcntl(ends[i], F_GETFD) & FD_CLOEXEC);
        CHECK(fcntl(ends[i], F_GETFL) & O_NONBLOCK);
        CHECK(!is_readable(beacon.poll_fd));
        bobbin__os_beacon_raise(&beacon);
        CHECK(is_readable(beacon.poll_fd));
        bobbin__os_beacon_lower(&beacon);
    }
    bobbin__os_beacon_close(&beacon);
    CHECK(fcntl(ends[0], F_GETFD) < 0 && fcntl(ends[1], F_GETFD) < 0);
}

TEST(with_no_descriptors_left_calls_fail_cleanly) {
    struct rlimit before;
    os_beacon beacon;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &before));
    set_soft_limit(RLIMIT_NOFILE, 0);
    CHECK(!bobbin__os_beacon_open(&beacon));
    CHECK_THAT(bobbin__os_cpu_count(false), >=, 1);
    set_soft_limit(RLIMIT_NOFILE, before.rlim_cur);
}
