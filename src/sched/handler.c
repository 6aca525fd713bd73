/* The handlers of bobbin_on_cancel(). There is at most one for each frame, so a cancel can afford to ask them all.
 *
 * In a loop or a join on another pool, a handler has two entries: one in its root pool, which hears of cancels and
 * failures, and one in the pool that runs it, which may discard. */
#include "sched/cancel.h"
#include "sched/life.h"
#include "sched/wait.h"

static bool handler_take(cancel_handler *handler) {
    if (EXCHANGE(&handler->taken, true, relaxed)) return false;
    STORE(&handler->firing_on, &bobbin__self, relaxed);
    return true;
}

static void handler_fire(cancel_handler *handler) {
    bobbin_pool *pool = handler->where->pool;
    pool_retain(pool); /* the caller may be keeping only the other pool alive */
    bobbin__worker_settle();
    handler->fn(handler->arg);
    /* Release pairs with handler_is_at_rest(). */
    STORE(&handler->firing_on, NULL, release);
    pool_wake_waiters(pool, handler);
    bobbin__pool_release(pool);
}

/* Returns false, and adds nothing, if the cancel has come already. */
static bool handler_add_entry(cancel_handler *handler, bobbin_pool *pool) {
    lock_take(&pool->watch.guard);
    bool cancelled = bobbin__context_is_cancelled(handler->where);
    if (!cancelled) {
        handler_entry *entry = &handler->entries[handler->entry_count++];
        *entry = (handler_entry){.pool = pool, .handler = handler};
        list_append(&pool->watch.handlers, &entry->node);
    }
    lock_drop(&pool->watch.guard);
    return !cancelled;
}

void bobbin__handler_set(frame *self, void (*fn)(void *), void *arg) {
    cancel_handler *handler = &self->handler;
    handler->where = &self->where;
    handler->fn = fn;
    handler->arg = arg;
    handler->entry_count = 0;
    STORE(&handler->taken, false, relaxed);
    STORE(&handler->firing_on, NULL, relaxed);
    self->used |= FRAME_HAS_HANDLER;
    bobbin_pool *own = self->where.pool;
    bobbin_pool *root = bobbin__context_root_pool(&self->where);
    bool added = handler_add_entry(handler, root) && (own == root || handler_add_entry(handler, own));
    if (!added && handler_take(handler)) handler_fire(handler);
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
    bobbin_pool *pool = self->where.pool;
    if (pool_is_forked(pool)) return;
    /* Another thread takes the handler under one of these locks, so afterwards `firing_on` shows it. */
    for (unsigned i = 0; i < handler->entry_count; i++) {
        handler_entry *entry = &handler->entries[i];
        lock_take(&entry->pool->watch.guard);
        if (entry->node.next) list_remove(&entry->node);
        lock_drop(&entry->pool->watch.guard);
    }
    bobbin__wait_at(pool, handler, (wait_plan){.kind = WAIT_HANDLER, .is_over = handler_is_at_rest, .arg = handler},
                    BOBBIN_FOREVER);
}

static cancel_handler *handler_take_cancelled(bobbin_pool *pool) {
    cancel_handler *taken = NULL;
    list_node *list = &pool->watch.handlers;
    lock_take(&pool->watch.guard);
    for (list_node *node = list->next, *next; node != list && !taken; node = next) {
        cancel_handler *handler = CONTAINER_OF(node, handler_entry, node)->handler;
        next = node->next;
        if (!bobbin__context_is_cancelled(handler->where)) continue;
        list_remove(node);
        if (handler_take(handler)) taken = handler;
    }
    lock_drop(&pool->watch.guard);
    return taken;
}

void bobbin__handlers_fire(bobbin_pool *pool) {
    for (cancel_handler *handler; (handler = handler_take_cancelled(pool));) handler_fire(handler);
}
