#include "sched/queue.h"

#include "api/default_pool.h"

int bobbin_queue_create(bobbin_pool *pool, const bobbin_queue_options *options, bobbin_queue **out) {
    if (!out) return BOBBIN_INVALID;
    *out = NULL;
    bobbin_queue_options settled = options ? *options : (bobbin_queue_options){0};
    if (!overflow_is_valid(settled.overflow) || settled.concurrency > BOBBIN_COUNT_LIMIT) return BOBBIN_INVALID;
    if (!RESERVED_IS_ZERO(&settled)) return BOBBIN_INVALID;
    int code = open_pool_or_default(&pool);
    if (code) return code;
    if (!settled.concurrency) settled.concurrency = 1;
    if (!settled.overflow) settled.overflow = pool->options.overflow;
    return bobbin__queue_new(pool, settled, out);
}

int bobbin_queue_fd(bobbin_queue *queue) {
    if (!queue || !queue->options.manual || queue->beacon.poll_fd < 0) return BOBBIN_INVALID;
    return pool_is_forked(queue->pool) ? BOBBIN_CLOSED : bobbin__queue_poll_fd(queue);
}

size_t bobbin_queue_run(bobbin_queue *queue, size_t at_most) {
    return queue && queue->options.manual && !pool_is_forked(queue->pool) ? bobbin__queue_run(queue, at_most) : 0;
}

void bobbin_queue_destroy(bobbin_queue *queue) {
    if (queue && !pool_is_forked(queue->pool)) bobbin__queue_close(queue);
}
