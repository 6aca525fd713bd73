/* Dumps, metrics and traces, as text. tests/observe gives them to real parsers. */
#include "inspect_support.h"

#include <inttypes.h>

#ifdef _WIN32
#define NULL_DEVICE "NUL"
#else
#define NULL_DEVICE "/dev/null"
#endif

static pool_writer *const writers[] = {bobbin_pool_dump, bobbin_pool_write_metrics, bobbin_trace_stop};

TEST(a_null_pool_or_stream_is_refused_and_the_trace_goes_on) {
    bobbin_pool *pool = POOL(.cpus = 1);
    CHECK_EQ(bobbin_trace_start(NULL), BOBBIN_INVALID);
    CHECK_OK(bobbin_trace_start(pool));
    for (int i = 0; i < LENGTH(writers); i++) {
        CHECK_EQ(writers[i](NULL, stdout), BOBBIN_INVALID);
        CHECK_EQ(writers[i](pool, NULL), BOBBIN_INVALID);
    }
    CHECK(shows(bobbin_trace_stop, pool, "traceEvents"));
    bobbin_pool_destroy(pool);
}

TEST(a_failed_write_is_an_error) {
    bobbin_pool *pool = POOL(.cpus = 1);
    CHECK_OK(bobbin_trace_start(pool));
    for (int i = 0; i < LENGTH(writers); i++) {
        FILE *read_only = fopen(NULL_DEVICE, "r");
        CHECK_EQ(writers[i](pool, read_only), BOBBIN_IO_ERROR);
        fclose(read_only);
    }
    CHECK_OK(bobbin_trace_start(pool));
    bobbin_pool_destroy(pool);
}

TEST(a_dump_of_a_hung_pool_says_who_waits_for_what) {
    hang stuck = HANG;
    hang_begin(&stuck, POOL(.cpus = 1));
    char *dump = written_by(bobbin_pool_dump, stuck.pool);
    char part[80];
    check_dump_of_hang(dump);
    snprintf(part, sizeof part, "waits for task 0x%" PRIxPTR " ", (uintptr_t)stuck.promise);
    CHECK_HAS(dump, part);
    snprintf(part, sizeof part, "function 0x%" PRIxPTR ", argument 0x%" PRIxPTR, (uintptr_t)announced_plug_task,
             (uintptr_t)&stuck.held);
    CHECK_HAS(dump, part);
    free(dump);
    hang_end(&stuck);
    CHECK(!shows(bobbin_pool_dump, stuck.pool, "holder"));
    bobbin_pool_destroy(stuck.pool);
}

static int await_group_task(void *group) {
    return bobbin_group_wait(group);
}

static int run_nested_task(void *group) {
    return run_on(NULL, await_group_task, group);
}

static void await_function_in_dump(bobbin_pool *pool, const char *before, bobbin_fn *fn) {
    char part[80];
    snprintf(part, sizeof part, "%sfunction 0x%" PRIxPTR, before, (uintptr_t)fn);
    EVENTUALLY(shows(bobbin_pool_dump, pool, part));
}

TEST(a_dump_names_a_nested_task_and_an_awaited_one) {
    bobbin_pool *pool = POOL(.max_threads = 1), *other = POOL(0);
    bobbin_group *group = new_group(other, 0);
    latch gate = LATCH(1);
    POST(other, await_latch_task, &gate, .group = group);
    bobbin_task *outer = SUBMIT(pool, run_nested_task, group, 0);
    post(other, await_handle_task, outer);
    await_function_in_dump(pool, "and inside it ", await_group_task);
    EVENTUALLY(shows(bobbin_pool_dump, pool, "waits for group 0x"));
    await_function_in_dump(other, " (", run_nested_task);
    latch_count_down(&gate);
    bobbin_pool_destroy(other);
    CHECK_OK(wait_and_release(outer));
    bobbin_group_destroy(group);
    bobbin_pool_destroy(pool);
}

TEST(a_dump_says_how_long_a_task_holds_up_a_shutdown) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    plug held = PLUG;
    uint64_t before_ns = now_ns();
    plug_in(pool, &held);
    CHECK(shows(bobbin_pool_dump, pool, "for at least "));
    CHECK_EQ(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_MS(20)), BOBBIN_TIMEOUT);
    char *dump = written_by(bobbin_pool_dump, pool);
    CHECK_HAS(dump, ": draining, ");
    long ms = strtol(strstr(dump, "for at least ") + strlen("for at least "), NULL, 10);
    CHECK_THAT(ms, >=, 20);
    CHECK_THAT(ms, <=, (now_ns() - before_ns) / 1000000 + 1);
    free(dump);
    plug_pull(&held);
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
    bobbin_pool_destroy(pool);
}

TEST(metrics_give_each_count_under_its_own_name) {
    bobbin_pool *pool = POOL(.name = "p", .max_threads = 1, .on_error = ignore_error);
    for (int i = 0; i < 4; i++) post(pool, idle_task, NULL);
    for (int i = 0; i < 3; i++) post(pool, return_task, AS_ARG(5));
    for (int i = 0; i < 2; i++) post(pool, return_task, AS_ARG(BOBBIN_CANCELLED));
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
    CHECK_EQ(bobbin_post(pool, idle_task, NULL), BOBBIN_CLOSED);
    char *text = written_by(bobbin_pool_write_metrics, pool);
    CHECK_HAS(text, "\nbobbin_tasks_submitted_total{pool=\"p\"} 9\n");
    CHECK_HAS(text, "\nbobbin_tasks_completed_total{pool=\"p\"} 4\n");
    CHECK_HAS(text, "\nbobbin_tasks_failed_total{pool=\"p\"} 3\n");
    CHECK_HAS(text, "\nbobbin_tasks_cancelled_total{pool=\"p\"} 2\n");
    CHECK_HAS(text, "\nbobbin_tasks_rejected_total{pool=\"p\"} 1\n");
    CHECK_HAS(text, "\nbobbin_tasks_dropped_total{pool=\"p\"} 0\n");
    CHECK_HAS(text, "\nbobbin_threads{pool=\"p\"} 0\n");
    CHECK_HAS(text, "\nbobbin_threads_peak{pool=\"p\"} 1\n");
    free(text);
    bobbin_pool_destroy(pool);
}

TEST(a_trace_holds_only_what_came_between_its_start_and_its_stop) {
    bobbin_pool *pool = POOL(.cpus = 2);
    CHECK_EQ(bobbin_trace_stop(pool, stdout), BOBBIN_INVALID);
    for (int round = 0; round < 2; round++) {
        CHECK_OK(wait_and_release(SUBMIT(pool, idle_task, NULL, .name = "outside")));
        CHECK_OK(bobbin_trace_start(pool));
        CHECK_OK(wait_and_release(SUBMIT(pool, idle_task, NULL, .name = "inside")));
        CHECK_EQ(bobbin_trace_start(pool), BOBBIN_INVALID);
        char *text = written_by(bobbin_trace_stop, pool);
        CHECK_EQ(occurrences(text, "\"inside\""), 1);
        CHECK_EQ(occurrences(text, "\"outside\""), 0);
        free(text);
        CHECK_EQ(bobbin_trace_stop(pool, stdout), BOBBIN_INVALID);
    }
    bobbin_pool_destroy(pool);
}

TEST(names_stay_text_in_each_format) {
    static const char as_json[] = "\"a\\\"b\\\\c\\nd%s%n\\u001b" REPLACEMENT "\xc3\xa9\"";
    static const char as_label[] = "{pool=\"a\\\"b\\\\c\\nd%s%n\x1b" REPLACEMENT "\xc3\xa9\"}";
    bobbin_pool *pool = POOL(.name = AWKWARD_NAME);
    plug held = PLUG;
    CHECK_OK(bobbin_trace_start(pool));
    POST(pool, plug_task, &held, .name = AWKWARD_NAME);
    latch_wait(&held.started);
    for (int i = 0; i < LENGTH(writers); i++) {
        char *text = written_by(writers[i], pool);
        if (writers[i] == bobbin_pool_write_metrics)
            CHECK_HAS(text, as_label);
        else
            CHECK_EQ(occurrences(text, as_json), 2);
        free(text);
    }
    plug_pull(&held);
    bobbin_pool_destroy(pool);
}

/* Mostly for the sanitizers: each name is freed as its task ends, under the eyes of all three writers. */
static void free_name(void *name, int code) {
    (void)code;
    free(name);
}

static int look_inside_task(void *done) {
    for (int round = 0; round < 20; round++) {
        CHECK_OK(bobbin_trace_start(bobbin_current_pool()));
        for (int i = 0; i < LENGTH(writers); i++) CHECK(shows(writers[i], bobbin_current_pool(), "\"busy\""));
    }
    return count_task(done);
}

TEST(a_task_may_look_inside_its_own_busy_pool) {
    bobbin_pool *pool = POOL(.name = "busy", .cpus = 3, .capacity = 64);
    atomic_int done = 0;
    post(pool, look_inside_task, &done);
    while (!done) {
        char *name = strdup("short-lived");
        POST(pool, idle_task, name, .name = name, .cleanup = free_name);
    }
    bobbin_pool_destroy(pool);
}
