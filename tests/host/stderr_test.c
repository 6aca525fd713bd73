/* What the library writes to stderr. */
#include "host.h"

static char output[1 << 16];

/* Keeps what `body` writes to stderr in `output`, and returns the number of lines. */
static int lines_from(void (*body)(void)) {
    FILE *file = tmpfile();
    CHECK(file);
    pid_t child = fork_child();
    if (!child) {
        CHECK_EQ(dup2(fileno(file), STDERR_FILENO), STDERR_FILENO);
        body();
        exit_child(0);
    }
    int code = await_child(child);
    rewind(file);
    read_stream(file, output, sizeof output);
    fputs(output, stderr);
    CHECK_OK(code);
    int lines = 0;
    for (const char *at = output; *at; at++) lines += *at == '\n';
    return lines;
}

static void fail_once(void) {
    bobbin_pool *pool = POOL(.name = "images %s");
    POST(pool, return_task, AS_ARG(4242), .name = "resize %n");
    bobbin_pool_destroy(pool);
}

TEST(a_failure_is_one_line_that_names_the_pool_the_task_and_the_code) {
    CHECK_EQ(lines_from(fail_once), 1);
    CHECK(strstr(output, "images %s") && strstr(output, "resize %n") && strstr(output, "4242"));
}

static void fail_with_awkward_name(void) {
    static char name[5000] = "two\nlines \033[2J\177";
    size_t length = strlen(name);
    memset(name + length, 'x', sizeof name - length - 1);
    bobbin_pool *pool = POOL(.name = name);
    POST(pool, return_task, AS_ARG(4242), .name = name);
    bobbin_pool_destroy(pool);
}

TEST(a_name_cannot_forge_a_line_or_crowd_out_the_code) {
    CHECK_EQ(lines_from(fail_with_awkward_name), 1);
    CHECK(!strpbrk(output, "\033\177") && strstr(output, "4242"));
}

static void fail_with_long_name(void) {
    char name[401] = "";
    for (size_t i = 0; i < sizeof name - 1; i++) name[i] = "é"[i % 2];
    bobbin_pool *pool = POOL(0);
    POST(pool, return_task, AS_ARG(4242), .name = name);
    bobbin_pool_destroy(pool);
}

TEST(a_long_name_is_cut_between_characters) {
    CHECK_EQ(lines_from(fail_with_long_name), 1);
    CHECK(strstr(output, "é (function"));
}

static int fail_first_start(void *starts, unsigned index) {
    (void)index;
    return atomic_fetch_add((atomic_int *)starts, 1) ? 0 : 4242;
}

static void start_badly(void) {
    atomic_int starts = 0;
    bobbin_pool *pool = POOL(.name = "images", .on_thread_start = fail_first_start, .user = &starts);
    CHECK_OK(run_on(pool, idle_task, NULL));
    bobbin_pool_destroy(pool);
}

TEST(the_pools_own_trouble_names_no_task) {
    CHECK_EQ(lines_from(start_badly), 1);
    CHECK(strstr(output, "pool \"images\": code 4242"));
}

static void fail_often(void) {
    bobbin_pool *pool = POOL(0);
    POST_MANY(pool, 20000, return_task, AS_ARG(BOBBIN_TIMEOUT), 0);
    bobbin_pool_destroy(pool);
}

TEST(many_failures_make_few_lines_that_account_for_all) {
    CHECK_THAT(lines_from(fail_often), <, 100);
    long failures = 0;
    for (char *rest = output, *line; *(line = strsep(&rest, "\n"));)
        failures += strstr(line, bobbin_strerror(BOBBIN_TIMEOUT)) ? 1 : status_field(line, "\": ");
    CHECK_EQ(failures, 20000);
}

static int cancelled_late(void *unused) {
    (void)unused;
    EVENTUALLY(bobbin_pool_resize(bobbin_current_pool(), 0, 0, 0) == BOBBIN_CLOSED);
    return BOBBIN_CANCELLED;
}

static void work_and_cancel(void) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *task = SUBMIT(pool, return_task, NULL, .delay_ns = HOUR_NS);
    CHECK(bobbin_cancel(task));
    bobbin_release(task);
    check_pool_works(pool);
    post(pool, cancelled_late, NULL);
    bobbin_pool_destroy(pool);
}

TEST(success_and_cancellation_are_silent) {
    CHECK_EQ(lines_from(work_and_cancel), 0);
}

static void discard_many(void) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    plug busy = PLUG;
    plug_in(pool, &busy);
    POST_MANY(pool, 1230, return_task, NULL, 0);
    POST_MANY(pool, 4, return_task, NULL, .delay_ns = HOUR_NS);
    CHECK_EQ(bobbin_pool_shutdown(pool, BOBBIN_DISCARD, 0), BOBBIN_TIMEOUT);
    plug_pull(&busy);
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DISCARD, BOBBIN_FOREVER));
    bobbin_pool_destroy(pool);
}

TEST(a_discard_is_one_line_with_the_count) {
    CHECK_EQ(lines_from(discard_many), 1);
    CHECK(strstr(output, "1234"));
}

static void destroy_with_timers_set(void) {
    bobbin_pool *pool = POOL(0);
    POST_MANY(pool, 56, return_task, NULL, .delay_ns = HOUR_NS);
    bobbin_pool_destroy(pool);
}

TEST(timers_that_a_drain_ends_are_counted_too) {
    CHECK_EQ(lines_from(destroy_with_timers_set), 1);
    CHECK(strstr(output, "56"));
}

static void misspell_cpus(void) {
    bobbin_pool *pool;
    CHECK_OK(setenv("BOBBIN_CPUS", "four\n%n", 1));
    CHECK_EQ(bobbin_pool_create(NULL, &pool), BOBBIN_INVALID);
}

TEST(a_malformed_variable_is_named) {
    CHECK_EQ(lines_from(misspell_cpus), 1);
    CHECK(strstr(output, "BOBBIN_CPUS"));
}

static void complain_to_nobody(void) {
    int ends[2];
    CHECK_OK(pipe(ends));
    CHECK_EQ(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
    CHECK_OK(close(ends[0]));
    fail_once();
    misspell_cpus();
    CHECK_OK(close(STDERR_FILENO));
    misspell_cpus();
}

TEST(a_broken_or_closed_stderr_does_no_harm) {
    CHECK_OK(in_child(complain_to_nobody));
}
