/* What workloads and adapters share: settings, clocks, checks and reports. Valid as C and as C++. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define US UINT64_C(1000)
#define MS (1000 * US)
#define SECOND (1000 * MS)
#define OWN_CACHE_LINE __attribute__((aligned(128)))
/* For work that every peer runs: the same instructions at the same alignment, whoever calls it. */
#if __has_attribute(noipa)
#define SAME_CODE __attribute__((noipa, aligned(64)))
#else
#define SAME_CODE __attribute__((noinline, aligned(64)))
#endif
#define TEXT(x) TEXT_UNEXPANDED(x)
#define TEXT_UNEXPANDED(x) #x
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

typedef int task_fn(void *arg);
typedef int range_fn(void *arg, size_t begin, size_t end, unsigned slot);
typedef int compare_fn(const void *left, const void *right, void *arg);
typedef int fold_fn(void *arg, size_t begin, size_t end, void *total);
typedef int scan_fn(void *arg, size_t begin, size_t end, void *total, bool final);
typedef int stage_fn(void *arg, void **item);

struct call {
    task_fn *fn;
    void *arg;
};

enum {
    /* One run with no warm-up, which would grow the pool or teach it beforehand. */
    COLD = 1,
    /* The caller only submits, and the time to start counts: a pool needs all its workers, and should not batch. */
    LATENCY = 2,
    /* The pool keeps idle threads and memory for SHORT_KEEP_ALIVE_NS. */
    SHORT_KEEP_ALIVE = 4
};
#define SHORT_KEEP_ALIVE_NS (300 * MS)

struct workload {
    const char *name;
    void (*run)(size_t size);
    size_t size;
    unsigned flags;
};

struct settings {
    unsigned workers;
    unsigned cores; /* How many of the workers can run at once. */
    unsigned flags; /* The workload's. */
};
extern struct settings settings;

struct peer {
    const char *version;
    const struct workload *workloads; /* Ends with a NULL name. */
    void (*start)(void);
    void (*surround)(void (*run)(size_t size), size_t size);
};

int bench_main(int argc, char **argv, const struct peer *peer);

/* Records one run's figure; the program prints each metric's median. */
void report(const char *metric, double value);

__attribute__((noreturn)) void fail(const char *what, const char *file, int line);
#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))

/* Zeroed, aligned to a cache line and already paged in. Pass it to free(). */
void *allocate(size_t count, size_t size);
#define ALLOCATE(type, count) ((type *)allocate(count, sizeof(type)))

/* Sorts `values`. */
double percentile(double *values, size_t count, double percent);

uint64_t now_ns(void);
uint64_t process_cpu_ns(void);
void sleep_ns(uint64_t ns);
void sleep_until(uint64_t time_ns);
/* Computes until this thread has had `ns` of CPU time, so sharing a core does not shorten the work. */
void burn_cpu(uint64_t ns);
/* A chain of dependent multiplications that no compiler can shorten. */
uint64_t churn(uint64_t seed, size_t rounds);
/* Repeats `once(size)` for some milliseconds, and returns its mean time. */
double ns_per_call(void (*once)(size_t size), size_t size);
/* The number after `key` in a file of /proc. */
double proc_value(const char *path, const char *key);
void start_thread(void *(*fn)(void *), void *arg);

static inline void *as_arg(size_t number) {
    return (void *)number;
}

static inline size_t as_number(const void *arg) {
    return (size_t)arg;
}

/* Tasks prove that they ran by adding to their own thread's tally, so checking shares no cache line. */
struct OWN_CACHE_LINE tally {
    uint64_t count, sum;
};
extern __thread struct tally *own_tally;
struct tally *claim_tally(void);

static inline void tally(uint64_t value) {
    struct tally *own = __builtin_expect(own_tally != NULL, 1) ? own_tally : claim_tally();
    __atomic_store_n(&own->sum, own->sum + value, __ATOMIC_RELAXED);
    /* Release publishes what the task wrote; pairs with the acquire in total_tally(). */
    __atomic_store_n(&own->count, own->count + 1, __ATOMIC_RELEASE);
}

/* Waits for `count` more tallies, and fails unless they are exactly that many and add up to `sum`. */
void await_tally(uint64_t count, uint64_t sum);
/* The same for tasks that tally the numbers below `count`. */
void await_numbered(uint64_t count);
/* Accepts the tallies made since the last wait, and returns how many there were. */
uint64_t take_tally(void);
unsigned tallying_threads(void);

#ifdef __cplusplus
}
#endif
#endif
