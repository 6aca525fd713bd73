/* Runs each job on libuv's own pool, which has UV_THREADPOOL_SIZE threads and no bound, so the bound is kept here. */
#include "server.h"

static uv_loop_t *job_loop;
static size_t room;

static const char *open_pool(uv_loop_t *loop, size_t capacity) {
    job_loop = loop;
    room = capacity;
    return NULL;
}

static void run(uv_work_t *request) {
    job *work = request->data;
    work->uv.code = work->route->run(work);
}

static void complete(uv_work_t *request, int status) {
    job *work = request->data;
    room++;
    job_finished(work, status == 0 && work->uv.code == 0);
}

static bool start_request(job *work) {
    work->uv.request.data = work;
    atomic_init(&work->uv.cancelled, false);
    if (!room || uv_queue_work(job_loop, &work->uv.request, run, complete)) return false;
    room--;
    return true;
}

static void cancel_request(job *work) {
    if (!atomic_exchange(&work->uv.cancelled, true)) uv_cancel((uv_req_t *)&work->uv.request);
}

static bool request_cancelled(job *work) {
    return work->uv.cancelled;
}

static void close_pool(void) {}

const backend on_libuv = {"libuv", open_pool, start_request, cancel_request, request_cancelled, close_pool};
