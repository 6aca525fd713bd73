/* Forking: the caller offers one arm on its seat's fork stack, runs the other, and takes the first back unless a thief
 * has it. All of it lives on the caller's stack, and the caller does not return before the thief is done. */
#ifndef BOBBIN_SCHED_ARM_H
#define BOBBIN_SCHED_ARM_H

#include "sched/thread.h"

typedef struct {
    scope scope;
    bobbin_fn *fn;
    void *arg;
    context where;
    uint64_t fp_mode;
    plain_flag *owners_flag; /* NULL for a loop's */
} arm;

/* A thief prefetches this much from the arm on, so what the arm reads is best put there. */
enum { ARM_NEIGHBOUR_LINES = 4 };

typedef enum {
    FORK_SERIAL, /* nobody could help */
    FORK_HIDDEN, /* it should be over in a moment; the monitor calls for help if it is not */
    FORK_OPEN,
    FORK_TIMED, /* open; and if the first arm is tiny, the second one's joins are plain calls */
} fork_manner;

typedef struct {
    arm b; /* the caller sets fn and arg */
    bobbin_fn *a;
    void *a_arg;
    seat *home; /* may be NULL for FORK_SERIAL */
    fork_manner manner;
    frame *own_frame; /* one that the caller has pushed, and that is popped when the fork ends, or NULL */
    bool stolen;      /* out */
    bool offered, hid;
    int code;
} fork_plan;

/* Runs both arms, and returns a's code or else b's. The caller's frame must be of the seat's pool. */
int bobbin__fork(fork_plan *plan);
/* Runs an arm that the caller has stolen. */
void bobbin__arm_run(arm *self);

static ALWAYS_INLINE void fork_prepare(fork_plan *plan, seat *home, fork_manner manner, frame *own_frame) {
    plan->home = home;
    plan->manner = manner;
    plan->own_frame = own_frame;
}

/* After a hidden fork: did it last until a thief came or the monitor looked? Then it may not have been tiny. */
static ALWAYS_INLINE bool fork_was_noticed(fork_plan *plan) {
    return plan->stolen ||
           (plan->hid && LOAD(&plan->home->hidden_loops_seen, relaxed) == LOAD(&plan->home->hidden_loops, relaxed));
}

/* Pushes a frame that goes on with the caller's work, in the given pool. */
static ALWAYS_INLINE void frame_push_inherited(frame *self, bobbin_pool *pool) {
    frame *outer = bobbin__self.frame;
    frame_push(self, outer ? outer->where : (context){0});
    self->where.pool = pool;
    if (outer && outer->where.pool == pool) self->serves = outer->serves;
    STORE(own_plain_flag(), NULL, relaxed);
}

/* ---- loop.c ---- */
int bobbin__loop(bobbin_pool *pool, size_t count, bobbin_range_fn *body, void *arg, size_t grain, unsigned slots,
                 uintptr_t key);
/* For a loop's body: leaves out of the loop's measured cost this much time, which help could not have saved. */
void bobbin__loop_discount(uint64_t ns);
/* Stops the innermost loop of `where`, and all that is nested in it. */
void bobbin__loop_fail(const context *where, int code);

#endif
