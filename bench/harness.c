/* Runs one workload: parses the command line, warms up, repeats, and prints "metric median" lines. */
#include "harness.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_METRICS = 12, MAX_RUNS = 1024, MAX_WORKERS = 1024 };

/* A first run this long is kept: a cold start is lost in it, and slow peers would take twice as long. */
#define LONG_RUN_NS (500 * MS)

struct settings settings;

static struct metric {
    const char *name;
    size_t count;
    double values[MAX_RUNS];
} metrics[MAX_METRICS];

void report(const char *metric, double value) {
    struct metric *entry = metrics;
    while (entry->name && strcmp(entry->name, metric) != 0) REQUIRE(++entry < metrics + MAX_METRICS);
    entry->name = metric;
    if (entry->count < MAX_RUNS) entry->values[entry->count++] = value;
}

void fail(const char *what, const char *file, int line) {
    fprintf(stderr, "%s:%d: check failed: %s\n", file, line, what);
    _Exit(1);
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double percentile(double *values, size_t count, double percent) {
    qsort(values, count, sizeof *values, compare_doubles);
    double rank = (double)(count - 1) * percent / 100;
    size_t below = (size_t)rank;
    if (below + 1 == count) return values[below];
    return values[below] + (values[below + 1] - values[below]) * (rank - (double)below);
}

static unsigned usable_cores(void) {
#ifdef __linux__
    cpu_set_t set;
    REQUIRE(sched_getaffinity(0, sizeof set, &set) == 0);
    return (unsigned)CPU_COUNT(&set);
#else
    return (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
#endif
}

/* Reads "KEY=N" with 1 <= N <= limit. */
static bool parse_option(const char *text, const char *key, size_t limit, size_t *out) {
    size_t length = strlen(key);
    if (strncmp(text, key, length) != 0) return false;
    char *end;
    errno = 0;
    unsigned long long value = strtoull(text + length, &end, 10);
    if (errno || *end || value < 1 || value > limit) return false;
    *out = (size_t)value;
    return true;
}

static int usage(const char *program, const char *problem, const char *word) {
    fprintf(stderr, "%s%s\nusage: %s --list | --version | WORKLOAD [size=N] [workers=N] [ms=N]\n", problem, word,
            program);
    return 2;
}

static void measure(const struct peer *peer, const struct workload *workload, size_t size, uint64_t duration_ns) {
    uint64_t start = now_ns();
    peer->surround(workload->run, size);
    if (workload->flags & COLD) return;
    if (now_ns() - start < LONG_RUN_NS) {
        for (size_t i = 0; i < MAX_METRICS; i++) metrics[i].count = 0;
        start = now_ns();
        peer->surround(workload->run, size);
    }
    while (now_ns() - start < duration_ns) peer->surround(workload->run, size);
}

int bench_main(int argc, char **argv, const struct peer *peer) {
    const struct workload *workload = peer->workloads;
    if (argc < 2) return usage(argv[0], "name a workload", "");
    if (strcmp(argv[1], "--version") == 0) return puts(peer->version) < 0;
    if (strcmp(argv[1], "--list") == 0) {
        for (; workload->name; workload++) printf("%s %zu\n", workload->name, workload->size);
        return 0;
    }
    while (workload->name && strcmp(workload->name, argv[1]) != 0) workload++;
    if (!workload->name) return usage(argv[0], "this peer has no workload ", argv[1]);

    unsigned cores = usable_cores();
    size_t size = workload->size, workers = cores, ms = 100;
    for (int i = 2; i < argc; i++)
        if (!parse_option(argv[i], "size=", INT32_MAX, &size) && !parse_option(argv[i], "ms=", INT32_MAX, &ms) &&
            !parse_option(argv[i], "workers=", MAX_WORKERS, &workers))
            return usage(argv[0], "bad option ", argv[i]);
    settings = (struct settings){(unsigned)workers, workers < cores ? (unsigned)workers : cores, workload->flags};

    peer->start();
    measure(peer, workload, size, ms * MS);
    REQUIRE(take_tally() == 0);
    for (size_t i = 0; i < MAX_METRICS && metrics[i].name; i++)
        printf("%s %.6g\n", metrics[i].name, percentile(metrics[i].values, metrics[i].count, 50));
    /* Workers are still alive, so static destructors must not run. */
    _Exit(fflush(stdout) != 0);
}
