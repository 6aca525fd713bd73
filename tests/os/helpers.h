/* What the suites of the os layer share. They use no threads but the layer's own, so that they run on Windows too. */
#ifndef BOBBIN_TESTS_OS_HELPERS_H
#define BOBBIN_TESTS_OS_HELPERS_H

#include "check.h"
#include "os/platform.h"

enum { MS = 1000000, KIB = 1024, ROOMY_STACK = 256 * KIB };

static inline os_thread *start(void (*fn)(void *), void *arg) {
    os_thread *thread = bobbin__os_thread_start(fn, arg, ROOMY_STACK);
    CHECK(thread);
    return thread;
}

static inline void run_on_a_thread(void (*fn)(void *), void *arg) {
    bobbin__os_thread_join(start(fn, arg));
}

static inline void await_value(atomic_u32 *word, uint32_t value) {
    for (uint32_t seen; (seen = *word) != value;) bobbin__os_futex_wait(word, seen, OS_NEVER);
}

static inline void announce(atomic_u32 *word, uint32_t value) {
    *word = value;
    bobbin__os_futex_wake(word);
}

static inline void await_one(void *word) {
    await_value(word, 1);
}

/* ---- Hooks that count their calls ---- */

typedef struct {
    atomic_u32 exits, forks, in_parent, in_child;
} hook_counts;

static inline hook_counts *hook_calls(void) {
    static hook_counts counts;
    return &counts;
}

static inline void count_exit(void *counter) {
    ++*(atomic_u32 *)counter;
}

static inline void count_fork(void) {
    hook_calls()->forks++;
}

static inline void count_parent(void) {
    hook_calls()->in_parent++;
}

static inline void count_child(void) {
    hook_calls()->in_child++;
}

static inline bool install_counting_hooks(void) {
    static const os_hooks hooks = {count_exit, count_fork, count_parent, count_child};
    return bobbin__os_install(&hooks);
}

static inline void install_and_notice(void *unused) {
    (void)unused;
    CHECK(install_counting_hooks());
    CHECK(bobbin__os_notice_exit(&hook_calls()->exits));
}

#endif
