/* Tasks without handles. Part of all.h. */

#ifdef HAS_POST
static inline void post_numbered(task_fn *fn, size_t begin, size_t end) {
    for (size_t i = begin; i < end; i++) peer_post(fn, as_arg(i));
}

static inline void finish_numbered(size_t count) {
    peer_help();
    await_numbered(count);
}

static double ns_per_post(task_fn *fn, size_t count) {
    uint64_t start = now_ns();
    post_numbered(fn, 0, count);
    finish_numbered(count);
    return (double)(now_ns() - start) / (double)count;
}

static void post_1(size_t count) {
    report("ns", ns_per_post(empty_task, count));
}

static size_t sweep_rounds;

/* Each task starts from the last one's result, or the processor would overlap short ones in the serial run. */
static SAME_CODE int sweep_task(void *number) {
    static __thread uint64_t state;
    state = churn(state, sweep_rounds);
    return empty_task(number);
}

/* Tasks of about `task_ns` from one thread, against the same calls made serially. */
static void sweep(size_t task_ns) {
    const unsigned calibration_rounds = 1000000;
    uint64_t start = now_ns();
    churn(start, calibration_rounds);
    uint64_t calibration_ns = now_ns() - start;
    sweep_rounds = (size_t)(((uint64_t)task_ns * calibration_rounds + calibration_ns / 2) / calibration_ns);

    size_t count = (size_t)(10 * MS / (task_ns + 100) + 10) * settings.cores;
    start = now_ns();
    for (size_t i = 0; i < count; i++) sweep_task(as_arg(i));
    double serial_ns = (double)(now_ns() - start);
    await_numbered(count);

    start = now_ns();
    ns_per_post(sweep_task, count);
    report_share_of_ideal(serial_ns, start);
}
#endif

#ifdef HAS_PRODUCERS
enum { PRODUCERS = 32 };
static pthread_rwlock_t starting_line = PTHREAD_RWLOCK_INITIALIZER;
static size_t producers_total, producers_ready;

static void *produce(void *number) {
    uint64_t index = as_number(number);
    __atomic_fetch_add(&producers_ready, 1, __ATOMIC_RELAXED);
    pthread_rwlock_rdlock(&starting_line);
    pthread_rwlock_unlock(&starting_line);
    post_numbered(empty_task, (size_t)(producers_total * index / PRODUCERS),
                  (size_t)(producers_total * (index + 1) / PRODUCERS));
    peer_help();
    return NULL;
}

static void post_32(size_t count) {
    pthread_t threads[PRODUCERS];
    producers_total = count;
    producers_ready = 0;
    pthread_rwlock_wrlock(&starting_line);
    for (size_t i = 0; i < PRODUCERS; i++) REQUIRE(pthread_create(&threads[i], NULL, produce, as_arg(i)) == 0);
    while (__atomic_load_n(&producers_ready, __ATOMIC_RELAXED) < PRODUCERS) sched_yield();

    uint64_t start = now_ns();
    pthread_rwlock_unlock(&starting_line);
    for (size_t i = 0; i < PRODUCERS; i++) pthread_join(threads[i], NULL);
    await_numbered(count);
    report_ns_each(start, count);
}
#endif

#ifdef HAS_SPAWN
static size_t tree_size;

static int spawn_two(void *number) {
    size_t left = 2 * as_number(number) + 1;
    if (left < tree_size) peer_spawn(spawn_two, as_arg(left));
    if (left + 1 < tree_size) peer_spawn(spawn_two, as_arg(left + 1));
    return empty_task(number);
}

static void post_tasks(size_t count) {
    tree_size = count;
    uint64_t start = now_ns();
#ifdef HAS_POST
    peer_post(spawn_two, as_arg(0));
#else
    peer_enter(spawn_two, as_arg(0));
#endif
    peer_help();
    await_numbered(count);
    report_ns_each(start, count);
}
#endif

#ifdef HAS_TRACE
static void tracing(size_t count) {
    double plain_ns = ns_per_post(empty_task, count);
    peer_trace_start();
    double traced_ns = ns_per_post(empty_task, count);
    FILE *trace = tmpfile();
    REQUIRE(trace);
    peer_trace_stop(trace);
    REQUIRE(ftell(trace) > 0);
    fclose(trace);
    report("ns", traced_ns);
    report("added_ns", traced_ns - plain_ns);
}
#endif
