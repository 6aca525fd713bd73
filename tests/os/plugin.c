/* A plug-in with its own copy of the os layer. Its constructor waits for a thread that is the first to install hooks,
 * while the loader's lock is held. */
#include "os/os.h"

#include <stdlib.h>

atomic_u32 plugin_exits;

static void count_exit(void *counter) {
    ++*(atomic_u32 *)counter;
}

static void ignore_fork(void) {}

void plugin_use(void *unused) {
    static const os_hooks hooks = {count_exit, ignore_fork, ignore_fork, ignore_fork};
    (void)unused;
    if (!bobbin__os_install(&hooks) || !bobbin__os_notice_exit(&plugin_exits)) abort();
}

__attribute__((constructor)) static void use_from_another_thread(void) {
    os_thread *thread = bobbin__os_thread_start(plugin_use, NULL, 0);
    if (!thread) abort();
    bobbin__os_thread_join(thread);
}
