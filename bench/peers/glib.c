/* GLib's GThreadPool, with exclusive threads. */
#include "harness.h"

#include <glib.h>

#define PEER_VERSION VERSION_TEXT(GLIB_MAJOR_VERSION, GLIB_MINOR_VERSION, GLIB_MICRO_VERSION)

static GThreadPool *pool;

static void run_call(void *data, void *unused) {
    (void)unused;
    struct call *call = data;
    call->fn(call->arg);
    g_slice_free(struct call, call);
}

static void peer_start(void) {
    pool = g_thread_pool_new(run_call, NULL, (int)settings.workers, TRUE, NULL);
    REQUIRE(pool);
}

#define POSTS_ANYWHERE
#define WANTS_FUTURES
static inline void peer_post(task_fn *fn, void *arg) {
    struct call *call = g_slice_new(struct call);
    *call = (struct call){fn, arg};
    REQUIRE(g_thread_pool_push(pool, call, NULL));
}

#include "workloads/all.h"
