/* Clocks, memory, threads and stand-ins for real work. */
#include "harness.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void *allocate(size_t count, size_t size) {
    void *memory = NULL;
    REQUIRE(count <= SIZE_MAX / size && posix_memalign(&memory, 128, count * size) == 0);
    return memset(memory, 0, count * size);
}

static uint64_t read_clock(clockid_t clock) {
    struct timespec time;
    REQUIRE(clock_gettime(clock, &time) == 0);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t now_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t process_cpu_ns(void) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void sleep_ns(uint64_t ns) {
    struct timespec left = {(time_t)(ns / SECOND), (long)(ns % SECOND)};
    while (nanosleep(&left, &left) != 0) REQUIRE(errno == EINTR);
}

void sleep_until(uint64_t time_ns) {
    uint64_t now = now_ns();
    if (now < time_ns) sleep_ns(time_ns - now);
}

SAME_CODE uint64_t churn(uint64_t seed, size_t rounds) {
    for (size_t i = 0; i < rounds; i++) {
        seed = (seed ^ (seed >> 29)) * UINT64_C(0xbf58476d1ce4e5b9) + 1;
        __asm__ volatile("" : "+r"(seed));
    }
    return seed;
}

void burn_cpu(uint64_t ns) {
    uint64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + ns;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end) churn(ns, 2000);
}

double ns_per_call(void (*once)(size_t size), size_t size) {
    uint64_t start = now_ns(), elapsed = 0;
    size_t calls = 0;
    while (elapsed < 20 * MS) {
        for (size_t end = calls + calls / 4 + 1; calls < end; calls++) once(size);
        elapsed = now_ns() - start;
    }
    return (double)elapsed / (double)calls;
}

double proc_value(const char *path, const char *key) {
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    char line[256];
    do REQUIRE(fgets(line, sizeof line, file));
    while (strncmp(line, key, strlen(key)) != 0);
    fclose(file);
    return strtod(line + strlen(key), NULL);
}

void start_thread(void *(*fn)(void *), void *arg) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, fn, arg) == 0 && pthread_detach(thread) == 0);
}
