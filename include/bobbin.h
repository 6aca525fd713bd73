/* bobbin: a thread pool and task runtime for C. This header is the specification.
 * SPDX-License-Identifier: MIT */

/** @file
 * The whole interface of bobbin.
 *
 * A call that can fail returns 0 or one of the BOBBIN_ codes. A task returns 0 or any code of its own, and that
 * code reaches whoever waits, so `return bobbin_wait(t);` passes failure and cancellation up.
 *
 * Any thread may make any call unless its entry says otherwise. Where work is handed over, a NULL pool is the
 * running task's pool or, outside a task, one pool shared by the process. Destroying or releasing NULL does
 * nothing; any other call refuses a NULL object with BOBBIN_INVALID, false or NULL.
 *
 * Hooks may call the library. A `cleanup`, or a `destroy` as its task ends, counts as that task when it waits; and a
 * hook that the pool's end would wait for counts as one of the pool's own tasks.
 *
 * NULL options and zero fields select defaults. `reserved` must be zero. Times are durations in nanoseconds, on the
 * monotonic clock. */
#ifndef BOBBIN_H
#define BOBBIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define BOBBIN_VERSION_MAJOR 0 /**< Rises when the interface breaks. */
#define BOBBIN_VERSION_MINOR 1 /**< Rises when it grows. */
#define BOBBIN_VERSION_PATCH 0 /**< Rises with fixes. */

/** @cond */
#if defined(_WIN32) && defined(BOBBIN_BUILDING_DLL)
#define BOBBIN_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define BOBBIN_API __attribute__((visibility("default")))
#else
#define BOBBIN_API
#endif

#ifdef __GNUC__
#define BOBBIN_MUST_CHECK __attribute__((warn_unused_result))
#else
#define BOBBIN_MUST_CHECK
#endif
/** @endcond */

#ifdef __cplusplus
extern "C" {
#endif

/** @defgroup bobbin_codes Codes and times
 * @{ */

/** The library's own codes. */
enum {
    BOBBIN_CANCELLED = -7001, /**< The task was cancelled, or discarded by a shutdown. */
    BOBBIN_TIMEOUT = -7002,   /**< The time limit passed. */
    BOBBIN_FULL = -7003,      /**< The pool or queue is at capacity, and its policy is BOBBIN_REJECT. */
    BOBBIN_DROPPED = -7004,   /**< BOBBIN_DROP_OLDEST removed the task to make room. */
    BOBBIN_CLOSED = -7005,    /**< The pool is shut down, or was inherited through fork(). */
    BOBBIN_INVALID = -7006,   /**< An argument or a setting is wrong. Nothing was done. */
    BOBBIN_NO_MEMORY = -7007, /**< Memory or descriptors ran out. */
    BOBBIN_NO_THREAD = -7008, /**< The system refused a thread. */
    BOBBIN_DEADLOCK = -7009,  /**< The call would wait for its own caller. */
    BOBBIN_ABORTED = -7010,   /**< The task ended its thread, or a promise was abandoned. */
    BOBBIN_STALLED = -7011,   /**< To on_error only: work is ready, and every thread allowed is waiting. */
    BOBBIN_IO_ERROR = -7012,  /**< Writing to the stream failed. */
    BOBBIN_EXCEPTION = -7013  /**< A C++ task threw; see bobbin.hpp. */
};

/** No time limit. */
#define BOBBIN_FOREVER UINT64_MAX
/** `n` milliseconds as nanoseconds; `n` may be a fraction. */
#define BOBBIN_MS(n) ((uint64_t)((n)*1e6))

/** The most that `cpus`, `min_threads`, `max_threads` or a loop's `slots` may be. */
#define BOBBIN_THREAD_LIMIT 32767
/** The most that a task's `copy` or a thread's `stack_size` may be: 1 GiB. */
#define BOBBIN_SIZE_LIMIT ((size_t)1 << 30)
/** The most that a task's `after_count` or a queue's `concurrency` may be. */
#define BOBBIN_COUNT_LIMIT ((size_t)1 << 26)

/** Describes a code in a static string. Never NULL, whatever the code. */
BOBBIN_API const char *bobbin_strerror(int code);

/** @} */

typedef struct bobbin_pool bobbin_pool;   /**< Threads, and the work that waits for them. */
typedef struct bobbin_task bobbin_task;   /**< A counted handle to a task or a promise. */
typedef struct bobbin_group bobbin_group; /**< Tasks to wait for, or cancel, together. */
typedef struct bobbin_queue bobbin_queue; /**< Tasks that start in order, a limited number at once. */
typedef int bobbin_fn(void *arg);         /**< A task's function: returns 0, or a code that says why it failed. */

/** @defgroup bobbin_pools Pools
 * @{ */

/** What a submit from outside the pool does at capacity. BOBBIN_DROP_OLDEST waits for room if every place is held by a
 * task that is delayed, waits for others, or waits in another queue. */
typedef enum {
    BOBBIN_BLOCK = 1,   /**< Wait for room. */
    BOBBIN_REJECT,      /**< Return BOBBIN_FULL. */
    BOBBIN_CALLER_RUNS, /**< Run the task in the submitter. A queue's task waits for room, to keep its order. */
    BOBBIN_DROP_OLDEST  /**< End this submitter's oldest waiting task, or else another's, with BOBBIN_DROPPED. */
} bobbin_overflow;

/** What a shutdown does with accepted work. */
typedef enum {
    BOBBIN_DRAIN = 1, /**< Run it, and whatever tasks on the pool's workers add. */
    BOBBIN_DISCARD    /**< Cancel running tasks, and end the unstarted ones with BOBBIN_CANCELLED. */
} bobbin_shutdown_mode;

/** Settings for bobbin_pool_create(). */
typedef struct {
    /** Names the threads and the metrics; copied. Default "bobbin". */
    const char *name;
    /** Cores to keep busy, cut by `max_threads`. Default: BOBBIN_CPUS in the environment, or else the affinity mask
     * cut by the cgroup quota. `cpus = 1` is not mutual exclusion; `max_threads = 1` is. */
    unsigned cpus;
    /** Workers started at once and kept while idle. Default 0. */
    unsigned min_threads;
    /** Workers, blocked ones included; never exceeded. By default growth stops at 512 (or 4 x `cpus`, if more), and
     * goes further only when work is ready and every worker is inside one of bobbin's own waits. */
    unsigned max_threads;
    /** How long an idle worker, and the memory of a burst, is kept. Default 20 s. */
    uint64_t keep_alive_ns;
    /** Ready tasks admitted from outside the pool and not yet started. Default 2^20. Workers, loop callers, timers
     * and dependants pass it, so a full pool cannot deadlock itself. */
    size_t capacity;
    /** What a submit does at capacity. Default BOBBIN_BLOCK. */
    bobbin_overflow overflow;
    /** The batch lane's share of CPU time when lanes compete, up to 100. Default 30. */
    unsigned batch_percent;
    /** Rounded up to what the system accepts. Default 8 MiB, or 1 MiB on 32-bit platforms. */
    size_t stack_size;
    /** Runs on each new worker, with the lowest index that no other worker has. If it fails, its code goes to
     * `on_error`, the thread ends without taking a task, and the pool tries another later. */
    int (*on_thread_start)(void *user, unsigned index);
    /** Runs on each worker that started, as it ends. */
    void (*on_thread_stop)(void *user, unsigned index);
    /** Hears, on any thread, of each failure that no handle, parent, group or dependant observed, and of each posted
     * task that was dropped or discarded, so that `arg` can be freed. `name` is the task's and may be NULL. For
     * trouble of the pool's own, `name` is the pool's and `fn` is NULL. It should not block.
     * Default: a rate-limited line on stderr, silent about cancellation, and one line with the count for a discard. */
    void (*on_error)(void *user, const char *name, bobbin_fn *fn, void *arg, int code);
    /** Passed to the three hooks. */
    void *user;
    uint64_t reserved[8]; /**< Leave zero. */
} bobbin_pool_options;

/** Makes a pool, which is yours to destroy. It starts one service thread and `min_threads` workers; the rest start on
 * demand. All take the caller's affinity, niceness and floating-point mode, and block asynchronous signals.
 * Fails with BOBBIN_INVALID (for a malformed BOBBIN_CPUS too, with a line on stderr), BOBBIN_NO_MEMORY or
 * BOBBIN_NO_THREAD, and then sets `*out` to NULL. */
BOBBIN_API BOBBIN_MUST_CHECK int bobbin_pool_create(const bobbin_pool_options *options, bobbin_pool **out);

/** Changes the pool's size, under load too. Zero selects the default, as at creation. Does not block: workers above
 * a lower limit end once their tasks do. Fails with BOBBIN_INVALID or BOBBIN_CLOSED. */
BOBBIN_API int bobbin_pool_resize(bobbin_pool *pool, unsigned cpus, unsigned min_threads, unsigned max_threads);

/** Waits until nothing is ready or running. Delayed tasks, tasks that wait for others and manual queues do not count.
 * Returns BOBBIN_TIMEOUT, or BOBBIN_DEADLOCK from one of the pool's own tasks. */
BOBBIN_API int bobbin_pool_wait(bobbin_pool *pool, uint64_t timeout_ns);

/** Closes the pool and waits for its workers to end. May be called again, to wait longer or to turn a drain into a
 * discard. Outside submits, blocked ones too, get BOBBIN_CLOSED.
 *
 * Both modes stop periodic tasks, end delayed ones that are not yet due with BOBBIN_CANCELLED, and never wait for a
 * manual queue. Once nothing is ready and every running task is inside one of bobbin's waits, open promises and tasks
 * that are `after` another pool's end with BOBBIN_CLOSED.
 *
 * Returns BOBBIN_TIMEOUT if tasks still run at the limit. From one of the pool's own tasks it closes the pool and
 * returns BOBBIN_DEADLOCK without waiting. The shared pool cannot be shut down: BOBBIN_INVALID. */
BOBBIN_API int bobbin_pool_shutdown(bobbin_pool *pool, bobbin_shutdown_mode mode, uint64_t timeout_ns);

/** Drains the pool, joins every thread and frees it. Handles, groups and queues may outlive it. After a shutdown that
 * timed out, or from the pool's own task, it returns at once and the pool frees itself when its tasks end.
 * Does nothing to the shared pool. */
BOBBIN_API void bobbin_pool_destroy(bobbin_pool *pool);

/** The pool of the running task, range or join arm. NULL outside one. */
BOBBIN_API bobbin_pool *bobbin_current_pool(void);

/** @} */
/** @defgroup bobbin_submitting Submitting
 * @{ */

/** Kinds of work that must not hold each other up. */
typedef enum {
    BOBBIN_LANE_AUTO,      /**< Immediate, unless the pool has learnt that this function and name run long. */
    BOBBIN_LANE_IMMEDIATE, /**< Goes first. When long tasks hold every core, one extra thread serves it. */
    BOBBIN_LANE_BATCH,     /**< Keeps `batch_percent` of CPU time when immediate work competes. */
    BOBBIN_LANE_IO         /**< Gets a thread of its own at once, and leaves `cpus` threads to the other lanes. */
} bobbin_lane;

/** Settings for bobbin_submit(). */
typedef struct {
    /** For traces and errors. Must stay valid until the task has finished and its handles are released; if its failure
     * is left to `on_error`, until that has been called. */
    const char *name;
    /** Default BOBBIN_LANE_AUTO; a child takes its parent's. */
    bobbin_lane lane;
    /** -8..7 within the lane, higher first. A child takes its parent's by default. Low priorities never starve. */
    int priority;
    /** Copy this many bytes from `arg` (zeros for NULL) into the task, and pass `fn` the copy. It is aligned for any
     * type, and lives until the last release. */
    size_t copy;
    /** Runs once for every accepted task, whether it ran or not, before its handles, group, parent and dependants
     * hear of its end. For a task that is cancelled or times out unrun it runs on a worker, since the canceller may
     * hold a lock. */
    void (*cleanup)(void *arg, int code);
    /** A group of the same pool to join. With a NULL pool, the task goes to the group's. */
    bobbin_group *group;
    /** A queue of the same pool to wait in. With a NULL pool, the task goes to the queue's. */
    bobbin_queue *queue;
    /** For this call. Default: the queue's or the pool's. */
    bobbin_overflow overflow;
    /** The running task finishes only after this one, takes its failure and passes cancellation down to it. */
    bool child;
    /** Ready once all of these have finished. The array is copied, and the handles stay yours. */
    bobbin_task *const *after;
    /** The length of `after`. */
    size_t after_count;
    /** Run even if one of `after` failed. By default the task then takes that code, unrun. */
    bool always;
    /** Not ready until this long after the submit. */
    uint64_t delay_ns;
    /** Repeat until cancelled or `fn` fails. The first run is after `delay_ns`. Runs never overlap, and missed ones
     * are skipped. */
    uint64_t period_ns;
    /** From the submit: then an unstarted task ends with BOBBIN_TIMEOUT, and a running one is cancelled. */
    uint64_t timeout_ns;
    /** For a `copy` that is more than bytes: fills it from `arg`, in the submitter, once the task is accepted. */
    void (*construct)(void *copy, void *arg);
    /** For a `copy` that is more than bytes: runs when it dies, on whichever thread lets go of the task last. */
    void (*destroy)(void *copy);
    uint64_t reserved[4]; /**< Leave zero. */
} bobbin_task_options;

/** Runs `fn(arg)` on the pool, with no handle: the fastest way in. A failure goes to `on_error`.
 * At capacity an outside thread follows the pool's overflow policy, and so may block.
 * Fails with BOBBIN_INVALID, BOBBIN_FULL, BOBBIN_CLOSED or BOBBIN_NO_MEMORY, and then `fn` is never called. */
BOBBIN_API BOBBIN_MUST_CHECK int bobbin_post(bobbin_pool *pool, bobbin_fn *fn, void *arg);

/** Runs `fn(arg)` on the pool, with options. If `out` is not NULL it gets a handle, which is yours to release.
 * `fn` may be NULL if there is an `after`: the task then only gathers their ends ("when all").
 *
 * Either the call fails as bobbin_post() does, `*out` is NULL and nothing of the task is ever called; or the task
 * ends exactly once. BOBBIN_INVALID covers `after` without a count or the reverse, a lane, priority or policy out of
 * range, a size past its limit, another pool's group or queue, and `child` outside a task of that pool. */
BOBBIN_API BOBBIN_MUST_CHECK int bobbin_submit(bobbin_pool *pool, bobbin_fn *fn, void *arg,
                                               const bobbin_task_options *options, bobbin_task **out);

/** @} */
/** @defgroup bobbin_futures Tasks as futures
 * @{ */

/** Waits for a task and returns its code; a real failure, its own or a child's, outranks BOBBIN_CANCELLED. May be
 * called any number of times, and the handle stays yours to release.
 *
 * A worker of the task's pool runs the task itself if it has not started, and never runs unrelated work; otherwise
 * its core goes to another thread meanwhile. Returns BOBBIN_DEADLOCK at once for the running task, one of its
 * ancestors, or a later task of its serial queue. */
BOBBIN_API int bobbin_wait(bobbin_task *task);

/** Has the task finished? Waits up to `timeout_ns` for that, and runs nothing meanwhile. */
BOBBIN_API bool bobbin_ready(bobbin_task *task, uint64_t timeout_ns);

/** Waits until one of the tasks has finished, stores its position in `*index` (if not NULL) and returns 0;
 * bobbin_wait() then gives its code. Runs nothing meanwhile. Fails with BOBBIN_TIMEOUT, BOBBIN_NO_MEMORY,
 * BOBBIN_INVALID for no tasks or a NULL one, or BOBBIN_DEADLOCK if every one of them waits for the caller. */
BOBBIN_API int bobbin_wait_any(bobbin_task *const *tasks, size_t count, uint64_t timeout_ns, size_t *index);

/** Has `fn` been called? Tells a task that failed from one that was skipped. */
BOBBIN_API bool bobbin_started(bobbin_task *task);

/** What `fn` is given: `arg`, the copy, or a promise's `data`. Results live here; read them after a wait. */
BOBBIN_API void *bobbin_task_data(bobbin_task *task);

/** Cancels a task with its children, and returns true if `fn` has not started and never will. An unstarted task or an
 * open promise ends with BOBBIN_CANCELLED. A running task sees bobbin_cancelled(), and ends with whatever it returns.
 * Handlers set by bobbin_on_cancel() run inside this call. */
BOBBIN_API bool bobbin_cancel(bobbin_task *task);

/** Adds a handle to the task, and returns it. */
BOBBIN_API bobbin_task *bobbin_retain(bobbin_task *task);

/** Gives up a handle; the task goes on. If nobody ever looked at a failed task, its failure goes to `on_error`.
 * Releasing the last handle of an open promise resolves it with BOBBIN_ABORTED. */
BOBBIN_API void bobbin_release(bobbin_task *task);

/** Makes a task that is finished by hand, to wait for or to name in `after`. The handle is yours to release.
 * Fails with BOBBIN_INVALID, BOBBIN_CLOSED or BOBBIN_NO_MEMORY. */
BOBBIN_API BOBBIN_MUST_CHECK int bobbin_promise(bobbin_pool *pool, void *data, bobbin_task **out);

/** Finishes a promise with `code`. Its dependants are queued, never run inside this call. The first call wins and
 * returns 0; later ones return BOBBIN_CLOSED. BOBBIN_INVALID if the task is not a promise. */
BOBBIN_API int bobbin_resolve(bobbin_task *promise, int code);

/** @} */
/** @defgroup bobbin_inside Inside a task
 * @{ */

/** Should the running task stop? True once it, an ancestor or its group is cancelled, its loop has failed, or the
 * pool discards. False outside a task. */
BOBBIN_API bool bobbin_cancelled(void);

/** Has `fn(arg)` called once, on the canceller's thread, if the running task is cancelled: at once, if it already
 * is. Use it to interrupt a blocking call. It replaces any earlier handler. NULL unregisters, and waits for a call
 * in progress; so does the task's return. A loop range, a join arm or a pipeline stage must unregister its own
 * before it returns. Does nothing outside a task. */
BOBBIN_API void bobbin_on_cancel(void (*fn)(void *), void *arg);

/** Says that the caller is about to block, so that its core goes to another thread now. Pairs nest, and the task's
 * return ends any that are open. Does nothing outside a worker. */
BOBBIN_API void bobbin_blocking_begin(void);

/** Ends bobbin_blocking_begin(). Never waits. */
BOBBIN_API void bobbin_blocking_end(void);

/** In a queue's task: a number below the queue's concurrency that no other of its running tasks has. Otherwise 0. */
BOBBIN_API unsigned bobbin_slot(void);

/** @} */
/** @defgroup bobbin_groups Groups
 * @{ */

/** Flags for bobbin_group_create(). */
enum {
    /** The first failure cancels the other members, and its own unfinished children. By default they all run on. */
    BOBBIN_FAIL_FAST = 1
};

/** Makes a group, which is yours to destroy. Fails with BOBBIN_INVALID, BOBBIN_CLOSED or BOBBIN_NO_MEMORY. */
BOBBIN_API BOBBIN_MUST_CHECK int bobbin_group_create(bobbin_pool *pool, unsigned flags, bobbin_group **out);

/** Like bobbin_post(), for a member of the group. Members may add members. Only the group hears of a member that never
 * runs, so if `arg` must be freed, use bobbin_submit() with a `cleanup`. */
BOBBIN_API BOBBIN_MUST_CHECK int bobbin_group_post(bobbin_group *group, bobbin_fn *fn, void *arg);

/** Waits for every member and returns the first failure, which outranks BOBBIN_CANCELLED. That clears the failure and
 * any cancellation, so the group can be used again. A worker of the group's pool runs members meanwhile.
 * Returns BOBBIN_DEADLOCK from a member or a member's descendant. */
BOBBIN_API int bobbin_group_wait(bobbin_group *group);

/** Have all members finished? Waits up to `timeout_ns` for that, runs nothing and clears nothing. */
BOBBIN_API bool bobbin_group_ready(bobbin_group *group, uint64_t timeout_ns);

/** Cancels the members with their children, and any that are added before the next bobbin_group_wait() returns. */
BOBBIN_API void bobbin_group_cancel(bobbin_group *group);

/** Waits for the members, then frees the group. A failure that no wait returned goes to `on_error`. From a member it
 * returns at once, and the last member frees the group. */
BOBBIN_API void bobbin_group_destroy(bobbin_group *group);

/** @} */
/** @defgroup bobbin_queues Queues
 * @{ */

/** Settings for bobbin_queue_create(). */
typedef struct {
    /** For dumps; copied. */
    const char *name;
    /** Tasks running at once, started in the order they became ready. Default 1. */
    unsigned concurrency;
    /** Tasks submitted and not yet started. Default: no bound but the pool's. The pool's own tasks are refused or
     * drop others as `overflow` says, but pass the bound where they would have to wait. */
    size_t capacity;
    /** What a submit does at that bound. Default: the pool's. */
    bobbin_overflow overflow;
    /** Its tasks run only inside bobbin_queue_run(), and do not count towards the pool's capacity. */
    bool manual;
    uint64_t reserved[4]; /**< Leave zero. */
} bobbin_queue_options;

/** Makes a queue, which is yours to destroy. An idle one costs no thread.
 * Fails with BOBBIN_INVALID, BOBBIN_CLOSED or BOBBIN_NO_MEMORY. */
BOBBIN_API BOBBIN_MUST_CHECK int bobbin_queue_create(bobbin_pool *pool, const bobbin_queue_options *options,
                                                     bobbin_queue **out);

/** A manual queue's descriptor, readable while tasks are ready. Poll it; do not read or close it.
 * BOBBIN_INVALID for other queues, and on Windows. */
BOBBIN_API int bobbin_queue_fd(bobbin_queue *queue);

/** Runs up to `at_most` of a manual queue's ready tasks on the calling thread, and returns how many. Tasks that
 * become ready meanwhile wait for the next call, so SIZE_MAX cannot starve an event loop. Never waits for work. */
BOBBIN_API size_t bobbin_queue_run(bobbin_queue *queue, size_t at_most);

/** Gives up the queue without waiting. Its tasks still run, in order; those of a manual queue are cancelled. */
BOBBIN_API void bobbin_queue_destroy(bobbin_queue *queue);

/** @} */
/** @defgroup bobbin_loops Fork/join and loops
 * The caller takes part, and all of these nest. Arms and ranges inherit the caller's pool, lane, priority,
 * cancellation and floating-point mode, whichever thread runs them.
 * @{ */

/** Runs `a(a_arg)` and `b(b_arg)`, perhaps in parallel, and returns a's code, or else b's. Both always run, even in a
 * closed pool or with no memory left; they must not wait for each other. BOBBIN_INVALID for a NULL function. */
BOBBIN_API int bobbin_join(bobbin_pool *pool, bobbin_fn *a, void *a_arg, bobbin_fn *b, void *b_arg);

/** False while a join here would gain nothing: a cut-off that tunes itself. Ask at each level of a recursion. */
BOBBIN_API bool bobbin_should_fork(void);

/** Settings for loops. */
typedef struct {
    /** The smallest range, but for the last. By default bobbin_for() measures, and the others go by count alone. */
    size_t grain;
    /** At most this many ranges at once. Default: the pool's `cpus`. */
    unsigned slots;
    uint64_t reserved[4]; /**< Leave zero. */
} bobbin_loop_options;

/** A loop's body, for the indices `begin <= i < end`. `slot` is below the loop's `slots`, and no other running range
 * of this loop has it: use it to index scratch space. */
typedef int bobbin_range_fn(void *arg, size_t begin, size_t end, unsigned slot);

/** Calls `body` on ranges that cover `0 <= i < count` once. A failure or a cancellation stops it early; it returns
 * that code once no range is running. Fails with BOBBIN_INVALID, or BOBBIN_CLOSED from outside a closed pool. */
BOBBIN_API int bobbin_for(bobbin_pool *pool, size_t count, bobbin_range_fn *body, void *arg,
                          const bobbin_loop_options *options);

/** Folds `0 <= i < count` into `value`, which holds the identity on the way in and the result on the way out.
 * `fold` adds a range to a copy of the identity; `combine` adds `right` to `left`, always in index order. The ranges
 * and the order depend only on `count` and `grain`, so a floating-point result has the same bits on every run and for
 * any number of threads. Fails as bobbin_for() does, or with BOBBIN_NO_MEMORY, and then leaves `value` alone. */
BOBBIN_API int bobbin_reduce(bobbin_pool *pool, size_t count, void *value, size_t value_size,
                             int (*fold)(void *arg, size_t begin, size_t end, void *value),
                             void (*combine)(void *arg, void *left, const void *right), void *arg,
                             const bobbin_loop_options *options);

/** Computes running totals. `value` holds the identity on the way in and the grand total on the way out.
 * `scan` adds a range to `value`. When `final` is true, `value` starts as the total of everything before `begin`, and
 * `scan` also writes its outputs; that happens once for each index. Otherwise it only adds. As repeatable as
 * bobbin_reduce(), and fails as it does. */
BOBBIN_API int bobbin_scan(bobbin_pool *pool, size_t count, void *value, size_t value_size,
                           int (*scan)(void *arg, size_t begin, size_t end, void *value, bool final),
                           void (*combine)(void *arg, void *left, const void *right), void *arg,
                           const bobbin_loop_options *options);

/** Sorts `count` elements of `size` bytes, keeping equal ones in order. Needs as much memory again. Whatever happens
 * (BOBBIN_NO_MEMORY, BOBBIN_CANCELLED, an inconsistent `compare`), the array still holds every element once. */
BOBBIN_API int bobbin_sort(bobbin_pool *pool, void *base, size_t count, size_t size,
                           int (*compare)(const void *, const void *, void *arg), void *arg);

/** One stage of a pipeline. */
typedef struct {
    /** Works on `*item`, and may replace it. The first stage gets NULL and stores a new item, or leaves NULL to end
     * the input. A later stage that stores NULL removes the item. */
    int (*fn)(void *arg, void **item);
    /** Passed to `fn`. */
    void *arg;
    /** Work on several items at once. By default a stage takes one at a time, in input order. Not for the first. */
    bool parallel;
    uint64_t reserved[2]; /**< Leave zero. */
} bobbin_stage;

/** Settings for bobbin_pipeline(). */
typedef struct {
    /** Items between the first stage and the end of the last. Default: 4 x the pool's `cpus`. */
    size_t in_flight;
    /** After a failure or a cancellation, gets each item that did not get through the last stage. */
    void (*discard)(void *arg, void *item);
    /** Passed to `discard`. */
    void *arg;
    uint64_t reserved[4]; /**< Leave zero. */
} bobbin_pipeline_options;

/** Passes items through the stages until the input ends. Stops and fails as bobbin_reduce() does. */
BOBBIN_API int bobbin_pipeline(bobbin_pool *pool, const bobbin_stage *stages, size_t stage_count,
                               const bobbin_pipeline_options *options);

/** @} */
/** @defgroup bobbin_inspection Looking inside
 * @{ */

/** A pool's counts: exact when it is quiet, and then `submitted = completed + failed + cancelled + dropped` plus the
 * tasks that still wait. Promises, join arms and ranges are not tasks here, and a periodic task counts once. */
typedef struct {
    unsigned cpus;                /**< Cores to keep busy. */
    unsigned threads;             /**< Workers alive. */
    unsigned running;             /**< Workers that hold a core and have work. */
    unsigned blocked;             /**< Workers in a wait, in announced or detected blocking, or in an IO task. */
    unsigned peak_threads;        /**< The most workers alive at once. */
    uint64_t queued;              /**< Accepted and not yet started, whether ready or not. */
    uint64_t submitted;           /**< Accepted. */
    uint64_t completed;           /**< Ended with 0. */
    uint64_t failed;              /**< Ended with a code other than the next two. */
    uint64_t cancelled;           /**< Ended with BOBBIN_CANCELLED. */
    uint64_t rejected;            /**< Refused with BOBBIN_FULL or BOBBIN_CLOSED. */
    uint64_t dropped;             /**< Ended with BOBBIN_DROPPED. */
    uint64_t steals;              /**< Times that a worker took work from another. */
    uint64_t busy_ns;             /**< Time that workers spent with work. */
    uint64_t wait_p50_ns;         /**< From submit (or from ready, if later) to start; sampled. */
    uint64_t wait_p99_ns;         /**< The same, at the 99th percentile. */
    uint64_t lane_wait_p50_ns[4]; /**< The same for each lane, indexed by bobbin_lane. */
    uint64_t lane_wait_p99_ns[4]; /**< The same for each lane, indexed by bobbin_lane. */
    uint64_t reserved[8];         /**< Zero. */
} bobbin_stats;

/** Reads the pool's counts without stopping it. */
BOBBIN_API int bobbin_pool_stats(bobbin_pool *pool, bobbin_stats *out);

/** Writes what each thread runs, for how long, and what it waits for. Works on a pool that hangs, and from a
 * debugger. Fails with BOBBIN_IO_ERROR. */
BOBBIN_API int bobbin_pool_dump(bobbin_pool *pool, FILE *stream);

/** Writes the pool's counts as Prometheus text. Fails with BOBBIN_IO_ERROR. */
BOBBIN_API int bobbin_pool_write_metrics(bobbin_pool *pool, FILE *stream);

/** Starts recording a trace, in bounded memory. BOBBIN_INVALID if one is being recorded. */
BOBBIN_API int bobbin_trace_start(bobbin_pool *pool);

/** Stops recording and writes Trace Event JSON, for Perfetto. Fails with BOBBIN_IO_ERROR, or BOBBIN_INVALID if no
 * trace is being recorded. */
BOBBIN_API int bobbin_trace_stop(bobbin_pool *pool, FILE *stream);

/** @} */

/** @cond */
/* The inline fast path of bobbin_join() and bobbin_should_fork(). Define BOBBIN_NO_INLINE to call the library instead.
 * Windows cannot import a thread-local, and only glibc can dlopen an initial-exec one. */
#if defined(__GNUC__) && !defined(_WIN32)
#ifdef __GLIBC__
#define BOBBIN_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#else
#define BOBBIN_THREAD_LOCAL __thread
#endif
#ifndef BOBBIN_NO_INLINE
/* The pool whose joins are plain calls on this thread just now, or NULL. */
BOBBIN_API extern BOBBIN_THREAD_LOCAL bobbin_pool *bobbin_plain_joins;

static inline int bobbin_join_inline(bobbin_pool *pool, bobbin_fn *a, void *a_arg, bobbin_fn *b, void *b_arg) {
    bobbin_pool *plain = __atomic_load_n(&bobbin_plain_joins, __ATOMIC_RELAXED);
    if (__builtin_expect(plain && (!pool || pool == plain) && a && b, 1)) {
        int a_code = a(a_arg);
        int b_code = b(b_arg);
        return a_code ? a_code : b_code;
    }
    return bobbin_join(pool, a, a_arg, b, b_arg);
}

static inline bool bobbin_should_fork_inline(void) {
    return __builtin_expect(!__atomic_load_n(&bobbin_plain_joins, __ATOMIC_RELAXED), 0) != 0;
}

#define bobbin_join(...) bobbin_join_inline(__VA_ARGS__)
#define bobbin_should_fork() bobbin_should_fork_inline()
#endif
#endif
/** @endcond */

#ifdef __cplusplus
}
#endif
#endif
