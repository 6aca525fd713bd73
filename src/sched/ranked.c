/* A task in a list may have been claimed by someone who has yet to withdraw it. Until then it cannot finish, so under
 * the lock its parent and its ancestors are alive. */
#include "sched/ranked.h"

#include "sched/staff.h"

enum { RANKED_LISTS = LIST_LANES * PRIORITY_COUNT, RANKED_FIRST_IO = LIST_IO * PRIORITY_COUNT, RANKED_GLANCE = 16 };

void bobbin__ranked_init(ranked_lists *self) {
    for (unsigned i = 0; i < RANKED_LISTS; i++) list_init(&self->lists[i]);
}

static bobbin_task *ranked_task(list_node *node) {
    return CONTAINER_OF(node, bobbin_task, link);
}

static void ranked_set_occupied(bobbin_pool *pool, uint64_t occupied) {
    if (occupied == LOAD(&pool->ranked.occupied, relaxed)) return;
    /* The submitter's fence in sync/crew.h. A list that was not empty has had one, and is not emptied unseen. */
    STORE(&pool->ranked.occupied, occupied, seq_cst);
    pool_attend(pool, ATTEND_RANKED, occupied & (((uint64_t)1 << RANKED_FIRST_IO) - 1));
}

static bool ranked_is_io(bobbin_task *task) {
    return rank_lane(task->rank) == BOBBIN_LANE_IO && !(scope_state(&task->scope) & TASK_DOOMED);
}

static unsigned ranked_index(bobbin_pool *pool, bobbin_task *task) {
    uint64_t state = scope_state(&task->scope);
    if (state & TASK_DOOMED) return LEVEL_USUAL;
    bool batch = rank_lane(task->rank) == BOBBIN_LANE_BATCH || task_is_thought_long(pool, task);
    list_lane lane = ranked_is_io(task) ? LIST_IO : batch ? LIST_BATCH : LIST_IMMEDIATE;
    return lane * PRIORITY_COUNT + (state & TASK_URGENT ? PRIORITY_COUNT - 1 : rank_level(task->rank));
}

/* TASK_DOOMED is set only on a task that is in no list, so ranked_is_io() holds still between these two. */
static void ranked_link(bobbin_pool *pool, bobbin_task *task) {
    ranked_lists *self = &pool->ranked;
    unsigned index = ranked_index(pool, task);
    if (UNLIKELY(scope_state(&task->scope) & TASK_URGENT))
        list_prepend(&self->lists[index], &task->link);
    else
        list_append(&self->lists[index], &task->link);
    if (ranked_is_io(task)) FETCH_ADD(&self->io_count, 1, seq_cst);
    BUMP(&self->additions, 1);
    ranked_set_occupied(pool, LOAD(&self->occupied, relaxed) | (uint64_t)1 << index);
}

static void ranked_unlink(bobbin_pool *pool, bobbin_task *task) {
    ranked_lists *self = &pool->ranked;
    list_node *neighbour = task->link.next;
    list_remove(&task->link);
    if (ranked_is_io(task)) FETCH_SUB(&self->io_count, 1, relaxed);
    if (list_is_empty(neighbour))
        ranked_set_occupied(pool, LOAD(&self->occupied, relaxed) & ~((uint64_t)1 << (neighbour - self->lists)));
}

static void ranked_remove(bobbin_pool *pool, bobbin_task *task) {
    ranked_unlink(pool, task);
    /* Release hands the link over to a claimer that finds the flag clear, and so does not take the lock. */
    FETCH_AND(&task->scope.state, ~TASK_LISTED, release);
}

void bobbin__ranked_add(bobbin_pool *pool, bobbin_task *task) {
    lock_take(&pool->ranked.guard);
    bool added = !(scope_state(&task->scope) & TASK_LISTED) && state_offer(&task->scope, TASK_READY | TASK_LISTED);
    bool io = added && ranked_is_io(task);
    if (added) ranked_link(pool, task);
    lock_drop(&pool->ranked.guard);
    if (!added)
        bobbin__task_release(task);
    else if (io)
        bobbin__rebalance(pool);
    else
        staff_notify(pool);
}

void bobbin__ranked_hurry(bobbin_pool *pool, bobbin_task *task) {
    lock_take(&pool->ranked.guard);
    uint64_t before = FETCH_OR(&task->scope.state, TASK_URGENT, acquire);
    if (before & TASK_LISTED) {
        ranked_unlink(pool, task);
        ranked_link(pool, task);
    }
    lock_drop(&pool->ranked.guard);
    if (before & TASK_LISTED) {
        bobbin__rebalance(pool);
    } else if ((before & (TASK_READY | TASK_URGENT)) == TASK_READY && !(task->shape & IS_PERIODIC)) {
        task_retain(task);
        bobbin__ranked_add(pool, task);
    }
}

void bobbin__ranked_withdraw(bobbin_pool *pool, bobbin_task *task) {
    lock_take(&pool->ranked.guard);
    ranked_remove(pool, task);
    lock_drop(&pool->ranked.guard);
    bobbin__task_release(task);
}

/* If another has claimed the task, it stays for that one to withdraw. */
static claimed ranked_claim(bobbin_pool *pool, bobbin_task *task) {
    uint64_t before = state_claim(&task->scope, false);
    if (before) ranked_remove(pool, task);
    return (claimed){before ? task : NULL, before};
}

claimed bobbin__ranked_take(bobbin_pool *pool, list_lane lane, unsigned level) {
    list_node *list = &pool->ranked.lists[lane * PRIORITY_COUNT + level];
    claimed taken = {0};
    bool moved = false;
    lock_take(&pool->ranked.guard);
    for (list_node *node = list->next, *next; node != list && !taken.task; node = next) {
        bobbin_task *task = ranked_task(node);
        next = node->next;
        if (lane == LIST_IMMEDIATE && task_is_thought_long(pool, task) && !(scope_state(&task->scope) & TASK_DOOMED)) {
            ranked_unlink(pool, task);
            ranked_link(pool, task);
            moved = true;
        } else {
            taken = ranked_claim(pool, task);
        }
    }
    lock_drop(&pool->ranked.guard);
    if (moved) staff_notify(pool);
    return taken;
}

claimed bobbin__ranked_take_admitted(bobbin_pool *pool) {
    claimed taken = {0};
    lock_take(&pool->ranked.guard);
    for (unsigned i = 0; i < RANKED_LISTS && !taken.task; i++) {
        list_node *list = &pool->ranked.lists[(LIST_LANES - 1 - i % LIST_LANES) * PRIORITY_COUNT + i / LIST_LANES];
        LIST_EACH(node, list) {
            if (scope_state(&ranked_task(node)->scope) & TASK_ADMITTED) taken = ranked_claim(pool, ranked_task(node));
            if (taken.task) break;
        }
    }
    lock_drop(&pool->ranked.guard);
    return taken;
}

/* Moves the scope's tasks to the end, oldest last, so that glances find the rest without another pass. */
static void ranked_gather(list_node *list, const scope *whole) {
    list_node found;
    list_init(&found);
    for (list_node *node = list->next, *next; node != list; node = next) {
        next = node->next;
        if (!task_holds_up(ranked_task(node), whole)) continue;
        list_remove(node);
        list_prepend(&found, node);
    }
    list_splice(list, &found);
}

claimed bobbin__ranked_take_part_of(bobbin_pool *pool, const scope *whole, bool thorough) {
    claimed taken = {0};
    if (!LOAD(&pool->ranked.occupied, relaxed)) return taken;
    lock_take(&pool->ranked.guard);
    for (uint64_t left = LOAD(&pool->ranked.occupied, relaxed); left && !taken.task;) {
        unsigned index = 63U - (unsigned)__builtin_clzll(left);
        list_node *list = &pool->ranked.lists[index];
        left ^= (uint64_t)1 << index;
        if (thorough) ranked_gather(list, whole);
        list_node *node = list->prev;
        for (unsigned looks = 0; node != list && looks < RANKED_GLANCE; looks++, node = node->prev) {
            if (task_holds_up(ranked_task(node), whole)) taken = ranked_claim(pool, ranked_task(node));
            if (taken.task) break;
        }
    }
    lock_drop(&pool->ranked.guard);
    return taken;
}
