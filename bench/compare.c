/* A few seconds' comparison of two of the benchmark's programs, for a machine that has only a C compiler. */
#include "harness.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct row {
    const char *title, *workload, *size, *metric, *unit;
} rows[] = {
    {"post from one thread", "post_1", "size=500000", "ns", "ns"},
    {"post from 32 threads", "post_32", "size=500000", "ns", "ns"},
    {"post from tasks", "post_tasks", "size=500000", "ns", "ns"},
    {"submit with a handle, and wait", "futures_empty", "size=100000", "ns", "ns"},
    {"100 tasks that sleep for 10 ms", "blocking", "size=100", "ms", "ms"},
    {"a short task behind long ones (p99)", "mixed", "size=6", "start_p99_us", "us"},
};

static double measure(const char *program, const struct row *row) {
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    posix_spawn_file_actions_t actions;
    REQUIRE(posix_spawn_file_actions_init(&actions) == 0);
    REQUIRE(posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) == 0);
    char *argv[] = {(char *)program, (char *)row->workload, (char *)row->size, NULL}, *no_environment[] = {NULL};
    pid_t child;
    REQUIRE(posix_spawn(&child, program, &actions, NULL, argv, no_environment) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    FILE *output = fdopen(ends[0], "r");
    REQUIRE(output);
    double value = -1;
    char metric[64], text[64];
    while (fscanf(output, "%63s %63s", metric, text) == 2)
        if (strcmp(metric, row->metric) == 0) value = strtod(text, NULL);
    fclose(output);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0 && value > 0);
    return value;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s BENCH_BOBBIN BENCH_MUTEX\n", argv[0]);
        return 2;
    }
    printf("%-36s %13s %13s %9s\n", "", "bobbin", "mutex pool", "speed-up");
    for (const struct row *row = rows; row < rows + sizeof rows / sizeof *rows; row++) {
        double ours = measure(argv[1], row), theirs = measure(argv[2], row);
        printf("%-36s %10.1f %s %10.1f %s %8.1fx\n", row->title, ours, row->unit, theirs, row->unit, theirs / ours);
        fflush(stdout);
    }
    return 0;
}
