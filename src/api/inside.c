/* What a running task may ask and say. */
#include "sched/cancel.h"
#include "sched/worker.h"

bobbin_pool *bobbin_current_pool(void) {
    return bobbin__self.frame ? bobbin__self.frame->where.pool : NULL;
}

bool bobbin_cancelled(void) {
    return bobbin__self.frame && bobbin__context_is_cancelled(&bobbin__self.frame->where);
}

/* NULL outside a task, as in a cleanup, which has a frame but no return that would undo anything. */
static frame *inside_frame(void) {
    frame *innermost = bobbin__self.frame;
    if (!innermost || pool_is_forked(innermost->where.pool)) return NULL;
    return innermost->where.origin == innermost && !LOAD(&innermost->fn, relaxed) ? NULL : innermost;
}

void bobbin_on_cancel(void (*fn)(void *), void *arg) {
    frame *running = inside_frame();
    if (!running) return;
    bobbin__handler_clear(running);
    if (fn) bobbin__handler_set(running, fn, arg);
}

void bobbin_blocking_begin(void) {
    frame *running = inside_frame();
    if (running) bobbin__frame_block(running);
}

void bobbin_blocking_end(void) {
    frame *running = inside_frame();
    if (running) bobbin__frame_unblock(running);
}

unsigned bobbin_slot(void) {
    bobbin_task *task = bobbin__self.frame ? context_task(&bobbin__self.frame->where) : NULL;
    return task && task->shape & HAS_TURN ? TASK_TURN(task)->slot : 0;
}
