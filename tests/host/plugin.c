/* A plug-in that uses bobbin as it loads, while it is loaded, and as it unloads. */
#include "bobbin.h"

#include <stdlib.h>

static int succeed(void *unused) {
    (void)unused;
    return 0;
}

static int use(bobbin_pool *pool) {
    bobbin_task *task;
    int code = bobbin_submit(pool, succeed, NULL, NULL, &task);
    if (!code) code = bobbin_wait(task);
    bobbin_release(task);
    return code ? code : bobbin_join(pool, succeed, NULL, succeed, NULL);
}

static bobbin_pool *own_pool;

__attribute__((constructor)) static void load(void) {
    if (bobbin_pool_create(NULL, &own_pool) || use(own_pool)) abort();
}

__attribute__((destructor)) static void unload(void) {
    if (use(own_pool)) abort();
    bobbin_pool_destroy(own_pool);
}

/* Leaves the shared pool's threads running. */
int plugin_work(void) {
    return use(own_pool) | use(NULL);
}
