/* Runs one hot path OPERATIONS times while callgrind counts. Only the thread that turns counting on is counted, every
 * other worker is held asleep and the clock is simulated, so the total depends little on scheduling or on speed. */
#include <bobbin.h>

#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { WORKERS = 2 };

static bobbin_pool *pool;
static sem_t held, released, finished;
static atomic_size_t runs;

static void require(bool condition) {
    if (!condition) abort();
}

/* Joins and loops time themselves, and would find callgrind slow. Each reading on a counted thread takes 50 ns. */
static _Thread_local uint64_t simulated_ns;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!simulated_ns || clock != CLOCK_MONOTONIC) return (int)syscall(SYS_clock_gettime, clock, time);
    simulated_ns += 50;
    *time = (struct timespec){(time_t)(simulated_ns / 1000000000), (long)(simulated_ns % 1000000000)};
    return 0;
}

static void toggle_counting(void) {
    struct timespec now;
    require(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    simulated_ns = simulated_ns ? 0 : (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    CALLGRIND_TOGGLE_COLLECT;
}

static int hold_worker(void *arg) {
    (void)arg;
    sem_post(&held);
    return sem_wait(&released);
}

static void hold_workers(int count) {
    for (int i = 0; i < count; i++) require(bobbin_post(pool, hold_worker, NULL) == 0 && sem_wait(&held) == 0);
}

static int count_run(void *arg) {
    (void)arg;
    runs++;
    return 0;
}

/* Counts from the first of these tasks to the last, on the worker that runs them. */
static int count_run_and_toggle(void *arg) {
    if (runs == 0 || runs == OPERATIONS - 1) toggle_counting();
    if (runs == OPERATIONS - 1) sem_post(&finished);
    return count_run(arg);
}

static void post_all(bobbin_fn *fn) {
    for (size_t i = 0; i < OPERATIONS; i++) require(bobbin_post(pool, fn, NULL) == 0);
}

static void post(void) {
    post_all(count_run);
}

static void submit_and_wait(void) {
    for (size_t i = 0; i < OPERATIONS; i++) {
        bobbin_task *task;
        require(bobbin_submit(pool, count_run, NULL, NULL, &task) == 0 && bobbin_wait(task) == 0);
        bobbin_release(task);
    }
}

static int fork_tree(void *arg) {
    size_t leaves = (size_t)arg;
    if (leaves == 1) return count_run(NULL);
    return bobbin_join(NULL, fork_tree, (void *)(leaves / 2), fork_tree, (void *)(leaves - leaves / 2));
}

static void join(void) {
    require(fork_tree((void *)OPERATIONS) == 0);
}

static int count_first_range(void *arg, size_t begin, size_t end, unsigned slot) {
    (void)end, (void)slot;
    return begin == 0 ? count_run(arg) : 0;
}

static void small_loop(void) {
    for (size_t i = 0; i < OPERATIONS; i++) require(bobbin_for(pool, 1024, count_first_range, NULL, NULL) == 0);
}

static void (*path)(void);

static int count_path(void *arg) {
    (void)arg;
    toggle_counting();
    path();
    toggle_counting();
    return sem_post(&finished);
}

static void from_outside(void) {
    count_path(NULL);
}

static void in_a_task(void) {
    require(bobbin_post(pool, count_path, NULL) == 0);
}

static void as_a_backlog(void) {
    post_all(count_run_and_toggle);
    sem_post(&released);
}

static const struct {
    const char *name;
    int held_workers;
    void (*start)(void), (*path)(void);
} cases[] = {
    {"post", WORKERS, from_outside, post},
    {"run_posted", WORKERS, as_a_backlog, NULL},
    {"post_from_task", WORKERS - 1, in_a_task, post},
    {"submit_and_wait", WORKERS - 1, in_a_task, submit_and_wait},
    {"join", WORKERS - 1, in_a_task, join},
    {"small_loop", WORKERS, from_outside, small_loop},
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0) continue;
        require(sem_init(&held, 0, 0) == 0 && sem_init(&released, 0, 0) == 0 && sem_init(&finished, 0, 0) == 0);
        require(bobbin_pool_create(&(bobbin_pool_options){.cpus = WORKERS, .max_threads = WORKERS}, &pool) == 0);
        hold_workers(cases[i].held_workers);
        path = cases[i].path;
        cases[i].start();
        require(sem_wait(&finished) == 0);
        for (int worker = 0; worker < WORKERS; worker++) sem_post(&released);
        bobbin_pool_destroy(pool);
        require(runs == OPERATIONS);
        return 0;
    }
    fprintf(stderr, "usage: %s CASE\n", argv[0]);
    return 2;
}
