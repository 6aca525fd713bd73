/* `arrivals` and `waiting` hold a reference to each task, which passes to the pool with the grant of a slot. `granted`
 * holds none: a task leaves it before it finishes. */
#include "sched/queue.h"

#include "sched/cancel.h"
#include "sched/life.h"
#include "sched/staff.h"

#include <string.h>

int bobbin__queue_new(bobbin_pool *pool, bobbin_queue_options options, bobbin_queue **out) {
    size_t name_bytes = options.name ? strlen(options.name) + 1 : 0;
    bobbin_queue *self = bobbin__os_alloc_aligned(sizeof *self + options.concurrency * sizeof(unsigned) + name_bytes);
    if (!self) return BOBBIN_NO_MEMORY;
    memset(self, 0, sizeof *self);
    if (options.manual && !bobbin__os_beacon_open(&self->beacon)) {
        bobbin__os_free_aligned(self);
        return BOBBIN_NO_MEMORY;
    }
    if (options.name) options.name = memcpy(&self->free_slots[options.concurrency], options.name, name_bytes);
    self->options = options;
    self->pool = pool;
    pool_retain(pool);
    STORE(&self->references, QUEUE_OWNER, relaxed);
    list_init(&self->arrivals);
    list_init(&self->waiting);
    list_init(&self->granted);
    if (options.manual) {
        lock_take(&pool->watch.guard);
        list_append(&pool->watch.manual_queues, &self->in_pool);
        lock_drop(&pool->watch.guard);
    }
    *out = self;
    return 0;
}

static void queue_drop(bobbin_queue *self, uint64_t weight) {
    if (FETCH_SUB(&self->references, weight, acq_rel) != weight) return;
    bobbin__pool_release(self->pool);
    bobbin__os_free_aligned(self);
}

void bobbin__queue_release(bobbin_queue *self) {
    queue_drop(self, 1);
}

static task_turn *queue_turn(list_node *node) {
    return CONTAINER_OF(node, task_turn, node);
}

int bobbin__queue_poll_fd(bobbin_queue *self) {
    lock_take(&self->guard);
    if (!self->polled && self->waiting_count) bobbin__os_beacon_raise(&self->beacon);
    self->polled = true;
    lock_drop(&self->guard);
    return self->beacon.poll_fd;
}

static void queue_stop_waiting(bobbin_queue *self, task_turn *turn) {
    list_remove(&turn->node);
    if (self->options.manual && --self->waiting_count == 0 && self->polled) bobbin__os_beacon_lower(&self->beacon);
}

static void queue_collect(bobbin_queue *self) {
    lock_take(&self->door);
    list_splice(&self->waiting, &self->arrivals);
    if (list_is_empty(&self->waiting)) STORE(&self->backed_up, false, relaxed);
    lock_drop(&self->door);
}

static bobbin_task *queue_grant(bobbin_queue *self) {
    if (self->running == self->options.concurrency) return NULL;
    if (list_is_empty(&self->waiting) && LOAD(&self->backed_up, relaxed)) queue_collect(self);
    if (list_is_empty(&self->waiting)) return NULL;
    task_turn *turn = queue_turn(self->waiting.next);
    queue_stop_waiting(self, turn);
    list_append(&self->granted, &turn->node);
    turn->stage = TURN_GRANTED;
    turn->slot = self->free_slot_count ? self->free_slots[--self->free_slot_count] : self->running;
    self->running++;
    return turn->task;
}

static void queue_dispatch_and_unlock(bobbin_queue *self) {
    bobbin_task *task = self->options.manual ? NULL : queue_grant(self);
    /* With several slots, two grants could overtake each other once the lock is dropped. */
    bool in_order = self->options.concurrency > 1;
    if (task && in_order) bobbin__task_make_ready(task, true);
    lock_drop(&self->guard);
    if (task && !in_order) bobbin__task_make_ready(task, false);
}

/* A caller that finds the flag clear may go past the door: all that it could know to be there has been collected. */
static bool queue_lock_door_if_backed_up(bobbin_queue *self) {
    if (!LOAD(&self->backed_up, relaxed)) return false;
    lock_take(&self->door);
    if (LOAD(&self->backed_up, relaxed)) return true;
    lock_drop(&self->door);
    return false;
}

void bobbin__queue_enter(bobbin_task *task) {
    task_turn *turn = TASK_TURN(task);
    bobbin_queue *self = turn->queue;
    bool at_door = queue_lock_door_if_backed_up(self);
    if (!at_door) lock_take(&self->guard);
    /* A canceller claims first and takes both locks after, so one of the two sees the other. */
    if (state_is_taken(scope_state(&task->scope)) || LOAD(&self->destroyed, relaxed)) {
        lock_drop(at_door ? &self->door : &self->guard);
        bobbin__task_cancel(task, 0);
        bobbin__task_release(task);
        return;
    }
    list_append(at_door ? &self->arrivals : &self->waiting, &turn->node);
    turn->stage = TURN_WAITING;
    if (at_door) {
        lock_drop(&self->door);
        return;
    }
    if (self->options.manual) {
        if (self->waiting_count++ == 0 && self->polled) bobbin__os_beacon_raise(&self->beacon);
    } else if (self->waiting.next != &turn->node) {
        STORE(&self->backed_up, true, relaxed);
    }
    queue_dispatch_and_unlock(self);
}

static void queue_leave_and_unlock(bobbin_queue *self, bobbin_task *task) {
    task_turn *turn = TASK_TURN(task);
    turn_stage stage = turn->stage;
    turn->stage = TURN_NONE;
    if (stage == TURN_WAITING) queue_stop_waiting(self, turn);
    if (stage == TURN_GRANTED) {
        list_remove(&turn->node);
        self->free_slots[self->free_slot_count++] = turn->slot;
        self->running--;
    }
    queue_dispatch_and_unlock(self);
    if (stage == TURN_WAITING) bobbin__task_release(task);
}

void bobbin__queue_leave(bobbin_task *task) {
    bobbin_queue *self = TASK_TURN(task)->queue;
    lock_take(&self->guard);
    queue_leave_and_unlock(self, task);
}

void bobbin__queue_withdraw(bobbin_task *task) {
    bobbin_queue *self = TASK_TURN(task)->queue;
    lock_take(&self->guard);
    queue_collect(self);
    queue_leave_and_unlock(self, task);
}

static claimed queue_seize_from(list_node *list, uint64_t place) {
    LIST_EACH(node, list) {
        bobbin_task *task = queue_turn(node)->task;
        uint64_t before = scope_state(&task->scope) & place ? state_seize(&task->scope, true) : 0;
        if (before) return (claimed){task, before};
    }
    return (claimed){0};
}

claimed bobbin__queue_seize_oldest(bobbin_queue *self, uint64_t place) {
    lock_take(&self->guard);
    queue_collect(self);
    claimed taken = queue_seize_from(&self->granted, place);
    if (!taken.task) taken = queue_seize_from(&self->waiting, place);
    lock_drop(&self->guard);
    return taken;
}

typedef struct {
    bobbin_queue *queue;
    size_t at_most, ran;
} queue_batch;

static void queue_run_batch(void *arg) {
    queue_batch *batch = arg;
    bobbin_queue *self = batch->queue;
    bobbin_pool *pool = self->pool;
    pool_visit_begin(pool);
    lock_take(&self->guard);
    for (size_t left = self->waiting_count; left && batch->ran < batch->at_most; left--) {
        bobbin_task *task = queue_grant(self);
        if (!task) break;
        lock_drop(&self->guard);
        uint64_t before = state_seize(&task->scope, false);
        pick picked = {job_of_task(task), PICK_CLAIMED, before & ~TASK_STARTED};
        if (before)
            batch->ran += bobbin__run_nested(pool, picked, true);
        else
            bobbin__task_release(task);
        if (pool_is_forked(pool)) return;
        lock_take(&self->guard);
    }
    lock_drop(&self->guard);
    pool_visit_end(pool);
}

static void queue_end_batch(void *arg) {
    bobbin_queue *self = ((queue_batch *)arg)->queue;
    if (!pool_is_forked(self->pool)) bobbin__queue_release(self);
}

size_t bobbin__queue_run(bobbin_queue *self, size_t at_most) {
    queue_batch batch = {self, at_most, 0};
    queue_retain(self); /* a task may destroy the queue */
    bobbin__os_guard(queue_run_batch, queue_end_batch, &batch);
    queue_end_batch(&batch);
    return batch.ran;
}

static bool queue_cancel_waiting(bobbin_queue *self) {
    bool any = false;
    for (;; any = true) {
        bobbin_task *task = NULL;
        lock_take(&self->guard);
        LIST_EACH(node, &self->waiting) {
            if (state_is_taken(scope_state(&queue_turn(node)->task->scope))) continue;
            task = queue_turn(node)->task;
            task_retain(task);
            break;
        }
        lock_drop(&self->guard);
        if (!task) return any;
        bobbin__task_cancel(task, 0);
        bobbin__task_release(task);
    }
}

void bobbin__queue_close(bobbin_queue *self) {
    bobbin_pool *pool = self->pool;
    if (self->options.manual) {
        pool_visit_begin(pool);
        lock_take(&pool->watch.guard);
        list_remove(&self->in_pool);
        lock_drop(&pool->watch.guard);
        lock_take(&self->guard);
        STORE(&self->destroyed, true, relaxed);
        self->polled = false;
        bobbin__os_beacon_close(&self->beacon);
        lock_drop(&self->guard);
        pool_wake_waiters(pool, self);
        queue_cancel_waiting(self);
        pool_visit_end(pool);
    }
    queue_drop(self, QUEUE_OWNER - EXCHANGE(&self->retained, QUEUE_OWNER, relaxed));
}

bool bobbin__cancel_manual_tasks(bobbin_pool *pool) {
    list_node unvisited;
    list_init(&unvisited);
    bool any = false;
    lock_take(&pool->watch.guard);
    list_splice(&unvisited, &pool->watch.manual_queues);
    while (!list_is_empty(&unvisited)) {
        bobbin_queue *self = CONTAINER_OF(unvisited.next, bobbin_queue, in_pool);
        list_remove(&self->in_pool);
        list_append(&pool->watch.manual_queues, &self->in_pool);
        queue_retain(self);
        lock_drop(&pool->watch.guard);
        any |= queue_cancel_waiting(self);
        bobbin__queue_release(self);
        lock_take(&pool->watch.guard);
    }
    lock_drop(&pool->watch.guard);
    return any;
}
