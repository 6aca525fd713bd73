/* Traces, as a JSON parser reads them. */
#include "host/host.h"
#include "names.h"

#include <jansson.h>

#define EACH_EVENT(event, trace)                                                                                       \
    for (size_t at = 0; ((event) = json_array_get(json_object_get(trace, "traceEvents"), at)); at++)

static const char *string_at(json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static double number_at(json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static char phase_of(json_t *event) {
    return *string_at(event, "ph");
}

static json_t *args_of(json_t *event) {
    return json_object_get(event, "args");
}

/* A NULL name matches any. */
static bool event_is(json_t *event, char phase, const char *name) {
    return phase_of(event) == phase && (!name || strcmp(string_at(event, "name"), name) == 0);
}

static int count_events(json_t *trace, char phase, const char *name) {
    int count = 0;
    json_t *event;
    EACH_EVENT(event, trace) count += event_is(event, phase, name);
    return count;
}

static json_t *first_event(json_t *trace, char phase, const char *name) {
    json_t *event;
    EACH_EVENT(event, trace) if (event_is(event, phase, name)) break;
    CHECK(event);
    return event;
}

static int count_args(json_t *trace, char phase, const char *key, const char *value) {
    int count = 0;
    json_t *event;
    EACH_EVENT(event, trace) count += phase_of(event) == phase && strcmp(string_at(args_of(event), key), value) == 0;
    return count;
}

/* Returns how many slices the track has. */
static int check_track(json_t *trace, double track) {
    int slices = 0;
    int depth = 0;
    int blocked = 0;
    double last_us = 0;
    json_t *event;
    EACH_EVENT(event, trace) {
        if (number_at(event, "tid") != track) continue;
        char phase = phase_of(event);
        slices += phase == 'B';
        depth += (phase == 'B') - (phase == 'E');
        blocked += (phase == 'b') - (phase == 'e');
        CHECK(depth >= 0 && (blocked == 0 || blocked == 1));
        CHECK(number_at(event, "ts") >= last_us);
        last_us = number_at(event, "ts");
    }
    CHECK(depth == 0 && blocked == 0);
    return slices;
}

/* Frees the text. In every trace, each slice lies on a named track, in order, and ends. */
static json_t *parse_trace(char *text) {
    json_error_t error;
    json_t *trace = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!trace) fprintf(stderr, "line %d: %s\n", error.line, error.text);
    CHECK(trace);
    free(text);
    int slices = 0;
    json_t *event;
    EACH_EVENT(event, trace)
    if (event_is(event, 'M', "thread_name")) slices += check_track(trace, number_at(event, "tid"));
    CHECK_EQ(slices, count_events(trace, 'B', NULL));
    return trace;
}

static json_t *stop_trace(bobbin_pool *pool) {
    return parse_trace(written_by(bobbin_trace_stop, pool));
}

static bobbin_pool *traced(bobbin_pool *pool) {
    CHECK_OK(bobbin_trace_start(pool));
    return pool;
}

static json_t *finish(bobbin_pool *pool) {
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
    json_t *trace = stop_trace(pool);
    bobbin_pool_destroy(pool);
    return trace;
}

static int dropped_from(json_t *trace) {
    return (int)number_at(json_object_get(trace, "otherData"), "dropped_events");
}

TEST(each_worker_has_a_track_and_threads_are_counted) {
    bobbin_pool *pool = traced(POOL(.name = "three", .max_threads = 3, .cpus = 3));
    latch all = LATCH(3);
    POST_MANY(pool, 3, meet_task, &all, .name = "meet");
    json_t *trace = finish(pool);
    CHECK_EQ(count_args(trace, 'M', "name", "three"), 1);
    const char *tracks[] = {"worker 0", "worker 1", "worker 2"};
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(count_args(trace, 'M', "name", tracks[i]), 1);
        CHECK_EQ(check_track(trace, i + 1), 1);
    }
    CHECK_EQ(count_events(trace, 'B', "meet"), 3);
    int times_at[4] = {0};
    json_t *event;
    EACH_EVENT(event, trace) if (event_is(event, 'C', "threads")) times_at[(int)number_at(args_of(event), "workers")]++;
    CHECK(times_at[0] == 2 && times_at[1] == 2 && times_at[2] == 2 && times_at[3] == 1);
    CHECK_EQ(dropped_from(trace), 0);
    json_decref(trace);
}

TEST(an_arrow_leads_from_a_submit_to_its_run) {
    bobbin_pool *pool = traced(POOL(.cpus = 1));
    post(pool, idle_task, NULL);
    json_t *trace = finish(pool);
    json_t *tail = first_event(trace, 's', NULL);
    json_t *head = first_event(trace, 'f', NULL);
    CHECK(json_equal(json_object_get(tail, "id"), json_object_get(head, "id")));
    CHECK(number_at(tail, "ts") <= number_at(head, "ts"));
    CHECK_EQ(number_at(tail, "tid"), number_at(first_event(trace, 'X', "submit"), "tid"));
    CHECK_EQ(number_at(head, "tid"), number_at(first_event(trace, 'B', NULL), "tid"));
    CHECK_THAT(number_at(tail, "tid"), !=, number_at(head, "tid"));
    json_decref(trace);
}

static int await_thief_task(void *stolen) {
    POST(NULL, count_down_task, stolen, .name = "loot");
    return await_latch_task(stolen);
}

TEST(a_steal_names_its_victim) {
    bobbin_pool *pool = traced(POOL(.cpus = 2));
    latch stolen = LATCH(1);
    POST(pool, await_thief_task, &stolen, .name = "victim");
    json_t *trace = finish(pool);
    json_t *steal = first_event(trace, 'i', "steal");
    CHECK_EQ(number_at(steal, "tid"), number_at(first_event(trace, 'B', "loot"), "tid"));
    CHECK_EQ(number_at(args_of(steal), "from") + 1, number_at(first_event(trace, 'B', "victim"), "tid"));
    json_decref(trace);
}

TEST(a_trace_of_a_hang_shows_why_and_closes_its_slices) {
    hang stuck = HANG;
    hang_begin(&stuck, traced(POOL(.cpus = 1)));
    json_t *trace = stop_trace(stuck.pool);
    CHECK_EQ(count_args(trace, 'b', "why", "announced"), 1);
    CHECK_EQ(count_args(trace, 'b', "why", "in a wait"), 1);
    CHECK_EQ(count_events(trace, 'E', NULL), 2);
    json_decref(trace);

    /* The next trace sees those tasks end, but never saw them begin. */
    traced(stuck.pool);
    hang_end(&stuck);
    json_decref(finish(stuck.pool));
}

TEST(detected_blocking_is_shown) {
    bobbin_pool *pool = traced(POOL(.cpus = 1));
    meet_on(pool, 2, BOBBIN_LANE_AUTO);
    json_t *trace = finish(pool);
    CHECK_THAT(count_args(trace, 'b', "why", "detected"), >=, 1);
    json_decref(trace);
}

static int nest_task(void *depth) {
    if (!depth) return join_stolen(NULL, idle_task, NULL);
    return wait_and_release(SUBMIT(NULL, nest_task, AS_ARG((intptr_t)depth - 1), .name = "nested"));
}

TEST(slices_nest_through_waits_and_joins) {
    bobbin_pool *pool = traced(POOL(.cpus = 2));
    post(pool, nest_task, AS_ARG(20));
    json_t *trace = finish(pool);
    CHECK_EQ(count_events(trace, 'B', "nested"), 20);
    CHECK_EQ(count_events(trace, 'B', NULL), 22);
    json_decref(trace);
}

TEST(a_full_trace_says_what_it_dropped_and_the_next_has_room) {
    enum { TASKS = 6000 };
    char name[300] = {0};
    memset(name, 'x', sizeof name - 1);
    bobbin_pool *pool = traced(POOL(.min_threads = 1, .max_threads = 1));
    POST_MANY(pool, TASKS, idle_task, NULL, .name = name);
    settle(pool);
    json_t *trace = stop_trace(pool);
    int runs_lost = TASKS - count_events(trace, 'B', NULL);
    CHECK(runs_lost > 0 && runs_lost < TASKS);
    CHECK_THAT(dropped_from(trace), >=, 2 * runs_lost + TASKS - count_events(trace, 'X', "submit"));
    CHECK_EQ(strlen(string_at(first_event(trace, 'B', NULL), "name")), 255);
    snprintf(name, sizeof name, "the trace was full: %d events dropped", dropped_from(trace));
    CHECK_EQ(count_events(trace, 'i', name), 1);
    json_decref(trace);

    post(traced(pool), idle_task, NULL);
    trace = finish(pool);
    CHECK(dropped_from(trace) == 0 && count_events(trace, 'B', NULL) == 1);
    json_decref(trace);
}

TEST(a_long_name_is_cut_between_characters) {
    char name[301] = "";
    for (size_t i = 0; i < sizeof name - 1; i++) name[i] = "é"[i % 2];
    bobbin_pool *pool = traced(POOL(.cpus = 1));
    POST(pool, idle_task, NULL, .name = name);
    json_t *trace = finish(pool);
    name[254] = '\0';
    CHECK_EQ(count_events(trace, 'B', name), 1);
    json_decref(trace);
}

static int post_to_task(void *pool) {
    return bobbin_post(pool, idle_task, NULL);
}

TEST(another_pools_worker_has_a_track_as_an_outside_thread) {
    bobbin_pool *pool = traced(POOL(.cpus = 1));
    CHECK_OK(run_on(NULL, post_to_task, pool));
    json_t *trace = finish(pool);
    CHECK_THAT(number_at(first_event(trace, 'X', "submit"), "tid"), !=,
               number_at(first_event(trace, 'B', NULL), "tid"));
    json_decref(trace);
}

/* A dump quotes names as JSON does. */
static int check_own_name_task(void *name) {
    char *dump = written_by(bobbin_pool_dump, bobbin_current_pool());
    json_t *shown =
        json_loads(strstr(dump, "\n  runs ") + strlen("\n  runs "), JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);
    CHECK(shown);
    CHECK_OK(strcmp(json_string_value(shown), ((random_name *)name)->read_back));
    CHECK(!strpbrk(dump, "\x01\t\r\x1b\x7f") && !strstr(dump, "\xc2\x9b"));
    json_decref(shown);
    free(dump);
    return 0;
}

TEST(random_names_come_back_from_traces_and_dumps) {
    static random_name names[500];
    bobbin_pool *pool = traced(POOL(.max_threads = 1));
    for (int seed = 0; seed < LENGTH(names); seed++) {
        names[seed] = name_from_seed(seed);
        CHECK_OK(wait_and_release(SUBMIT(pool, check_own_name_task, &names[seed], .name = names[seed].given)));
    }
    json_t *trace = finish(pool);
    int seen = 0;
    json_t *event;
    EACH_EVENT(event, trace) if (phase_of(event) == 'B') CHECK(event_is(event, 'B', names[seen++].read_back));
    CHECK_EQ(seen, LENGTH(names));
    json_decref(trace);
}

TEST(a_full_disk_is_an_error) {
    pool_writer *const writers[] = {bobbin_pool_dump, bobbin_pool_write_metrics, bobbin_trace_stop};
    bobbin_pool *pool = traced(POOL(.cpus = 1));
    for (int i = 0; i < LENGTH(writers); i++) {
        FILE *full = fopen("/dev/full", "w");
        CHECK_EQ(writers[i](pool, full), BOBBIN_IO_ERROR);
        fclose(full);
    }
    bobbin_pool_destroy(pool);
}

/* ---- BOBBIN_TRACE. Files are numbered through the life of a process, so each program is a child. ---- */

static bobbin_pool *pool_that_ran(const char *task_name) {
    bobbin_pool *pool = POOL(.cpus = 1);
    CHECK_OK(wait_and_release(SUBMIT(pool, idle_task, NULL, .name = task_name)));
    return pool;
}

/* Returns what the program wrote to stderr. */
static char *run_traced_to(const char *path, void (*program)(void)) {
    FILE *errors = tmpfile();
    pid_t child = fork_child();
    if (!child) {
        dup2(fileno(errors), STDERR_FILENO);
        setenv("BOBBIN_TRACE", path, 1);
        program();
        exit(0);
    }
    int code = await_child(child);
    char *text = text_of(errors);
    if (code) fputs(text, stderr);
    CHECK_OK(code);
    return text;
}

static void check_and_remove(const char *path, const char *task_name) {
    json_t *trace = parse_trace(text_of(fopen(path, "r")));
    CHECK(count_events(trace, 'B', NULL) == 1 && count_events(trace, 'B', task_name) == 1);
    json_decref(trace);
    CHECK_OK(remove(path));
}

static void destroy_two_pools(void) {
    bobbin_pool *first = pool_that_ran("first");
    bobbin_pool_destroy(pool_that_ran("second"));
    bobbin_pool_destroy(first);
    exit_child(0);
}

TEST(the_variable_writes_a_file_as_each_pool_is_destroyed) {
    free(run_traced_to("100%s.json", destroy_two_pools));
    check_and_remove("100%s.json", "first");
    check_and_remove("100%s.json.2", "second");
}

static void leave_a_task_running(void) {
    static plug held = PLUG;
    POST(NULL, plug_task, &held, .name = "unfinished");
    latch_wait(&held.started);
}

TEST(the_variable_writes_the_shared_pools_trace_at_exit) {
    free(run_traced_to("at_exit.json", leave_a_task_running));
    check_and_remove("at_exit.json", "unfinished");
}

static void destroy_one_pool(void) {
    bobbin_pool_destroy(pool_that_ran("only"));
}

TEST(an_unwritable_path_is_one_line_and_a_blank_one_is_off) {
    const char *paths[] = {"no/such/folder.json", "/dev/full", ""};
    for (int i = 0; i < LENGTH(paths); i++) {
        char *errors = run_traced_to(paths[i], destroy_one_pool);
        CHECK_HAS(errors, paths[i]);
        CHECK_EQ(occurrences(errors, "BOBBIN_TRACE: cannot write"), *paths[i] != 0);
        CHECK_EQ(occurrences(errors, "\n"), *paths[i] != 0);
        free(errors);
    }
}

static void stop_trace_by_hand(void) {
    json_decref(finish(pool_that_ran("only")));
}

TEST(a_trace_that_was_stopped_by_hand_leaves_no_file) {
    free(run_traced_to("by_hand.json", stop_trace_by_hand));
    CHECK_EQ(access("by_hand.json", F_OK), -1);
}
