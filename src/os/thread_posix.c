/* Starting, naming and ending threads. */
#include "base/compiler.h"
#include "os/posix.h"

#if OS_POSIX
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <link.h>
#endif
#if OS_LINUX
#include <sys/prctl.h>
#endif
#if defined(__FreeBSD__) || defined(__OpenBSD__) || defined(__DragonFly__)
#include <pthread_np.h>
#endif

struct os_thread {
    pthread_t id;
    void (*fn)(void *);
    void *arg;
    unsigned long timer_slack_ns; /* to go back to; 0 to keep the starter's */
    atomic_u32 owners;            /* the handle, and the thread until it has read the above */
};

/* What a punctual thread had before. Threads inherit timer slack, and those that it starts should not be punctual. */
static _Thread_local unsigned long thread_usual_slack_ns;

static void thread_set_timer_slack(unsigned long ns) {
#if OS_LINUX
    if (ns > 0) prctl(PR_SET_TIMERSLACK, ns, 0UL, 0UL, 0UL);
#else
    (void)ns;
#endif
}

void bobbin__os_thread_punctual(void) {
#if OS_LINUX
    int slack_ns = prctl(PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL);
    if (slack_ns > 1) thread_usual_slack_ns = (unsigned long)slack_ns;
#endif
    thread_set_timer_slack(1);
}

static void thread_let_go(os_thread *thread) {
    /* Orders the other owner's reads before the free. */
    if (FETCH_SUB(&thread->owners, 1, acq_rel) == 1) free(thread);
}

static void *thread_main(void *record) {
    os_thread *thread = record;
    void (*fn)(void *) = thread->fn;
    void *arg = thread->arg;
    thread_set_timer_slack(thread->timer_slack_ns);
    thread_let_go(thread);
    fn(arg);
    return NULL;
}

#ifdef __GLIBC__
static int thread_add_tls(struct dl_phdr_info *object, size_t size, void *total) {
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    return 0;
}

/* glibc takes static thread-local storage and its own record of the thread out of the stack that was asked for.
 * The amount is fixed when the program starts. */
static size_t thread_stack_overhead(void) {
    static atomic_word known;
    size_t total = LOAD(&known, relaxed);
    if (total == 0) {
        total = (size_t)16 << 10;
        dl_iterate_phdr(thread_add_tls, &total);
        STORE(&known, total, relaxed);
    }
    return total;
}
#else
static size_t thread_stack_overhead(void) {
    return 0;
}
#endif

/* POSIX lets a system refuse a size below its minimum, or one that is not whole pages. */
static size_t thread_round_stack(size_t size) {
    long minimum = sysconf(_SC_THREAD_STACK_MIN);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size = MAX_OF(size, OS_SMALLEST_STACK) + thread_stack_overhead();
    if (minimum > 0) size = MAX_OF(size, (size_t)minimum);
    return (size + page - 1) / page * page;
}

/* A thread inherits its starter's mask, so it is never open to a signal, however briefly. A fault that is blocked
 * kills the process without running the host's handler, so those stay open. */
static bool thread_create_masked(os_thread *thread, const pthread_attr_t *attributes) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(&thread->id, attributes, thread_main, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error == 0;
}

static bool thread_create_sized(os_thread *thread, size_t stack_size) {
    pthread_attr_t attributes;
    if (stack_size > SIZE_MAX / 2 || pthread_attr_init(&attributes) != 0) return false;
    bool started = pthread_attr_setstacksize(&attributes, thread_round_stack(stack_size)) == 0 &&
                   thread_create_masked(thread, &attributes);
    pthread_attr_destroy(&attributes);
    return started;
}

os_thread *bobbin__os_thread_start(void (*fn)(void *), void *arg, size_t stack_size) {
    os_thread *thread = malloc(sizeof *thread);
    if (!thread) return NULL;
    thread->fn = fn;
    thread->arg = arg;
    thread->timer_slack_ns = thread_usual_slack_ns;
    STORE(&thread->owners, 2, relaxed);
    if (thread_create_sized(thread, stack_size)) return thread;
    free(thread);
    return NULL;
}

void bobbin__os_thread_join(os_thread *thread) {
    int cancellation = os_suspend_cancellation();
    pthread_join(thread->id, NULL);
    os_resume_cancellation(cancellation);
    thread_let_go(thread);
}

void bobbin__os_thread_detach(os_thread *thread) {
    pthread_detach(thread->id);
    thread_let_go(thread);
}

void bobbin__os_thread_name(const char *name, const char *suffix) {
    char text[16]; /* Linux's limit, which is the tightest */
    bobbin__os_fit_name(text, sizeof text, name, suffix);
#if defined(__linux__)
    pthread_setname_np(pthread_self(), text);
#elif defined(__APPLE__)
    pthread_setname_np(text);
#elif defined(__NetBSD__)
    pthread_setname_np(pthread_self(), "%s", text);
#elif defined(__FreeBSD__) || defined(__OpenBSD__) || defined(__DragonFly__)
    pthread_set_name_np(pthread_self(), text);
#endif
}

void bobbin__os_guard(void (*body)(void *), void (*on_exit)(void *), void *arg) {
    pthread_cleanup_push(on_exit, arg);
    body(arg);
    pthread_cleanup_pop(0);
}
#endif
