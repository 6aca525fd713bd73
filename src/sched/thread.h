/* What each thread knows about itself: its seats, and the frames of the work on its stack. */
#ifndef BOBBIN_SCHED_THREAD_H
#define BOBBIN_SCHED_THREAD_H

#include "core/patience.h"
#include "core/scope.h"
#include "sched/pool.h"

#ifndef BOBBIN_THREAD_LOCAL
#define BOBBIN_THREAD_LOCAL _Thread_local
#endif

/* A loop's failure stops it and all that is nested in it. */
typedef struct loop_scope {
    scope scope;
    struct loop_scope *outer;
} loop_scope;

/* What running code belongs to. Join arms and ranges take a copy to whichever thread runs them. */
typedef struct {
    bobbin_pool *pool;
    struct frame *origin; /* the frame of the task, if there is one */
    loop_scope *loop;
    rank rank;
} context;

typedef struct {
    list_node node; /* in the pool's handlers, until that pool finds it cancelled */
    bobbin_pool *pool;
    struct cancel_handler *handler;
} handler_entry;

typedef struct cancel_handler {
    handler_entry entries[2];
    unsigned entry_count;
    atomic_flag8 taken; /* by the one thread that fires it */
    const context *where;
    void (*fn)(void *);
    void *arg;
    ATOMIC(struct thread_state *) firing_on;
} cancel_handler;

/* The few parts of a frame that most tasks never use, and that must be undone if one does. */
enum { FRAME_HAS_HANDLER = 1, FRAME_HAS_KIN = 2, FRAME_IS_BLOCKING = 4 };

/* A task, a stolen arm, a loop, or the outermost join of a thread that is not in the pool. */
typedef struct frame {
    context where;
    struct frame *outer;
    atomic_word fn; /* of a task that is running, else 0; the monitor and dumps read these two */
    ATOMIC(void *) arg;
    ATOMIC(bobbin_task *) task; /* a post gets one with its first child */
    const scope *serves; /* its task or stolen arm: marks its forks as ones that a waiter for that may help with */
    unsigned fork_depth;
    bool newest_is_join; /* of the arms that this frame has offered and not taken back */
    unsigned used;
    unsigned blocking_depth;
    bool gave_permit, visiting;
    uint32_t kin_from; /* where on the worker's stack its first child or group member went */
    cancel_handler handler;
    list_node as_waiter; /* if it is visiting: in its pool's waiting_visitors, while its thread waits on `sleeper` */
    parker *sleeper;
} frame;

enum { THREAD_VISITS_KEPT = 4 };

typedef struct thread_state {
    seat *last_seat;       /* the one last used, which is nearly always the one wanted */
    frame *frame;          /* the innermost, or NULL */
    struct worker *worker; /* if it is one */
    bobbin_pool *serves;   /* if it is a worker or a service thread */
    seat *outside_seats;
    parker parker;
    patience patience;
    uint32_t trace_track; /* if it is no worker of the traced pool; 0 until it needs one */
    /* These are held up by any hook that the thread calls, so the hook must not wait for them. */
    bobbin_task *ending;
    bobbin_pool *visited[THREAD_VISITS_KEPT]; /* outermost first, and NULL from `visits` up */
    unsigned visits;
} thread_state;

extern BOBBIN_THREAD_LOCAL thread_state bobbin__self;

/* ---- seat.c ---- */

enum { SEAT_OUTSIDE = -1 };
/* Makes a worker with its seat, or an outside thread's seat. Under the pool's lock. */
seat *bobbin__seat_new(bobbin_pool *pool, int worker_index);
seat *bobbin__seat_find(bobbin_pool *pool);
/* Finds the caller's seat or gives it one. Returns 0, BOBBIN_CLOSED or BOBBIN_NO_MEMORY. */
int bobbin__seat_take(bobbin_pool *pool, seat **out);
/* Gives up the caller's seats in pools that have ended. */
void bobbin__seats_tidy(void);
/* Gives up a thread's seats, from the first, as the thread ends. */
void bobbin__seats_leave(void *first);

/* The caller's seat in the pool, or NULL. */
static ALWAYS_INLINE seat *seat_if_any(bobbin_pool *pool) {
    seat *last = bobbin__self.last_seat;
    return LIKELY(last && last->pool == pool) ? last : bobbin__seat_find(pool);
}

static ALWAYS_INLINE int seat_take(bobbin_pool *pool, seat **out) {
    seat *last = bobbin__self.last_seat;
    if (LIKELY(last && last->pool == pool)) {
        *out = last;
        return 0;
    }
    seat *taken = NULL;
    int code = bobbin__seat_take(pool, &taken);
    *out = taken;
    return code;
}

/* ---- frame.c ---- */

/* bobbin.h's bobbin_plain_joins, as the atomic that thieves clear. */
typedef ATOMIC(bobbin_pool *) plain_flag;
#if defined(BOBBIN_NO_INLINE) || defined(_WIN32)
extern BOBBIN_THREAD_LOCAL bobbin_pool *bobbin_plain_joins;
#endif

static ALWAYS_INLINE plain_flag *own_plain_flag(void) {
    return (plain_flag *)&bobbin_plain_joins;
}

/* Announced blocking, which nests. */
void bobbin__frame_block(frame *self);
void bobbin__frame_unblock(frame *self);
void bobbin__frame_undo(frame *self);
/* Is the caller inside one of the pool's tasks, or otherwise something that the pool's end would wait for? */
bool bobbin__is_inside(bobbin_pool *pool);

static ALWAYS_INLINE void frame_push(frame *self, context where) {
    self->where = where;
    self->outer = bobbin__self.frame;
    STORE(&self->fn, 0, relaxed);
    STORE(&self->task, NULL, relaxed);
    self->serves = NULL;
    self->fork_depth = self->used = 0;
    self->visiting = self->newest_is_join = false;
    bobbin__self.frame = self;
}

static ALWAYS_INLINE void frame_pop(frame *self) {
    if (UNLIKELY(self->used)) bobbin__frame_undo(self);
    bobbin__self.frame = self->outer;
}

/* The record of the running task, if there is one and it has one. Acquire pairs with bobbin__running_parent(). */
static inline bobbin_task *context_task(const context *where) {
    return where->origin ? LOAD(&where->origin->task, acquire) : NULL;
}

#endif
