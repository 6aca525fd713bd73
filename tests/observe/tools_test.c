/* Metrics go to promtool, and gdb asks for a dump. */
#include "host/host.h"
#include "names.h"

/* Returns the program's exit code. */
static int run_tool(char *const arguments[], FILE *input, FILE *output) {
    pid_t child = fork_child();
    if (child) return await_child(child);
    if (input) dup2(fileno(input), STDIN_FILENO);
    if (output) dup2(fileno(output), STDOUT_FILENO);
    execv(arguments[0], arguments);
    _exit(127);
}

static int promtool_verdict(FILE *metrics) {
    rewind(metrics);
    int code = run_tool((char *[]){PROMTOOL, "check", "metrics", NULL}, metrics, NULL);
    fclose(metrics);
    return code;
}

TEST(promtool_accepts_the_metrics_of_a_used_pool) {
    bobbin_pool *pool = POOL(.name = AWKWARD_NAME, .cpus = 2);
    for (int lane = 0; lane <= BOBBIN_LANE_IO; lane++) POST_MANY(pool, 2000, idle_task, NULL, .lane = lane);
    settle(pool);
    FILE *metrics = tmpfile();
    CHECK_OK(bobbin_pool_write_metrics(pool, metrics));
    CHECK(!shows(bobbin_pool_write_metrics, pool, "lane=\"auto\",le=\"+Inf\"} 0\n"));
    bobbin_pool_destroy(pool);
    CHECK_OK(promtool_verdict(metrics));
}

TEST(promtool_refuses_a_name_that_is_not_escaped) {
    FILE *metrics = tmpfile();
    fprintf(metrics, "# HELP a A.\n# TYPE a gauge\na{pool=\"%s\"} 1\n", AWKWARD_NAME);
    CHECK_EQ(promtool_verdict(metrics), 1);
}

/* `label` follows the opening quote. */
static void check_label(const char *label, const char *expected) {
    for (; *label != '"'; label++) {
        bool escaped = *label == '\\';
        label += escaped;
        CHECK_EQ(escaped && *label == 'n' ? '\n' : *label, *expected++);
    }
    CHECK_EQ(*expected, 0);
}

TEST(random_names_stay_labels) {
    FILE *all = tmpfile();
    fputs("# HELP a A.\n# TYPE a gauge\n", all);
    for (int seed = 0; seed < 200; seed++) {
        random_name name = name_from_seed(seed);
        bobbin_pool *pool = POOL(.name = name.given, .cpus = 1);
        char *text = written_by(bobbin_pool_write_metrics, pool);
        bobbin_pool_destroy(pool);
        const char *label = strstr(text, "{pool=\"") + strlen("{pool=\"");
        check_label(label, name.read_back);
        fprintf(all, "a{seed=\"%d\",pool=\"%.*s\n", seed, (int)strcspn(label, "\n"), label);
        free(text);
    }
    CHECK_OK(promtool_verdict(all));
}

/* What the debugger finds by name. */
bobbin_pool *volatile hung_pool;

/* The other threads stay stopped during the call, wherever they were. */
TEST(gdb_dumps_a_hung_pool) {
    if (getenv("UNDER_GDB")) {
        hang stuck = HANG;
        hang_begin(&stuck, hung_pool = POOL(.cpus = 1));
        raise(SIGTRAP);
        abort();
    }
    char program[4096] = {0};
    CHECK_THAT(readlink("/proc/self/exe", program, sizeof program - 1), >, 0);
    CHECK_OK(setenv("UNDER_GDB", "1", 1));
    CHECK_OK(unsetenv("DEBUGINFOD_URLS"));
    FILE *output = tmpfile();
    char call[] = "print (int)bobbin_pool_dump(*(void **)&hung_pool, *(void **)&stdout)";
    char *arguments[] = {GDB,
                         "-nx",
                         "-batch",
                         "-readnever",
                         "-ex",
                         "set disable-randomization off",
                         "-ex",
                         "run",
                         "-ex",
                         "set scheduler-locking on",
                         "-ex",
                         call,
                         "--args",
                         program,
                         "gdb_dumps_a_hung_pool",
                         NULL};
    CHECK_OK(run_tool(arguments, NULL, output));
    char *text = text_of(output);
    check_dump_of_hang(text);
    CHECK_HAS(text, "$1 = 0\n");
    free(text);
}
