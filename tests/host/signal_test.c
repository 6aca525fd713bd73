/* Signals belong to the host. */
#include "host.h"

static sigset_t only(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static bool is_blocked(int signal) {
    sigset_t mask;
    CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &mask));
    return sigismember(&mask, signal) == 1;
}

static void (*handler_of(int signal))(int) {
    struct sigaction action = {0};
    sigaction(signal, NULL, &action);
    return action.sa_handler;
}

TEST(no_handler_and_no_mask_of_the_hosts_changes) {
    void (*handlers[NSIG])(int);
    bool blocked[NSIG];
    for (int signal = 1; signal < NSIG; signal++) {
        handlers[signal] = handler_of(signal);
        blocked[signal] = is_blocked(signal);
    }
    bobbin_pool *pool = POOL(.min_threads = 2);
    check_pool_works(pool);
    for (int signal = 1; signal < NSIG; signal++) {
        CHECK(handler_of(signal) == handlers[signal]);
        CHECK_EQ(is_blocked(signal), blocked[signal]);
    }
    bobbin_pool_destroy(pool);
}

static int check_mask_task(void *unused) {
    CHECK(is_blocked(SIGINT) && is_blocked(SIGTERM) && is_blocked(SIGCHLD) && is_blocked(SIGALRM));
    CHECK(is_blocked(SIGRTMIN) && !is_blocked(SIGSEGV) && !is_blocked(SIGBUS) && !is_blocked(SIGFPE));
    return return_task(unused);
}

TEST(a_host_that_blocks_a_signal_late_still_gets_it_every_time) {
    bobbin_pool *pool = POOL(.min_threads = 4);
    CHECK_OK(run_on(pool, check_mask_task, NULL));
    sigset_t term = only(SIGTERM);
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &term, NULL));
    for (int round = 0; round < 500; round++) {
        int signal;
        POST_MANY(pool, 4, check_mask_task, NULL, .lane = (bobbin_lane)(round % 4));
        CHECK_OK(kill(getpid(), SIGTERM));
        CHECK_OK(sigwait(&term, &signal));
        CHECK_EQ(signal, SIGTERM);
    }
    bobbin_pool_destroy(pool);
}

static atomic_int interruptions, stop_interrupting;

static void count_interruption(int signal) {
    (void)signal;
    interruptions++;
}

static void *interrupt(void *thread) {
    while (!stop_interrupting) {
        CHECK_OK(pthread_kill(*(pthread_t *)thread, SIGUSR1));
        sleep_us(200);
    }
    return NULL;
}

TEST(signals_neither_shorten_nor_lengthen_a_wait) {
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_interruption}, NULL));
    bobbin_pool *pool = POOL(.max_threads = 1, .capacity = 1);
    pthread_t self = pthread_self();
    pthread_t interrupter = start_thread(interrupt, &self);
    plug busy = PLUG;
    plug_in(pool, &busy);
    uint64_t start = now_ns();
    CHECK_EQ(bobbin_pool_wait(pool, BOBBIN_MS(20)), BOBBIN_TIMEOUT);
    CHECK_THAT(now_ns() - start, >=, BOBBIN_MS(20));
    plug_pull(&busy);
    while (interruptions < 100) {
        POST_MANY(pool, 3, sleep_task, AS_ARG(2000), 0);
        CHECK_OK(run_on(pool, sleep_task, AS_ARG(2000)));
    }
    post(pool, sleep_task, AS_ARG(5000));
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
    stop_interrupting = 1;
    join_thread(interrupter);
    bobbin_pool_destroy(pool);
}

static void leave_with_signal(int signal) {
    _exit(signal);
}

static int trap_task(void *unused) {
    (void)unused;
    __builtin_trap();
}

static void trap_in_a_task(void) {
    signal(SIGILL, leave_with_signal);
    signal(SIGTRAP, leave_with_signal);
    run_on(NULL, trap_task, NULL);
}

TEST(a_crash_in_a_task_reaches_the_hosts_handler) {
    int code = in_child(trap_in_a_task);
    CHECK(code == SIGILL || code == SIGTRAP);
}
