/* A worker: a seat, and a thread that takes work from all the seats. */
#ifndef BOBBIN_SCHED_WORKER_H
#define BOBBIN_SCHED_WORKER_H

#include "core/fairness.h"
#include "core/growth.h"
#include "core/histogram.h"
#include "sched/task.h"
#include "sched/thread.h"

enum { WORKER_NAME_WORDS = 8 };

typedef enum { WAIT_TASK, WAIT_ANY, WAIT_GROUP, WAIT_ARM, WAIT_HANDLER, WAIT_POOL, WAIT_SHUTDOWN, WAIT_ROOM } wait_kind;

/* What a worker shows to the monitor and to dumps. All relaxed: a reader may get a mix of two moments. */
typedef struct {
    atomic_u64 runs;      /* jobs that it has taken for itself */
    atomic_word name_key; /* added to the function, for what is learnt; WORKER_UNLEARNABLE if the lane was given */
    atomic_flag8 named;
    atomic_u64 name[WORKER_NAME_WORDS]; /* a copy, zero-padded, since the task's may be freed under a reader */
    atomic_u64 busy_since_ns;           /* 0 while it has no work */
    atomic_u64 seen_run, seen_ns;       /* that run had begun by this time */
    atomic_word inner_fn;               /* the task that it runs inside a wait, or 0 */
    /* While it is MODE_WAITING: */
    atomic_u32 wait_kind;
    atomic_word wait_object, wait_fn;
    atomic_u64 wait_since_ns;
} worker_display;
#define WORKER_UNLEARNABLE UINTPTR_MAX

typedef struct worker {
    seat seat;

    /* Its own. */
    frame base;
    bobbin_task *next;  /* made ready by the task that just ended, to run at once without a trip through a queue */
    bobbin_group *owes; /* has not been told that `owed` members ended, since the worker goes on with more of them */
    uint64_t owed;
    bool between_tasks; /* no user code will run before its next pick, so the three above may be used */
    bool summoned;      /* it is counted as a searcher, or as arriving for IO */
    enum { LAGS_NONE, LAGS_LINE, LAGS_STACK } lags; /* where it last took work from right behind a submitter */
    uint32_t batch;                                 /* the most jobs to claim from a line at once */
    uint64_t claimed_ns;
    struct {
        deque *forks;
        const void *arm, *cursor;
    } last_fork;     /* a loop that repeats does so at the same addresses */
    uint32_t victim; /* where its last theft was */
    uint32_t crowded_searches;
    uint32_t turns;
    uint64_t turn_at_run;
    uintptr_t timed_key; /* a function thought long, which it has just run */
    uint64_t timed_from_ns;
    uintptr_t stack_halfway;
    ageing ages[LIST_LANES];
    lane_share share;
    uint64_t share_at_run;
    bool rummage_cut_short; /* for want of memory; the monitor reads it under the pool's lock, in MODE_WAITING */
    patience patience;
    worker_display display;

    /* Written under the pool's lock. */
    atomic_u32 mode;
    atomic_flag8 is_long;
    bool in_batch;          /* it is long because it took batch work; only it writes this */
    bool on_loan;           /* it is in_batch, and took the permit that is kept for short work */
    atomic_word blocked_fn; /* what it was running when it became MODE_LOOSE */
    atomic_u32 attention;
    atomic_flag8 asked_to_rummage;
    bool can_rummage;
    unsigned index;
    parker *parker;
    list_node node; /* among the sleepers or the leavers */

    /* The service thread's, but for the probe, which the worker sets under the pool's lock as it starts. */
    OWN_LINE os_thread *thread;
    os_probe probe;
    atomic_flag8 probed;
    worker_sample sample;
    uint64_t runs_counted;

    histogram waits[LANE_COUNT];
} worker;

static inline worker *worker_of(seat *home) {
    return home && home->is_worker ? CONTAINER_OF(home, worker, seat) : NULL;
}

/* Acquire pairs with the release in bobbin__set_mode(), for a sleeper that wakes without the lock. */
static inline worker_mode worker_mode_of(worker *self) {
    return (worker_mode)LOAD(&self->mode, acquire);
}

static inline void worker_attend(worker *self, uint32_t flag) {
    FETCH_OR(&self->attention, flag, release);
}

static inline void worker_note_sighting(worker *self, uint64_t run, uint64_t now_ns) {
    if (LOAD(&self->display.seen_run, relaxed) == run) return;
    STORE(&self->display.seen_run, run, relaxed);
    STORE(&self->display.seen_ns, now_ns, relaxed);
}

/* Something that a worker has taken to run. */
typedef struct {
    job job;
    enum { PICK_JOB, PICK_ADMITTED_JOB, PICK_CLAIMED, PICK_BATCH, PICK_ARM } kind; /* a batch pick is claimed too */
    uint64_t before; /* if claimed: what the claim returned */
} pick;

static ALWAYS_INLINE void frame_take_task(frame *self, bobbin_task *task) {
    STORE(&self->fn, (uintptr_t)task->fn, relaxed);
    STORE(&self->arg, task->arg, relaxed);
    STORE(&self->task, task, relaxed);
    self->serves = &task->scope;
    self->where.rank = task->rank;
}

/* ---- worker.c ---- */
void bobbin__worker_main(void *arg);
/* Does what the calling worker, if it is one, has put off. Must come before any call to the user between tasks. */
void bobbin__worker_settle(void);

/* ---- idle.c ---- */
/* Finds the worker's next job, searching and sleeping for as long as that takes. False if it must end. */
bool bobbin__find_work(worker *self, pick *out);

/* ---- search.c ---- */
/* Takes from the worker's own queues, newest first. */
static ALWAYS_INLINE bool worker_take_own(worker *self, pick *out) {
    out->kind = PICK_JOB;
    if (deque_pop(&self->seat.stack, &out->job)) return true;
    out->kind = PICK_ADMITTED_JOB;
    return deque_shift(&self->seat.line, &out->job);
}
/* Takes the work that an active worker should do next, from anywhere. */
bool bobbin__choose(worker *self, pick *out);
/* Asks for all that stealing the same fork again would touch, so that those transfers overlap. */
void bobbin__prefetch_last_fork(worker *self);
bool bobbin__take_ranked(worker *self, list_lane lane, pick *out);
/* Takes any seat's oldest submitted job, for a caller that is no thief by trade and so must hold the pool's lock. */
bool bobbin__take_from_seat(seat *victim, pick *out);

/* ---- run.c ---- */
/* Starts a claimed task if it should start. Otherwise ends it, and returns false. */
bool bobbin__begin(bobbin_task *task, uint64_t before, worker *runner);
/* Runs a post or a claimed task in a frame of its own, on any thread, and returns whether it started. If `visiting`,
 * the caller is on a visit, which is ended here only if the task ends the thread. */
bool bobbin__run_nested(bobbin_pool *pool, pick picked, bool visiting);
/* Ends what was picked, without running it. */
void bobbin__end_unrun(bobbin_pool *pool, pick picked, int code);
/* Ends the task of a frame whose function has returned, and leaves the frame with none. */
void bobbin__frame_returned(frame *self, int code);
/* The running task's record, made now if it is a post. Returns 0, BOBBIN_INVALID or BOBBIN_NO_MEMORY. */
int bobbin__running_parent(bobbin_pool *pool, bobbin_task **out);

#endif
