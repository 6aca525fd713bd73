/* Making pools: options, bad arguments, hooks, stacks, BOBBIN_CPUS and the shared pool. */
#include "pool_support.h"

#include <limits.h>
#include <string.h>

enum { KIB = 1024, MIB = 1024 * KIB };

static void check_refused(const bobbin_pool_options *options) {
    bobbin_pool *pool = (bobbin_pool *)&pool;
    CHECK_EQ(bobbin_pool_create(options, &pool), BOBBIN_INVALID);
    CHECK(pool == NULL);
}

static unsigned cpus_of_new_pool(bobbin_pool_options options) {
    bobbin_pool *pool = make_pool(options);
    unsigned cpus = stats_of(pool).cpus;
    CHECK_EQ(run_on(pool, return_task, AS_ARG(7)), 7);
    bobbin_pool_destroy(pool);
    return cpus;
}
#define CPUS_WITH(...) cpus_of_new_pool((bobbin_pool_options){__VA_ARGS__})

TEST(null_options_make_a_pool_with_no_workers_yet) {
    bobbin_pool *pool;
    CHECK_OK(bobbin_pool_create(NULL, &pool));
    CHECK_THAT(stats_of(pool).cpus, >=, 1);
    CHECK_EQ(stats_of(pool).threads, 0);
    CHECK_EQ(run_on(pool, return_task, AS_ARG(7)), 7);
    bobbin_pool_destroy(pool);
}

TEST(bad_options_are_refused) {
    static const bobbin_pool_options bad[] = {
        {.min_threads = 3, .max_threads = 2},
        {.cpus = BOBBIN_THREAD_LIMIT + 1},
        {.cpus = UINT_MAX},
        {.min_threads = BOBBIN_THREAD_LIMIT + 1},
        {.max_threads = BOBBIN_THREAD_LIMIT + 1},
        {.max_threads = 1000000000},
        {.overflow = (bobbin_overflow)(BOBBIN_DROP_OLDEST + 1)},
        {.overflow = (bobbin_overflow)-1},
        {.batch_percent = 101},
        {.stack_size = BOBBIN_SIZE_LIMIT + 1},
        {.stack_size = SIZE_MAX},
        {.reserved[7] = 1},
    };
    for (int i = 0; i < LENGTH(bad); i++) check_refused(&bad[i]);
    CHECK_EQ(bobbin_pool_create(NULL, NULL), BOBBIN_INVALID);
}

TEST(options_at_their_limits_work) {
    CHECK_EQ(CPUS_WITH(.cpus = BOBBIN_THREAD_LIMIT), BOBBIN_THREAD_LIMIT);
    CHECK_EQ(CPUS_WITH(.cpus = 2, .max_threads = BOBBIN_THREAD_LIMIT), 2);
    CHECK_EQ(CPUS_WITH(.cpus = 2, .capacity = SIZE_MAX, .batch_percent = 100, .keep_alive_ns = BOBBIN_FOREVER), 2);
    CHECK_EQ(CPUS_WITH(.cpus = 2, .capacity = 1, .batch_percent = 1, .keep_alive_ns = 1, .name = ""), 2);
}

TEST(max_threads_cuts_cpus) {
    CHECK_EQ(CPUS_WITH(.cpus = 8, .max_threads = 3), 3);
    CHECK_EQ(CPUS_WITH(.max_threads = 1), 1);
}

TEST(null_objects_are_refused) {
    bobbin_stats stats;
    CHECK_EQ(bobbin_pool_resize(NULL, 1, 0, 0), BOBBIN_INVALID);
    CHECK_EQ(bobbin_pool_wait(NULL, 0), BOBBIN_INVALID);
    CHECK_EQ(bobbin_pool_shutdown(NULL, BOBBIN_DRAIN, 0), BOBBIN_INVALID);
    CHECK_EQ(bobbin_pool_stats(NULL, &stats), BOBBIN_INVALID);
    bobbin_pool_destroy(NULL);
    bobbin_pool *pool = POOL(0);
    CHECK_EQ(bobbin_pool_stats(pool, NULL), BOBBIN_INVALID);
    bobbin_pool_destroy(pool);
}

TEST(every_code_has_its_own_description) {
    for (int code = BOBBIN_EXCEPTION; code <= BOBBIN_CANCELLED; code++) {
        for (int other = code + 1; other <= BOBBIN_CANCELLED + 1; other++)
            CHECK(strcmp(bobbin_strerror(code), bobbin_strerror(other)) != 0);
    }
    static const int others[] = {0, 1, -1, BOBBIN_EXCEPTION - 1, INT_MIN, INT_MAX};
    for (int i = 0; i < LENGTH(others); i++) CHECK_THAT(strlen(bobbin_strerror(others[i])), >, 0);
}

/* ---- BOBBIN_CPUS ---- */

static void set_cpus_variable(const char *text) {
    static char entry[64];
    snprintf(entry, sizeof entry, "BOBBIN_CPUS=%s", text);
    CHECK_OK(putenv(entry));
}

TEST(cpus_variable_is_read_as_people_type_it) {
    set_cpus_variable("");
    unsigned unset = CPUS_WITH(0);
    static const char *const ways[] = {"10", " 10", "10 ", "\t10\n", "10\r", "010", "+10"};
    for (int i = 0; i < LENGTH(ways); i++) {
        set_cpus_variable(ways[i]);
        CHECK_EQ(CPUS_WITH(0), 10);
    }
    CHECK_EQ(CPUS_WITH(.cpus = 3), 3);
    CHECK_EQ(CPUS_WITH(.max_threads = 4), 4);
    set_cpus_variable("");
    CHECK_EQ(CPUS_WITH(0), unset);
}

TEST(malformed_cpus_variable_is_refused) {
    static const char *const bad[] = {
        "four", "4x",  "4 4", "-1",    "1.5",        "2,3",         "0-3",
        "0x4",  "1e3", "+",   "32768", "4294967298", "-4294967294", "18446744073709551618"};
    for (int i = 0; i < LENGTH(bad); i++) {
        set_cpus_variable(bad[i]);
        check_refused(NULL);
    }
    set_cpus_variable("");
}

TEST(malformed_cpus_variable_fails_each_call_that_needs_the_shared_pool) {
    atomic_int runs = 0;
    bobbin_task *task;
    bobbin_group *group;
    set_cpus_variable("four");
    CHECK_EQ(bobbin_post(NULL, count_task, &runs), BOBBIN_INVALID);
    CHECK_EQ(bobbin_submit(NULL, count_task, &runs, NULL, &task), BOBBIN_INVALID);
    CHECK_EQ(bobbin_promise(NULL, NULL, &task), BOBBIN_INVALID);
    CHECK_EQ(bobbin_group_create(NULL, 0, &group), BOBBIN_INVALID);
    CHECK_EQ(bobbin_join(NULL, count_task, &runs, count_task, &runs), BOBBIN_INVALID);
    set_cpus_variable("");
    CHECK_OK(run_on(NULL, count_task, &runs));
    CHECK_EQ(runs, 1);
}

/* ---- Hooks ---- */

static _Thread_local int worker_number; /* the index plus 1, between the hooks */

static int take_index(void *taken, unsigned index) {
    CHECK_EQ(worker_number, 0);
    CHECK_THAT(index, <, 31);
    CHECK_EQ(atomic_fetch_or((atomic_int *)taken, 1 << index) & 1 << index, 0);
    worker_number = (int)index + 1;
    return 0;
}

static void return_index(void *taken, unsigned index) {
    CHECK_EQ(worker_number, index + 1);
    atomic_fetch_and((atomic_int *)taken, ~(1 << index));
    worker_number = 0;
}

static int worker_number_task(void *unused) {
    (void)unused;
    return worker_number;
}

TEST(hooks_bracket_each_worker_with_the_lowest_free_index) {
    atomic_int taken = 0;
    bobbin_pool *pool = POOL(.min_threads = 5, .max_threads = 5, .keep_alive_ns = BOBBIN_MS(1),
                             .on_thread_start = take_index, .on_thread_stop = return_index, .user = &taken);
    EVENTUALLY(taken == 0x1f);
    CHECK_THAT(run_on(pool, worker_number_task, NULL), >, 0);
    CHECK_OK(bobbin_pool_resize(pool, 0, 0, 5));
    EVENTUALLY(stats_of(pool).threads == 0);
    CHECK_EQ(taken, 0);
    CHECK_OK(bobbin_pool_resize(pool, 0, 2, 2));
    EVENTUALLY(taken == 0x3);
    bobbin_pool_destroy(pool);
    CHECK_EQ(taken, 0);
}

typedef struct {
    const char *pool_name;
    atomic_int refusals_left, starts, stops, errors;
} fussy_hooks;

static int fussy_start(void *user, unsigned index) {
    fussy_hooks *hooks = user;
    if (hooks->refusals_left-- > 0) return 42;
    worker_number = (int)index + 1;
    hooks->starts++;
    return 0;
}

static void fussy_stop(void *user, unsigned index) {
    CHECK_EQ(worker_number, index + 1);
    ((fussy_hooks *)user)->stops++;
}

static void fussy_error(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    fussy_hooks *hooks = user;
    (void)arg;
    CHECK_OK(strcmp(name, hooks->pool_name));
    CHECK(fn == NULL);
    CHECK_EQ(code, 42);
    hooks->errors++;
}

static void check_refusals_are_retried(char *name, const char *reported_name) {
    fussy_hooks hooks = {.pool_name = reported_name, .refusals_left = 3};
    bobbin_pool *pool = POOL(.name = name, .max_threads = 1, .on_thread_start = fussy_start,
                             .on_thread_stop = fussy_stop, .on_error = fussy_error, .user = &hooks);
    if (name) name[0] = '?';
    CHECK_EQ(run_on(pool, worker_number_task, NULL), 1);
    bobbin_pool_destroy(pool);
    CHECK_EQ(hooks.errors, 3);
    CHECK_EQ(hooks.starts, 1);
    CHECK_EQ(hooks.stops, 1);
}

TEST(failed_start_hook_is_reported_under_the_pools_name_and_retried) {
    check_refusals_are_retried(NULL, "bobbin");
    char name[] = "a name far longer than a thread's, with %s and \"quotes\"";
    check_refusals_are_retried(name, "a name far longer than a thread's, with %s and \"quotes\"");
}

TEST(start_hook_that_always_fails_does_not_hang_destroy) {
    fussy_hooks hooks = {.pool_name = "bobbin", .refusals_left = INT_MAX};
    bobbin_pool *pool = POOL(.min_threads = 2, .on_thread_start = fussy_start, .on_thread_stop = fussy_stop,
                             .on_error = fussy_error, .user = &hooks);
    EVENTUALLY(hooks.errors >= 3);
    bobbin_pool_destroy(pool);
    CHECK_EQ(hooks.stops, 0);
}

/* ---- Stacks ---- */

/* Touches pages from the top down, so that a stack too small meets its guard page. */
static int use_stack_task(void *size) {
    volatile char frame[(size_t)size];
    for (size_t i = sizeof frame; i >= KIB; i -= KIB) frame[i - 1] = 1;
    return frame[sizeof frame - 1] - 1;
}

static void check_stack_holds(size_t stack_size, size_t frame_size) {
    bobbin_pool *pool = POOL(.stack_size = stack_size);
    CHECK_OK(run_on(pool, use_stack_task, AS_ARG(frame_size)));
    bobbin_pool_destroy(pool);
}

TEST(default_stack_holds_a_large_frame) {
    check_stack_holds(0, MIB);
    if (sizeof(void *) > 4) check_stack_holds(0, (size_t)7 * MIB);
}

TEST(odd_stack_sizes_are_rounded_up) {
    check_stack_holds(1, KIB);
    check_stack_holds(100001, (size_t)64 * KIB);
    check_stack_holds((size_t)7001 * KIB, (size_t)6900 * KIB);
    check_stack_holds((size_t)32 * MIB, (size_t)30 * MIB);
}

/* ---- Which pool ---- */

static int note_pool_of_subtask(void *pool) {
    return run_on(NULL, note_pool_task, pool);
}

TEST(null_pool_is_the_running_tasks) {
    bobbin_pool *pool = POOL(0);
    bobbin_pool *seen = NULL;
    CHECK_OK(run_on(pool, note_pool_of_subtask, &seen));
    CHECK(seen == pool);
    CHECK(bobbin_current_pool() == NULL);
    bobbin_pool_destroy(pool);
}

static void *use_shared_pool(void *first_seen) {
    bobbin_pool *pool = shared_pool();
    bobbin_pool *other = atomic_exchange((bobbin_pool * _Atomic *)first_seen, pool);
    CHECK(pool != NULL);
    CHECK(other == NULL || other == pool);
    return NULL;
}

TEST(threads_that_race_to_the_shared_pool_get_the_same_one) {
    bobbin_pool *_Atomic seen = NULL;
    on_threads(8, use_shared_pool, (void *)&seen);
}

TEST(shared_pool_cannot_be_shut_down_or_destroyed) {
    bobbin_pool *pool = shared_pool();
    CHECK_EQ(bobbin_pool_shutdown(pool, BOBBIN_DISCARD, 0), BOBBIN_INVALID);
    bobbin_pool_destroy(pool);
    CHECK(shared_pool() == pool);
}

TEST(a_stuck_full_pool_does_not_disturb_another) {
    bobbin_pool *stuck = POOL(.max_threads = 1, .capacity = 1, .on_error = ignore_error);
    bobbin_pool *other = POOL(.max_threads = 2, .capacity = 1);
    plug busy = PLUG;
    plug_in(stuck, &busy);
    post(stuck, return_task, NULL);
    meet_on(other, 2, BOBBIN_LANE_AUTO);
    CHECK_EQ(bobbin_pool_shutdown(stuck, BOBBIN_DISCARD, 0), BOBBIN_TIMEOUT);
    meet_on(other, 2, BOBBIN_LANE_AUTO);
    CHECK_EQ(balanced_stats(other).completed, 4);
    plug_pull(&busy);
    CHECK_OK(bobbin_pool_shutdown(stuck, BOBBIN_DISCARD, BOBBIN_FOREVER));
    bobbin_pool_destroy(stuck);
    bobbin_pool_destroy(other);
}

static int destroy_pool_task(void *pool) {
    bobbin_pool_destroy(pool);
    return 0;
}

TEST(a_task_that_destroys_another_pool_frees_its_core_meanwhile) {
    bobbin_pool *pool = POOL(.cpus = 1), *other = POOL(0);
    plug busy = PLUG;
    plug_in(other, &busy);
    bobbin_task *destroyer = SUBMIT(pool, destroy_pool_task, other, 0);
    EVENTUALLY(stats_of(pool).blocked == 1);
    CHECK_OK(run_on(pool, count_down_task, &busy.pulled));
    CHECK_OK(wait_and_release(destroyer));
    bobbin_pool_destroy(pool);
}
