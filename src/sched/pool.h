/* A pool's shared state, and the seats of the threads that use it.
 *
 * Locks are taken in this order: a queue's two, then the timers' or the ranked lists', then the pool's, then the
 * gate's, a deque's, a lot's or the heap's. Under the watch lock only a lot's is taken. None is held across a call to
 * the user. */
#ifndef BOBBIN_SCHED_POOL_H
#define BOBBIN_SCHED_POOL_H

#include "bobbin.h"
#include "core/alarms.h"
#include "core/habits.h"
#include "core/patience.h"
#include "core/rank.h"
#include "core/settings.h"
#include "sync/crew.h"
#include "sync/deque.h"
#include "sync/gate.h"
#include "sync/lot.h"
#include "sync/roster.h"

typedef enum {
    COUNT_SUBMITTED,
    COUNT_DEQUEUED, /* started, or ended unrun */
    COUNT_COMPLETED,
    COUNT_FAILED,
    COUNT_CANCELLED,
    COUNT_DROPPED,
    COUNT_REJECTED,
    COUNT_STEALS,
    COUNT_BUSY_NS,
    COUNT_KINDS
} counter;

enum { LOOP_MEMORIES = 8 };
/* What a thread has measured of a loop's body. */
typedef struct {
    uintptr_t key;
    float item_ns;
    float head_start_ns;    /* how much more work than a helper the caller takes, so that all end together */
    unsigned trusted_calls; /* before it is measured again */
} loop_memory;

/* A thread's place in a pool. A worker has one, and so has each outside thread that has handed work over; that one is
 * passed on, with whatever it holds, when its thread ends. A seat lives as long as its pool. */
typedef struct seat {
    deque forks; /* a stack of join arms, kept apart so that a join finds its own on top */
    deque stack; /* what a worker's tasks submit */
    deque line;  /* admitted work: what an outside thread submits, or the batch that a worker has claimed */

    OWN_LINE roster_entry entry;
    bool is_worker;
    bobbin_pool *pool;
    struct seat *next_in_pool;
    atomic_flag8 forks_hidden; /* they are a small loop's, and only the monitor may call for help */

    OWN_LINE gate_account account;
    int until_sample;
    unsigned sample_shift;
    uint64_t sampled_ns;
    patience lull; /* for a busy worker to come back, before another is woken */
    atomic_u64 counts[COUNT_KINDS];
    atomic_u32 hidden_loops;
    atomic_u32 hidden_loops_seen; /* by the monitor */
    struct seat *next_owned;      /* among its thread's seats, or the pool's spare ones */
    heap_cache cache;
    loop_memory loops[LOOP_MEMORIES];
} seat;

/* What a worker is doing, as far as the right to a core goes. Only MODE_ACTIVE holds a permit. */
typedef enum {
    MODE_VACANT,   /* there is no thread */
    MODE_IDLE,     /* asleep, until it is summoned */
    MODE_LEAVING,  /* ending, and not yet joined */
    MODE_STARTING, /* started for min_threads */
    MODE_WAITING,  /* in one of bobbin's waits */
    MODE_ACTIVE,
    MODE_IO,
    MODE_BLOCKED, /* it said so */
    MODE_LOOSE,   /* the monitor found it blocked; it goes on without a permit while it runs the same function */
    MODE_COUNT
} worker_mode;

/* What sends a worker off its fast path between tasks. */
enum {
    ATTEND_RANKED = 1 << 0,      /* a ranked list has immediate or batch work */
    ATTEND_EXCESS = 1 << 1,      /* more permits or threads than are allowed */
    ATTEND_IO_UNSERVED = 1 << 2, /* IO work waits, and there is no thread to be had */
    ATTEND_DISCARD = 1 << 3,
    ATTEND_FORKED = 1 << 4,
    ATTEND_TURN = 1 << 5,   /* one worker's: give the oldest work a turn */
    ATTEND_REVIEW = 1 << 6, /* one worker's: it is long, or not MODE_ACTIVE */
    ATTEND_BEFORE_PICK = (1 << 7) - 1,
    ATTEND_HABITS = 1 << 7, /* some function is known to run long */
    ATTEND_TRACE = 1 << 8,
    ATTEND_QUIET_WANTED = 1 << 9,
    ATTEND_ROOM_WANTED = 1 << 10,
    ATTEND_LOOP_WATCH = 1 << 11, /* the monitor is looking out for hidden loops */
};

typedef enum { PHASE_OPEN, PHASE_DRAINING, PHASE_DISCARDING } pool_phase;

typedef enum { LIST_IMMEDIATE, LIST_BATCH, LIST_IO, LIST_LANES } list_lane;

/* Ready tasks that are not usual work, or that had to be set aside. */
typedef struct {
    lock guard;
    atomic_u64 occupied; /* a bit for each list that is not empty */
    atomic_u32 io_count;
    atomic_u32 additions;
    list_node lists[LIST_LANES * PRIORITY_COUNT];
} ranked_lists;

typedef struct {
    lock guard;
    uint64_t service_wakes_ns;
    alarms delays, deadlines;
} pool_timers;

/* What a cancel must be able to find. */
typedef struct {
    lock guard;
    list_node open_ends, handlers, manual_queues;
} pool_watch;

/* The state of the default error handler. */
typedef struct {
    lock guard;
    uint64_t window_ns, suppressed, discarded;
    unsigned lines;
    bool drain_cancelled; /* the service thread's: a drain has ended work that could not run */
} pool_reports;

enum { POOL_DEFERRED_WAKES = 4 };

/* Who does what. All under the guard; the atomics may be read without it. */
typedef struct {
    lock guard;
    pool_size size;
    atomic_u32 in_mode[MODE_COUNT]; /* counting threads that are wanted and not yet started */
    atomic_u32 threads;             /* likewise */
    atomic_u32 alive, peak_threads;
    unsigned wanted[MODE_COUNT]; /* for the service thread to start */
    unsigned io_arriving;        /* summoned for IO, and yet to take a task */
    unsigned loans;              /* active workers that are `on_loan` */
    unsigned quiet_waiters, room_waiters;
    list_node sleepers; /* newest first */
    list_node leavers;
    list_node waiting_visitors; /* frames */
    seat *spare_seats;
    uint64_t refused_until_ns, refused_since_ns; /* after a thread failed to start */
    uint64_t trim_at_ns;
    bool monitoring, system_refused;
    bool destroying, detached, stopped, shutdown_timed_out;
    bool announce_quiet;
    unsigned deferred_count;
    parker *deferred[POOL_DEFERRED_WAKES]; /* to wake once the guard is dropped */
} pool_staff;

struct bobbin_pool {
    /* Read for every task, and seldom written. */
    atomic_u32 attention;
    atomic_u32 cpus;
    atomic_u32 long_running, batch_running; /* active workers that are long, and those of them with batch work */
    atomic_u32 phase;
    atomic_u32 cancel_epoch;
    atomic_flag8 ended; /* the service thread is done, and the user's hooks may be gone */
    bool is_shared;
    roster roster;
    ATOMIC(seat *) seats;

    OWN_LINE crew crew;
    OWN_LINE atomic_u64 visitors; /* the low half counts visits in progress, and the high half those that ended */
    atomic_u32 references; /* its owner, groups, queues, outside seats and calls that wait; tasks hold the heap */
    atomic_u64 counts[COUNT_KINDS]; /* by threads with no seat */
    OWN_LINE pool_staff staff;
    OWN_LINE ranked_lists ranked;
    OWN_LINE gate gate;
    OWN_LINE heap heap;
    OWN_LINE pool_timers timers;
    OWN_LINE pool_watch watch;
    OWN_LINE habits habits;
    lot lot;
    pool_reports reports;

    bobbin_pool_options options;
    os_thread *service;
    parker service_parker;
    ATOMIC(struct trace *) trace;
    list_node in_process;
    char name[];
};

static inline uint32_t pool_attention(bobbin_pool *pool) {
    return LOAD(&pool->attention, relaxed);
}

/* Writes only a change, since every worker reads the word for every task. */
static inline void pool_attend(bobbin_pool *pool, uint32_t flag, bool on) {
    if (!!(pool_attention(pool) & flag) == on) return;
    if (on)
        FETCH_OR(&pool->attention, flag, seq_cst);
    else
        FETCH_AND(&pool->attention, ~flag, seq_cst);
}

/* In the child of a fork its locks may be held for good, so nothing else of it may be touched. */
static inline bool pool_is_forked(bobbin_pool *pool) {
    return (pool_attention(pool) & ATTEND_FORKED) != 0;
}

static inline bool pool_is_open(bobbin_pool *pool) {
    return LOAD(&pool->phase, seq_cst) == PHASE_OPEN;
}

static inline unsigned pool_cpus(bobbin_pool *pool) {
    return LOAD(&pool->cpus, relaxed);
}

static inline unsigned pool_in_mode(bobbin_pool *pool, worker_mode mode) {
    return LOAD(&pool->staff.in_mode[mode], relaxed);
}

static inline void pool_retain(bobbin_pool *pool) {
    FETCH_ADD(&pool->references, 1, relaxed);
}

static inline void pool_wake_waiters(bobbin_pool *pool, const void *address) {
    bobbin__lot_wake(&pool->lot, (uintptr_t)address, true);
}

/* Acquire pairs with the release in bobbin__seat_new(). */
#define EACH_SEAT(each, pool) for (seat * (each) = LOAD(&(pool)->seats, acquire); (each); (each) = (each)->next_in_pool)

static inline seat *pool_listed_seat(bobbin_pool *pool, uint32_t index) {
    return CONTAINER_OF(roster_at(&pool->roster, index), seat, entry);
}

/* `home` is the caller's seat in the pool, or NULL. */
static inline void pool_count(bobbin_pool *pool, seat *home, counter which) {
    if (LIKELY(home))
        BUMP(&home->counts[which], 1);
    else
        FETCH_ADD(&pool->counts[which], 1, relaxed);
}

/* A submit is counted before anything can see its task, so one that is then taken back must undo that. */
static inline void seat_uncount_submit(seat *home) {
    BUMP(&home->counts[COUNT_SUBMITTED], UINT64_MAX);
}

static inline counter counter_for_code(int code) {
    if (LIKELY(code == 0)) return COUNT_COMPLETED;
    return code == BOBBIN_CANCELLED ? COUNT_CANCELLED : code == BOBBIN_DROPPED ? COUNT_DROPPED : COUNT_FAILED;
}

#endif
