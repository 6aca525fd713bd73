/* Child processes, and what /proc says of this one. */
#ifndef BOBBIN_TESTS_HOST_H
#define BOBBIN_TESTS_HOST_H

#include "pool_support.h"

#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Like fork(). The child dies with the caller, so that one that hangs does not outlive the time limit. */
static inline pid_t fork_child(void) {
    pid_t child = fork();
    CHECK_THAT(child, >=, 0);
    if (child == 0) CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
    return child;
}

/* The child's exit code, or minus the signal that killed it. */
static inline int await_child(pid_t child) {
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void write_coverage(void) __asm__("__gcov_dump") __attribute__((weak));

/* Like _exit(), but a coverage build keeps the child's counts. */
__attribute__((noreturn)) static inline void exit_child(int code) {
    if (write_coverage) write_coverage();
    _exit(code);
}

static inline int in_child(void (*body)(void)) {
    pid_t child = fork_child();
    if (child) return await_child(child);
    body();
    exit_child(0);
}

/* So that a task which runs in both processes shows. */
static inline atomic_int *counter_shared_with_children(void) {
    atomic_int *counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(counter != MAP_FAILED);
    return counter;
}

static inline int exit_task(void *unused) {
    pthread_exit(unused);
}

static inline void read_stream(FILE *stream, char *text, size_t size) {
    text[stream ? fread(text, 1, size - 1, stream) : 0] = '\0';
    if (stream) fclose(stream);
}

/* The number after `key` in the text of a status file. */
static inline long status_field(const char *status, const char *key) {
    const char *field = strstr(status, key);
    CHECK(field);
    return strtol(field + strlen(key), NULL, 10);
}

static inline long process_status(const char *key) {
    char status[8192];
    read_stream(fopen("/proc/self/status", "r"), status, sizeof status);
    return status_field(status, key);
}

typedef struct {
    int count, asleep;
    long switches;
} thread_census;

/* Of the threads whose names start with `prefix`. */
static inline thread_census threads_named(const char *prefix) {
    thread_census census = {0};
    glob_t files;
    CHECK_OK(glob("/proc/self/task/*/status", 0, NULL, &files));
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char status[8192];
        read_stream(fopen(files.gl_pathv[i], "r"), status, sizeof status);
        if (!status[0] || strncmp(status + strlen("Name:\t"), prefix, strlen(prefix)) != 0) continue;
        census.count++;
        census.asleep += strstr(status, "\nState:\tS") != NULL;
        census.switches += status_field(status, "\nvoluntary_ctxt_switches:");
    }
    globfree(&files);
    return census;
}

/* Blocks in read() on a pipe that nobody writes to. */
static inline int stuck_task(void *started) {
    int ends[2];
    char byte;
    CHECK_OK(pipe(ends));
    latch_count_down(started);
    return (int)read(ends[0], &byte, 1);
}

static inline int count_range(void *total, size_t begin, size_t end, unsigned slot) {
    (void)slot;
    atomic_fetch_add((atomic_int *)total, (int)(end - begin));
    return 0;
}

/* A task, a join and a loop. */
static inline void check_pool_works(bobbin_pool *pool) {
    atomic_int total = 0;
    CHECK_EQ(run_on(pool, return_task, AS_ARG(7)), 7);
    CHECK_OK(bobbin_join(pool, count_task, &total, count_task, &total));
    CHECK_OK(bobbin_for(pool, 100000, count_range, &total, NULL));
    CHECK_EQ(total, 100002);
}

#endif
