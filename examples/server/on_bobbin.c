/* Runs each job as two tasks: the work on the pool, and after it a completion on a manual queue that the loop polls. */
#include "server.h"

static bobbin_pool *pool;
static bobbin_queue *completions;
static uv_poll_t watcher;

static void run_completions(uv_poll_t *handle, int status, int events) {
    (void)handle, (void)status, (void)events;
    bobbin_queue_run(completions, SIZE_MAX);
}

static const char *open_pool(uv_loop_t *loop, size_t capacity) {
    /* The loop must never wait for room, so a full pool refuses. */
    bobbin_pool_options options = {.name = "server", .capacity = capacity, .overflow = BOBBIN_REJECT};
    int code = bobbin_pool_create(&options, &pool);
    if (!code) code = bobbin_queue_create(pool, &(bobbin_queue_options){.manual = true}, &completions);
    if (code) return bobbin_strerror(code);

    code = uv_poll_init(loop, &watcher, bobbin_queue_fd(completions));
    if (!code) code = uv_poll_start(&watcher, UV_READABLE, run_completions);
    return code ? uv_strerror(code) : NULL;
}

static int complete(void *arg) {
    job *work = arg;
    int code = bobbin_wait(work->task); /* It has ended, so this only reads its code. */
    bobbin_release(work->task);
    job_finished(work, code == 0);
    return 0;
}

static bool start_task(job *work) {
    bobbin_task_options options = {.name = work->route->prefix, .lane = work->route->lane};
    if (bobbin_submit(pool, work->route->run, work, &options, &work->task)) return false;

    bobbin_task_options then = {.queue = completions, .after = &work->task, .after_count = 1, .always = true};
    if (bobbin_submit(pool, complete, work, &then, NULL) == 0) return true;

    /* Out of memory, and so nothing would report the job's end: take it back. */
    bobbin_cancel(work->task);
    bobbin_wait(work->task);
    bobbin_release(work->task);
    return false;
}

static void cancel_task(job *work) {
    bobbin_cancel(work->task);
}

static bool task_cancelled(job *work) {
    (void)work;
    return bobbin_cancelled();
}

static void destroy_pool(uv_handle_t *handle) {
    (void)handle;
    bobbin_queue_destroy(completions);
    bobbin_pool_destroy(pool);
}

static void close_pool(void) {
    uv_close((uv_handle_t *)&watcher, destroy_pool);
}

const backend on_bobbin = {"bobbin", open_pool, start_task, cancel_task, task_cancelled, close_pool};
