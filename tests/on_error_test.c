/* on_error hears of exactly the failures that nothing else observes. */
#include "pool_support.h"

#include <string.h>

typedef struct {
    int count, code;
    const char *name;
    bobbin_fn *fn;
    void *arg;
} report;

static void keep_report(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    report *last = user;
    *last = (report){last->count + 1, code, name, fn, arg};
}

static int fail_task(void *unused) {
    (void)unused;
    return 5;
}

TEST(it_hears_the_function_argument_name_and_code) {
    report last = {0};
    bobbin_pool *pool = POOL(.on_error = keep_report, .user = &last);
    post(pool, return_task, NULL);
    post(pool, fail_task, &pool);
    settle(pool);
    CHECK_EQ(last.count, 1);
    CHECK_EQ(last.code, 5);
    CHECK(last.name == NULL && last.fn == fail_task && last.arg == &pool);

    POST(pool, return_task, AS_ARG(-6), .name = "named");
    settle(pool);
    CHECK_EQ(last.count, 2);
    CHECK_EQ(last.code, -6);
    CHECK(strcmp(last.name, "named") == 0 && last.fn == return_task && last.arg == AS_ARG(-6));
    bobbin_pool_destroy(pool);
}

static void read_copy(void *seen, const char *name, bobbin_fn *fn, void *arg, int code) {
    (void)name, (void)fn, (void)code;
    *(int *)seen = *(int *)arg;
}

TEST(a_copied_argument_is_still_alive) {
    int seen = 0;
    int value = 1234;
    bobbin_pool *pool = POOL(.on_error = read_copy, .user = &seen);
    POST(pool, fail_task, &value, .copy = sizeof value);
    value = 0;
    bobbin_pool_destroy(pool);
    CHECK_EQ(seen, 1234);
}

static int have_failing_child(void *unused) {
    POST(NULL, fail_task, unused, .child = true);
    return 0;
}

TEST(an_observed_failure_is_not_reported) {
    error_log log = {0};
    bobbin_pool *pool = POOL(LOGGING_TO(&log));
    CHECK_EQ(run_on(pool, fail_task, NULL), 5);
    CHECK_EQ(run_on(pool, have_failing_child, NULL), 5);

    bobbin_group *group = new_group(pool, 0);
    bobbin_release(SUBMIT(pool, fail_task, NULL, .group = group));
    CHECK_EQ(bobbin_group_wait(group), 5);
    bobbin_group_destroy(group);

    bobbin_task *first = SUBMIT(pool, fail_task, NULL, 0);
    bobbin_task *second = SUBMIT(pool, return_task, NULL, .after = &first, .after_count = 1);
    bobbin_release(first);
    CHECK_EQ(wait_and_release(second), 5);
    bobbin_pool_destroy(pool);
    CHECK_EQ(log.count, 0);
}

TEST(a_failure_passed_up_to_nobody_is_reported_once) {
    error_log log = {0};
    bobbin_pool *pool = POOL(LOGGING_TO(&log));
    post(pool, have_failing_child, NULL);
    settle(pool);
    CHECK_ERRORS(log, 1, 5);

    bobbin_task *first = SUBMIT(pool, return_task, AS_ARG(6), 0);
    POST(pool, return_task, NULL, .after = &first, .after_count = 1);
    bobbin_release(first);
    bobbin_pool_destroy(pool);
    CHECK_ERRORS(log, 2, 6);
}

TEST(a_handle_that_nobody_looked_at_reports_at_its_last_release) {
    error_log log = {0};
    bobbin_pool *pool = POOL(LOGGING_TO(&log));
    bobbin_task *task = bobbin_retain(SUBMIT(pool, fail_task, NULL, 0));
    bobbin_task *outlives_pool = SUBMIT(pool, return_task, AS_ARG(6), 0);
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
    bobbin_release(task);
    CHECK_EQ(log.count, 0);
    bobbin_release(task);
    CHECK_ERRORS(log, 1, 5);
    bobbin_pool_destroy(pool);
    /* The hook's `user` may be gone by now, so this one goes to stderr. */
    bobbin_release(outlives_pool);
    CHECK_EQ(log.count, 1);
}

TEST(a_release_that_races_with_the_failure_reports_once) {
    error_log log = {0};
    bobbin_pool *pool = POOL(.cpus = 4, LOGGING_TO(&log));
    for (int i = 0; i < 20000; i++) {
        bobbin_task *task = SUBMIT(pool, fail_task, NULL, 0);
        if (i % 2) burn_us(1);
        bobbin_release(task);
    }
    bobbin_pool_destroy(pool);
    CHECK_ERRORS(log, 20000, 5);
}

static int free_task(void *memory) {
    free(memory);
    return 0;
}

static void free_argument(void *freed, const char *name, bobbin_fn *fn, void *arg, int code) {
    (void)name;
    CHECK(fn == free_task && (code == BOBBIN_DROPPED || code == BOBBIN_CANCELLED));
    free(arg);
    count_task(freed);
}

TEST(every_unrun_post_gives_its_argument_back) {
    atomic_int freed = 0;
    bobbin_pool *pool = POOL(.max_threads = 1, .capacity = 60, .overflow = BOBBIN_DROP_OLDEST,
                             .on_error = free_argument, .user = &freed);
    plug busy = PLUG;
    plug_in(pool, &busy);
    for (int i = 0; i < 100; i++) post(pool, free_task, malloc(1));
    CHECK_EQ(freed, 40);
    CHECK_EQ(bobbin_pool_shutdown(pool, BOBBIN_DISCARD, 0), BOBBIN_TIMEOUT);
    plug_pull(&busy);
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DISCARD, BOBBIN_FOREVER));
    CHECK_EQ(freed, 100);
    bobbin_pool_destroy(pool);
}

typedef struct {
    bobbin_pool *pool;
    atomic_int handled;
} reentrant;

static void use_the_pool(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    reentrant *self = user;
    (void)name, (void)fn, (void)arg, (void)code;
    CHECK_THAT(stats_of(self->pool).submitted, >, 0);
    POST(self->pool, count_task, &self->handled, .delay_ns = 1);
}

TEST(the_handler_may_use_the_pool) {
    reentrant self = {0};
    self.pool = POOL(.max_threads = 1, .capacity = 1, .on_error = use_the_pool, .user = &self);
    plug busy = PLUG;
    plug_in(self.pool, &busy);
    POST_MANY(self.pool, 3, fail_task, NULL, .overflow = BOBBIN_DROP_OLDEST);
    plug_pull(&busy);
    EVENTUALLY(self.handled == 3);
    bobbin_pool_destroy(self.pool);
}
