/* Memory and wake-ups, as Linux counts them. Part of all.h. */

#if defined(HAS_POST) && defined(__linux__)
#include <dlfcn.h>

static double resident_bytes(void) {
    return 1024 * proc_value("/proc/self/smaps_rollup", "Anonymous:");
}

/* Each of these queues `count` tasks behind the gate, runs them, and returns the memory in use at the peak. */
static double backlog_of_posts(size_t count) {
    set_gate(false);
    post_numbered(gated_task, 0, count);
    double peak = resident_bytes();
    set_gate(true);
    finish_numbered(count);
    return peak;
}

static void report_bytes_each(double (*backlog)(size_t), size_t count) {
    backlog(16);
    double before = resident_bytes();
    report("bytes", (backlog(count) - before) / (double)count);
}

static void memory_post(size_t count) {
    report_bytes_each(backlog_of_posts, count);
}

/* Steady state: the pool has already held as many tasks as any round brings. */
static void report_allocations(double (*backlog)(size_t), void (*round)(size_t), size_t count) {
    enum { WARM_ROUNDS = 10, ROUNDS = 50 };
    size_t (*allocations)(void);
    void *preloaded_counter = dlsym(RTLD_DEFAULT, "counted_allocations");
    REQUIRE(preloaded_counter);
    memcpy(&allocations, &preloaded_counter, sizeof allocations);
    for (int i = 0; i < WARM_ROUNDS; i++) {
        backlog(count);
        round(count);
    }
    size_t before = allocations();
    for (int i = 0; i < ROUNDS; i++) round(count);
    report("allocations", (double)(allocations() - before));
}

static void round_of_posts(size_t count) {
    ns_per_post(empty_task, count);
}

static void steady_post(size_t count) {
    report_allocations(backlog_of_posts, round_of_posts, count);
}

static long switches(int who) {
    struct rusage usage;
    REQUIRE(getrusage(who, &usage) == 0);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void idle(size_t count) {
    round_of_posts(count);
    sleep_ns(250 * MS);
    long before = switches(RUSAGE_SELF) - switches(RUSAGE_THREAD);
    sleep_ns(SECOND);
    report("wake_ups", (double)(switches(RUSAGE_SELF) - switches(RUSAGE_THREAD) - before));
}

#ifdef HAS_FUTURES
static double backlog_of_handles(size_t count) {
    set_gate(false);
    submit_numbered(gated_task, count);
    double peak = resident_bytes();
    set_gate(true);
    await_each(count);
    return peak;
}

static void memory_handle(size_t count) {
    handles = ALLOCATE(peer_future, count + 16);
    report_bytes_each(backlog_of_handles, count);
}

static void steady_handle(size_t count) {
    handles = ALLOCATE(peer_future, count);
    report_allocations(backlog_of_handles, round_of_handles, count);
}
#endif

#ifdef HAS_KEEP_ALIVE
static void memory_returned(size_t count) {
    handles = ALLOCATE(peer_future, count);
    double before = resident_bytes();
    backlog_of_posts(count);
    double peak = backlog_of_handles(count);
    sleep_ns(3 * SHORT_KEEP_ALIVE_NS);
    double kept = resident_bytes() - before;
    report("burst_kib", (peak - before) / 1024);
    report("kept_kib", kept / 1024);
    report("kept_percent", 100 * kept / (peak - before));
}
#endif
#endif
