/* A task's record: one cache line, followed by only those sections that its options need, its edges and its copy.
 *
 * A reference is held by its handles together, by each container that has an entry for the task (a deque, a ranked
 * list, a queue, an alarm, its edges together, the pool's list of open ends), and by the thread that has claimed it. */
#ifndef BOBBIN_SCHED_TASK_H
#define BOBBIN_SCHED_TASK_H

#include "core/alarms.h"
#include "core/dependants.h"
#include "core/rank.h"
#include "core/state.h"
#include "sched/pool.h"

#include <stdalign.h>

struct bobbin_task {
    scope scope;
    atomic_u32 handles;
    uint16_t shape;
    uint8_t size_class;
    rank rank;
    bobbin_fn *fn;
    void *arg;
    dependants dependants;
    alignas(16) list_node link; /* see TASK_LISTED and TASK_WATCHES */
};

/* Binds a task to its parent, its group, or the pool's open ends. */
typedef struct {
    alignas(16) scope *owner;
    bobbin_task *task;
    list_node watch; /* in the owner's watch list, while a cancel must be able to find the task */
} task_tie;

typedef struct {
    alignas(16) const char *name;
    void (*cleanup)(void *arg, int code);
    void (*destroy)(void *copy);
    uint64_t sample; /* if the wait to start is sampled: when it began; its weight is 2^(low bits - 1) */
} task_hooks;

typedef struct {
    alignas(16) atomic_u32 pending; /* unfinished predecessors */
    atomic_i32 code;                /* their failure */
} task_after;

typedef struct {
    alignas(16) alarm_node node;
    bobbin_task *task;
    uint64_t period_ns;
} task_alarm;

typedef enum { TURN_NONE, TURN_WAITING, TURN_GRANTED } turn_stage;
typedef struct {
    alignas(16) bobbin_queue *queue;
    bobbin_task *task;
    list_node node;
    unsigned slot;
    turn_stage stage; /* under the queue's lock */
} task_turn;

/* The shape says which sections follow, in this order, and holds the options that never change. */
enum {
    HAS_AFTER = 1 << 0,
    HAS_HOOKS = 1 << 1,
    HAS_GROUP = 1 << 2,
    HAS_PARENT = 1 << 3,
    HAS_OPEN_END = 1 << 4, /* only something outside the pool can make it ready: a promise, or a foreign `after` */
    HAS_DUE = 1 << 5,
    HAS_DEADLINE = 1 << 6,
    HAS_TURN = 1 << 7,
    SECTIONS_END = 1 << 8,
    IS_PROMISE = 1 << 8,
    IS_PERIODIC = 1 << 9,
    RUNS_ALWAYS = 1 << 10,
    HAD_HANDLE = 1 << 11,
    HAS_TIES = HAS_GROUP | HAS_PARENT,
};

static ALWAYS_INLINE size_t task_offset(unsigned shape, unsigned section) {
    unsigned before = shape & (section - 1);
    size_t ties = (size_t) !!(before & HAS_GROUP) + !!(before & HAS_PARENT) + !!(before & HAS_OPEN_END);
    size_t timers = (size_t) !!(before & HAS_DUE) + !!(before & HAS_DEADLINE);
    return sizeof(bobbin_task) + !!(before & HAS_AFTER) * sizeof(task_after) +
           !!(before & HAS_HOOKS) * sizeof(task_hooks) + ties * sizeof(task_tie) + timers * sizeof(task_alarm) +
           !!(before & HAS_TURN) * sizeof(task_turn);
}

static ALWAYS_INLINE void *task_section(bobbin_task *task, unsigned section) {
    return (char *)task + task_offset(task->shape, section);
}

/* For a section that the task has. */
#define TASK_AFTER(task) ((task_after *)task_section(task, HAS_AFTER))
#define TASK_HOOKS(task) ((task_hooks *)task_section(task, HAS_HOOKS))
#define TASK_TIE(task, which) ((task_tie *)task_section(task, which))
#define TASK_ALARM(task, which) ((task_alarm *)task_section(task, which))
#define TASK_TURN(task) ((task_turn *)task_section(task, HAS_TURN))
#define TASK_EDGES(task) ((edge *)task_section(task, SECTIONS_END))

/* Rounded up, so that the copy which follows is aligned for any type. */
static ALWAYS_INLINE size_t task_edge_bytes(size_t count) {
    return (count * sizeof(edge) + 15) / 16 * 16;
}

struct bobbin_group {
    OWN_LINE scope scope;
    OWN_LINE bobbin_pool *pool;
    bool fail_fast;
    list_node watched;
};
#define GROUP_ORPHANED ((uint64_t)1 << SCOPE_FIRST_OWN_BIT) /* the last member frees it */

static inline bobbin_pool *task_pool(bobbin_task *task) {
    return CONTAINER_OF(heap_of(task, task->size_class), bobbin_pool, heap);
}

/* A parent and a group are sure to be alive only while the task is unfinished. */
static inline bobbin_task *task_parent(bobbin_task *task) {
    return task->shape & HAS_PARENT ? CONTAINER_OF(TASK_TIE(task, HAS_PARENT)->owner, bobbin_task, scope) : NULL;
}

static inline bobbin_group *task_group(bobbin_task *task) {
    return task->shape & HAS_GROUP ? CONTAINER_OF(TASK_TIE(task, HAS_GROUP)->owner, bobbin_group, scope) : NULL;
}

static inline bobbin_queue *task_queue(bobbin_task *task) {
    return task->shape & HAS_TURN ? TASK_TURN(task)->queue : NULL;
}

static inline const char *task_name(bobbin_task *task) {
    return task->shape & HAS_HOOKS ? TASK_HOOKS(task)->name : NULL;
}

/* Is this the scope, or one of its direct members or children? Safe for a finished task. */
static inline bool task_is_in(bobbin_task *task, const scope *owner) {
    return &task->scope == owner || (task->shape & HAS_GROUP && TASK_TIE(task, HAS_GROUP)->owner == owner) ||
           (task->shape & HAS_PARENT && TASK_TIE(task, HAS_PARENT)->owner == owner);
}

/* Can the scope finish only after this unfinished task? */
static inline bool task_holds_up(bobbin_task *task, const scope *owner) {
    while (task && !task_is_in(task, owner)) task = task_parent(task);
    return task != NULL;
}

/* The code that a task takes from its predecessors in place of running, once they have all finished. */
static inline int task_inherited_failure(bobbin_task *task) {
    return (task->shape & (HAS_AFTER | RUNS_ALWAYS)) == HAS_AFTER ? LOAD(&TASK_AFTER(task)->code, relaxed) : 0;
}

static inline void task_retain(bobbin_task *task) {
    state_retain(&task->scope);
}

/* Marks a finished task's failure as heard, and returns its code. */
static inline int task_observe(bobbin_task *task) {
    int code = scope_code(&task->scope);
    if (UNLIKELY(code)) FETCH_OR(&task->scope.state, TASK_OBSERVED, relaxed);
    return code;
}

/* What is learnt about a task is filed under this. The name is not read, since it may be gone. */
static inline uintptr_t task_habit_key(bobbin_task *task) {
    return (uintptr_t)task->fn + (uintptr_t)task_name(task);
}

/* Should the pool move this task to the batch lane? A queue's tasks keep their order. */
static inline bool task_is_thought_long(bobbin_pool *pool, bobbin_task *task) {
    return pool_attention(pool) & ATTEND_HABITS && rank_lane(task->rank) == BOBBIN_LANE_AUTO &&
           !(task->shape & HAS_TURN) && habits_is_long(&pool->habits, task_habit_key(task));
}

enum { SAMPLE_WEIGHT_BITS = 15 };

static inline void task_start_sample(bobbin_task *task) {
    uint64_t *sample = task->shape & HAS_HOOKS ? &TASK_HOOKS(task)->sample : NULL;
    if (sample && *sample)
        *sample = (bobbin__os_now_ns() & ~(uint64_t)SAMPLE_WEIGHT_BITS) | (*sample & SAMPLE_WEIGHT_BITS);
}

/* A deque holds either a post, or a task with `what` 0. */
static inline job job_of_task(bobbin_task *task) {
    return (job){0, task};
}

/* Makes a record with its scope and sections unset. `home` is the caller's seat in the pool, or NULL. */
static ALWAYS_INLINE bobbin_task *task_new(bobbin_pool *pool, seat *home, unsigned shape, size_t more_bytes) {
    size_t bytes = task_offset(shape, SECTIONS_END) + more_bytes;
    unsigned size_class = heap_class_for(bytes);
    bobbin_task *task = LIKELY(home) ? heap_take(&pool->heap, &home->cache, size_class, bytes)
                                     : bobbin__heap_take_one(&pool->heap, size_class, bytes);
    if (UNLIKELY(!task)) return NULL;
    STORE(&task->handles, 1, relaxed);
    STORE(&task->dependants.newest, NULL, relaxed);
    if (shape & HAS_TIES) STORE(&task->scope.checked_epoch, LOAD(&pool->cancel_epoch, relaxed) - 1, relaxed);
    task->shape = (uint16_t)shape;
    task->size_class = (uint8_t)size_class;
    task->rank = 0;
    return task;
}

/* Gives the task a reference for the caller, and one for its handle if it has one. */
static ALWAYS_INLINE void task_open(bobbin_task *task, unsigned shape, uint64_t state) {
    scope_init(&task->scope, state | SCOPE_OPEN | (shape & HAD_HANDLE ? 2 : 1) * TASK_REFERENCE);
}

static inline void task_free(bobbin_task *task, seat *home) {
    if (LIKELY(home))
        heap_give(&home->cache, task, task->size_class);
    else
        bobbin__heap_give_one(task, task->size_class);
}

/* ---- task.c: how a task ends ---- */

void bobbin__task_release(bobbin_task *task);
/* Gives a post a record in the given state, or returns NULL. */
bobbin_task *bobbin__task_of_post(bobbin_pool *pool, job post, uint64_t state);
/* Frees the places that a claim took off the task; `before` is what the claim returned. */
void bobbin__task_free_places(bobbin_task *task, uint64_t before);
/* These take over the claimer's reference. */
void bobbin__task_returned(bobbin_task *task, int code);
void bobbin__task_end_unrun(bobbin_task *task, int code);
void bobbin__task_finish(bobbin_task *task);
void bobbin__group_leave(bobbin_group *group, uint64_t parts);

/* ---- ready.c: how a task becomes ready. Each takes over a reference. ---- */

/* Moves a task whose predecessors have finished through its delay and its queue, as far as it can go now. */
void bobbin__task_advance(bobbin_task *task);
void bobbin__task_advance_past_delay(bobbin_task *task);
/* Lets a worker have it. With `in_order` it starts after those that were made ready so before it. */
void bobbin__task_make_ready(bobbin_task *task, bool in_order);
/* For usual work that is ready already. `admitted`: it holds a place under the pool's capacity. */
void bobbin__task_enqueue(bobbin_pool *pool, seat *home, bobbin_task *task, bool admitted);

#endif
