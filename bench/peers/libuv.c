/* libuv's work queue. Only the loop's thread may post. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#define PEER_VERSION uv_version_string()

struct request {
    uv_work_t work;
    struct call call;
};

static void peer_start(void) {
    char workers[16];
    snprintf(workers, sizeof workers, "%u", settings.workers);
    REQUIRE(uv_os_setenv("UV_THREADPOOL_SIZE", workers) == 0);
}

static void run_request(uv_work_t *work) {
    const struct call *call = &((struct request *)work)->call;
    call->fn(call->arg);
}

static void free_request(uv_work_t *work, int status) {
    REQUIRE(status == 0);
    free(work);
}

#define HAS_POST
static inline void peer_post(task_fn *fn, void *arg) {
    struct request *request = malloc(sizeof *request);
    REQUIRE(request);
    request->call = (struct call){fn, arg};
    REQUIRE(uv_queue_work(uv_default_loop(), &request->work, run_request, free_request) == 0);
}

#define HAS_HELP
static void peer_help(void) {
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

#include "workloads/all.h"
