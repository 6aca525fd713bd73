/* Runs a graph of shell commands, as make does, but always runs every rule that is needed.
 *
 *     usage: minimake [-j jobs] [-k] FILE [target...]
 *
 *     # The first target is the default.
 *     app: main.o util.o
 *         cc -o app main.o util.o
 *     main.o:
 *         cc -c main.c
 *
 * Each rule is a task that comes `after` those that it needs, so a failure skips its dependants. A queue limits the
 * jobs. Without -k the group fails fast, and bobbin_on_cancel() interrupts the commands that are running. */
#include <bobbin.h>

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ; /* NOLINT(readability-redundant-declaration): only some systems declare it */

enum { COMMAND_FAILED = 1, BAD_INPUT = 2 };

typedef struct {
    char *text;
    size_t line;
} phrase;

typedef struct rule {
    phrase name;
    phrase *needs, *commands; /* slices of graph.phrases */
    size_t need_count, command_count;
    enum { UNSEEN, ON_PATH, ORDERED } state;
    size_t needs_visited;
    struct rule *needed_by; /* while on the path */
    bobbin_task *task;
} rule;

static struct {
    const char *path;
    char *text;
    phrase *phrases;
    rule *rules, **order; /* in `order`, each rule follows those that it needs */
    size_t phrase_count, rule_count, order_count;
} graph;

/* Ends the program. Line 0 is the file as a whole. */
__attribute__((noreturn, format(printf, 2, 3))) static void refuse(size_t line, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fprintf(stderr, line ? "%s:%zu: " : "%s: ", graph.path, line);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    exit(BAD_INPUT);
}

static void must(int code) {
    if (code) refuse(0, "%s", bobbin_strerror(code));
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) must(BOBBIN_NO_MEMORY);
    return memory;
}

/* ---- Reading the file ---- */

static const char blanks[] = " \t";

static rule *find_rule(char *name) {
    ENTRY *entry = hsearch((ENTRY){name, NULL}, FIND);
    return entry ? entry->data : NULL;
}

static void add_rule(char *text, size_t line) {
    text[strcspn(text, "#")] = '\0';
    char *needs = strchr(text, ':');
    if (!needs) refuse(line, "expected \"target: what it needs\", or an indented command");
    *needs++ = '\0';
    char *rest;
    char *name = strtok_r(text, blanks, &rest);
    if (!name || strtok_r(NULL, blanks, &rest)) refuse(line, "expected one target before the colon");
    rule *earlier = find_rule(name);
    if (earlier) refuse(line, "duplicate target '%s', first on line %zu", name, earlier->name.line);

    rule *added = &graph.rules[graph.rule_count++];
    *added = (rule){.name = {name, line}, .needs = &graph.phrases[graph.phrase_count]};
    if (!hsearch((ENTRY){name, added}, ENTER)) must(BOBBIN_NO_MEMORY);
    for (char *need = strtok_r(needs, blanks, &rest); need; need = strtok_r(NULL, blanks, &rest))
        added->needs[added->need_count++] = (phrase){need, line};
    added->commands = added->needs + added->need_count;
    graph.phrase_count += added->need_count;
}

static void add_line(char *text, size_t line) {
    char *start = text + strspn(text, blanks);
    if (!*start || *start == '#') return;
    if (start == text) {
        add_rule(text, line);
        return;
    }
    if (!graph.rule_count) refuse(line, "a command comes before any target");
    graph.rules[graph.rule_count - 1].command_count++;
    graph.phrases[graph.phrase_count++] = (phrase){start, line};
}

static void read_graph(void) {
    FILE *file = fopen(graph.path, "r");
    if (!file) refuse(0, "%s", strerror(errno));
    size_t room = 0;
    ssize_t length = getdelim(&graph.text, &room, '\0', file);
    if (length < 0) refuse(0, "%s", feof(file) ? "no targets" : strerror(errno));
    if (!graph.text[length - 1]) refuse(0, "holds a zero byte; save it as UTF-8 text");
    fclose(file);

    /* A phrase or a rule takes two bytes at least. */
    size_t most = (size_t)length / 2 + 1;
    graph.phrases = allocate(most, sizeof(phrase));
    graph.rules = allocate(most, sizeof(rule));
    if (!hcreate(most)) must(BOBBIN_NO_MEMORY);
    char *next = graph.text + (strncmp(graph.text, "\xEF\xBB\xBF", 3) ? 0 : 3);
    for (size_t line = 1; *next; line++) {
        char *text = next;
        char *end = text + strcspn(text, "\r\n");
        next = end + (strncmp(end, "\r\n", 2) ? *end != '\0' : 2);
        *end = '\0';
        add_line(text, line);
    }
    if (!graph.rule_count) refuse(0, "no targets");
    graph.order = allocate(graph.rule_count, sizeof(rule *));
}

/* ---- Putting the rules in order ---- */

__attribute__((noreturn)) static void refuse_cycle(const rule *last, const rule *first) {
    fprintf(stderr, "%s:%zu: cycle: '%s'", graph.path, last->name.line, first->name.text);
    for (const rule *link = last; link != first->needed_by; link = link->needed_by)
        fprintf(stderr, " is needed by '%s' (line %zu)%s", link->name.text, link->name.line,
                link == first ? "\n" : ", which");
    exit(BAD_INPUT);
}

/* Depth first, without recursion, since a chain may be long. */
static void order_from(rule *goal) {
    for (rule *current = goal; current && current->state != ORDERED;) {
        current->state = ON_PATH;
        if (current->needs_visited == current->need_count) {
            current->state = ORDERED;
            graph.order[graph.order_count++] = current;
            current = current->needed_by;
            continue;
        }
        phrase need = current->needs[current->needs_visited++];
        rule *needed = find_rule(need.text);
        if (!needed) refuse(need.line, "unknown target '%s', needed by '%s'", need.text, current->name.text);
        if (needed->state == ON_PATH) refuse_cycle(current, needed);
        if (needed->state == ORDERED) continue;
        needed->needed_by = current;
        current = needed;
    }
}

/* Checks the whole file, and returns how many rules at the front of graph.order the goals need. */
static size_t order_rules(char **goals) {
    if (!*goals) order_from(&graph.rules[0]);
    for (; *goals; goals++) {
        rule *goal = find_rule(*goals);
        if (!goal) refuse(0, "unknown target '%s'", *goals);
        order_from(goal);
    }
    size_t needed = graph.order_count;
    for (size_t i = 0; i < graph.rule_count; i++) order_from(&graph.rules[i]);
    return needed;
}

/* ---- Running commands ---- */

/* In a process group of its own, so that one signal reaches all that it starts. Workers block signals; it must not. */
static int start_shell(char *command, pid_t *shell) {
    posix_spawnattr_t attributes;
    int error = posix_spawnattr_init(&attributes);
    if (error) return error;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    error = posix_spawn(shell, "/bin/sh", NULL, &attributes, (char *[]){"sh", "-c", "--", command, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static void interrupt(void *shell) {
    kill(-*(pid_t *)shell, SIGTERM);
}

static int run_command(const rule *owner, phrase command) {
    printf("%s\n", command.text);
    fflush(stdout);
    pid_t shell;
    siginfo_t end = {0};
    int error = start_shell(command.text, &shell);
    if (!error) {
        /* The shell is reaped only once the handler is gone, so the handler never signals a recycled id. */
        bobbin_on_cancel(interrupt, &shell);
        if (waitid(P_PID, (id_t)shell, &end, WEXITED | WNOWAIT)) error = errno;
        bobbin_on_cancel(NULL, NULL);
        waitpid(shell, NULL, 0);
    }
    if (!error && end.si_code == CLD_EXITED && end.si_status == 0) return 0;
    if (bobbin_cancelled()) return BOBBIN_CANCELLED;
    char why[128];
    if (error) snprintf(why, sizeof why, "%s", strerror(error));
    if (!error) snprintf(why, sizeof why, "%s %d", end.si_code == CLD_EXITED ? "exit status" : "signal", end.si_status);
    fprintf(stderr, "%s:%zu: '%s' failed: %s\n", graph.path, command.line, owner->name.text, why);
    return COMMAND_FAILED;
}

static int run_rule(void *arg) {
    const rule *self = arg;
    int code = 0;
    for (size_t i = 0; i < self->command_count && !code; i++)
        code = bobbin_cancelled() ? BOBBIN_CANCELLED : run_command(self, self->commands[i]);
    return code;
}

/* ---- Running the graph ---- */

static sigset_t stop_signals;

/* Commands are out of the terminal's reach, so Ctrl-C is passed on as a cancellation. A second one ends us. */
static void *cancel_on_signal(void *group) {
    int number;
    sigwait(&stop_signals, &number);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    bobbin_group_cancel(group);
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    pthread_sigmask(SIG_UNBLOCK, &stop_signals, NULL);
    pause();
    return NULL;
}

static pthread_t watch_signals(bobbin_group *group) {
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, cancel_on_signal, group)) must(BOBBIN_NO_THREAD);
    return watcher;
}

static void submit_rule(rule *self, bobbin_task *start, bobbin_task_options options) {
    bobbin_task **after = allocate(self->need_count + 1, sizeof(bobbin_task *));
    for (size_t i = 0; i < self->need_count; i++) after[i] = find_rule(self->needs[i].text)->task;
    after[self->need_count] = start;
    options.name = self->name.text;
    options.after = after;
    options.after_count = self->need_count + 1;
    must(bobbin_submit(NULL, run_rule, self, &options, &self->task));
    free(after);
}

static int run_graph(size_t count, unsigned jobs, bool keep_going) {
    bobbin_task_options options = {.lane = BOBBIN_LANE_IO};
    must(bobbin_group_create(NULL, keep_going ? 0 : BOBBIN_FAIL_FAST, &options.group));
    must(bobbin_queue_create(NULL, &(bobbin_queue_options){.concurrency = jobs}, &options.queue));
    pthread_t watcher = watch_signals(options.group);

    /* Nothing starts until all is submitted, so running out of memory leaves no command behind. */
    bobbin_task *start;
    must(bobbin_promise(NULL, NULL, &start));
    for (size_t i = 0; i < count; i++) submit_rule(graph.order[i], start, options);
    bobbin_resolve(start, 0);
    bobbin_release(start);
    int outcome = bobbin_group_wait(options.group);

    for (size_t i = 0; i < count; i++) {
        const rule *each = graph.order[i];
        int code = bobbin_wait(each->task);
        const char *fate = !bobbin_started(each->task) ? "skipped" : code == BOBBIN_CANCELLED ? "interrupted" : NULL;
        if (fate) fprintf(stderr, "%s:%zu: '%s' was %s\n", graph.path, each->name.line, each->name.text, fate);
        bobbin_release(each->task);
    }
    pthread_cancel(watcher);
    pthread_join(watcher, NULL);
    bobbin_queue_destroy(options.queue);
    bobbin_group_destroy(options.group);
    return outcome ? COMMAND_FAILED : 0;
}

static int usage(void) {
    fputs("usage: minimake [-j jobs] [-k] FILE [target...]\n"
          "  -j  commands at once, from 1 (the default) to 512\n"
          "  -k  keep going after a failure, with whatever does not need it\n",
          stderr);
    return BAD_INPUT;
}

int main(int argc, char **argv) {
    long jobs = 1;
    bool keep_going = false;
    for (int option; (option = getopt(argc, argv, "j:k")) != -1;) {
        char *rest = "";
        if (option == 'k') keep_going = true;
        if (option == 'j') jobs = strtol(optarg, &rest, 10);
        if (option == '?' || *rest || jobs < 1 || jobs > 512) return usage();
    }
    if (optind == argc) return usage();
    graph.path = argv[optind];
    read_graph();
    size_t needed = order_rules(argv + optind + 1);
    /* A command that read the terminal from its own process group would be stopped for ever. */
    if (!freopen("/dev/null", "r", stdin)) refuse(0, "/dev/null: %s", strerror(errno));
    signal(SIGCHLD, SIG_DFL);
    return run_graph(needed, (unsigned)jobs, keep_going);
}
