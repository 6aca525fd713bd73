/* Hearing of forks and of threads that end.
 *
 * Installing takes no lock, since a fork could leave it held, and a constructor could wait for it while holding the
 * loader's. Threads that race each do every step: one key wins, and the fork handlers act once however many times
 * they were registered. Rejected: pthread_once, which cannot be tried again after a failure. */
#include "os/posix.h"

#if OS_POSIX
static ATOMIC(const os_hooks *) hooks_given;
static atomic_word hooks_key_plus_one; /* 0 until there is a key */
static atomic_flag8 hooks_installed;
static _Thread_local unsigned hooks_fork_depth;

static const os_hooks *hooks_get(void) {
    /* Pairs with the release in bobbin__os_install(). */
    return LOAD(&hooks_given, acquire);
}

static void hooks_before_fork(void) {
    if (hooks_fork_depth++ == 0) hooks_get()->before_fork();
}

static void hooks_in_parent(void) {
    if (--hooks_fork_depth == 0) hooks_get()->after_fork_in_parent();
}

static void hooks_in_child(void) {
    bobbin__os_futex_after_fork();
    if (--hooks_fork_depth == 0) hooks_get()->after_fork_in_child();
}

static void hooks_thread_exit(void *value) {
    hooks_get()->thread_exit(value);
}

static bool hooks_make_key(void) {
    /* The acquires pair with the winner's release, which publishes libc's record of the key. */
    uintptr_t none = 0;
    pthread_key_t key;
    if (LOAD(&hooks_key_plus_one, acquire) != none) return true;
    if (pthread_key_create(&key, hooks_thread_exit) != 0) return false;
    if (!CAS(&hooks_key_plus_one, &none, (uintptr_t)key + 1, acq_rel, acquire)) pthread_key_delete(key);
    return true;
}

bool bobbin__os_install(const os_hooks *hooks) {
    /* Pairs with the release below, which publishes every step. */
    if (LOAD(&hooks_installed, acquire)) return true;
    STORE(&hooks_given, hooks, release);
    if (!bobbin__os_pin() || !hooks_make_key()) return false;
    if (pthread_atfork(hooks_before_fork, hooks_in_parent, hooks_in_child) != 0) return false;
    STORE(&hooks_installed, true, release);
    return true;
}

bool bobbin__os_notice_exit(void *value) {
    uintptr_t key_plus_one = LOAD(&hooks_key_plus_one, acquire);
    return key_plus_one != 0 && pthread_setspecific((pthread_key_t)(key_plus_one - 1), value) == 0;
}
#endif
