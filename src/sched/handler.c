/* The handlers of bobbin_on_cancel(). There is at most one for each frame, so a cancel can afford to ask them all. */
#include "sched/cancel.h"
#include "sched/wait.h"

static void handler_fire(cancel_handler *handler) {
    bobbin_pool *pool = handler->where.pool;
    bobbin__worker_settle();
    handler->fn(handler->arg);
    /* Release pairs with handler_is_at_rest(). */
    STORE(&handler->firing_on, NULL, release);
    pool_wake_waiters(pool, handler);
}

void bobbin__handler_set(frame *self, void (*fn)(void *), void *arg) {
    cancel_handler *handler = &self->handler;
    handler->where = self->where;
    /* In a loop on another pool, it is still the task's pool that hears of the cancel. */
    if (self->where.origin) handler->where.pool = self->where.origin->where.pool;
    bobbin_pool *pool = handler->where.pool;
    handler->fn = fn;
    handler->arg = arg;
    STORE(&handler->firing_on, NULL, relaxed);
    self->used |= FRAME_HAS_HANDLER;
    lock_take(&pool->watch.guard);
    bool cancelled = bobbin__context_is_cancelled(&handler->where);
    handler->node.next = NULL;
    if (!cancelled) list_append(&pool->watch.handlers, &handler->node);
    lock_drop(&pool->watch.guard);
    if (cancelled) handler_fire(handler);
}

static bool handler_is_at_rest(void *arg, bool before_sleep) {
    cancel_handler *handler = arg;
    (void)before_sleep;
    /* Acquire pairs with the release in handler_fire(). */
    thread_state *firing_on = LOAD(&handler->firing_on, acquire);
    return !firing_on || firing_on == &bobbin__self;
}

void bobbin__handler_clear(frame *self) {
    if (!(self->used & FRAME_HAS_HANDLER)) return;
    self->used &= ~(unsigned)FRAME_HAS_HANDLER;
    cancel_handler *handler = &self->handler;
    bobbin_pool *pool = handler->where.pool;
    if (pool_is_forked(pool)) return;
    lock_take(&pool->watch.guard);
    if (handler->node.next) list_remove(&handler->node);
    lock_drop(&pool->watch.guard);
    bobbin__wait_at(pool, handler, (wait_plan){.kind = WAIT_HANDLER, .is_over = handler_is_at_rest, .arg = handler},
                    BOBBIN_FOREVER);
}

static cancel_handler *handler_take_cancelled(bobbin_pool *pool) {
    cancel_handler *taken = NULL;
    lock_take(&pool->watch.guard);
    LIST_EACH(node, &pool->watch.handlers) {
        cancel_handler *handler = CONTAINER_OF(node, cancel_handler, node);
        if (!bobbin__context_is_cancelled(&handler->where)) continue;
        list_remove(node);
        STORE(&handler->firing_on, &bobbin__self, relaxed);
        taken = handler;
        break;
    }
    lock_drop(&pool->watch.guard);
    return taken;
}

void bobbin__handlers_fire(bobbin_pool *pool) {
    for (cancel_handler *handler; (handler = handler_take_cancelled(pool));) handler_fire(handler);
}
