/* The work behind each path: short, long on a core, and long in a blocking call. */
#include "server.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_AMOUNT = 100000 };

static atomic_uint slow_running;

static uint64_t mix(uint64_t bits, uint64_t rounds) {
    for (uint64_t i = 0; i < rounds; i++) bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15U + i;
    return bits;
}

static uint64_t read_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* Repeats `step` until `clock` has moved on by the job's amount. Cancellation only asks, so long work has to look. */
static int repeat(job *work, clockid_t clock, void (*step)(job *)) {
    slow_running++;
    uint64_t end = read_ms(clock) + work->amount;
    while (read_ms(clock) < end && !work->backend->cancelled(work)) step(work);
    slow_running--;
    return work->backend->cancelled(work) ? BOBBIN_CANCELLED : 0;
}

static void compute_a_little(job *work) {
    work->result = mix(work->result, 20000);
}

static void sleep_a_little(job *work) {
    uv_sleep(work->amount < 10 ? 1 : 10);
}

static int run_hash(void *arg) {
    job *work = arg;
    work->result = mix(1, work->amount);
    return 0;
}

static int run_compute(void *work) {
    return repeat(work, CLOCK_THREAD_CPUTIME_ID, compute_a_little);
}

static int run_sleep(void *work) {
    return repeat(work, CLOCK_MONOTONIC, sleep_a_little);
}

static const route routes[] = {
    {"/hash/", run_hash, BOBBIN_LANE_IMMEDIATE},
    {"/compute/", run_compute, BOBBIN_LANE_BATCH},
    {"/sleep/", run_sleep, BOBBIN_LANE_IO},
};

bool parse_number(const char *text, uint64_t most, uint64_t *out) {
    char *end;
    *out = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && *out <= most;
}

bool route_find(const char *path, job *work) {
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
        size_t length = strlen(routes[i].prefix);
        if (strncmp(path, routes[i].prefix, length) != 0) continue;
        work->route = &routes[i];
        return parse_number(path + length, MOST_AMOUNT, &work->amount);
    }
    return false;
}

unsigned routes_slow_running(void) {
    return slow_running;
}
