/* Workloads in which tasks arrive over time, sleep or run long, and the time to start counts. Part of all.h. */

#ifdef HAS_POST
struct OWN_CACHE_LINE job {
    uint64_t submitted, started, cpu_ns, sleep_ns;
};

static struct {
    struct job *jobs;
    size_t count;
    uint64_t start, start_cpu;
} trial;

static int short_job(void *number) {
    trial.jobs[as_number(number)].started = now_ns();
    return empty_task(number);
}

static int computing_job(void *number) {
    struct job *job = &trial.jobs[as_number(number)];
    job->started = now_ns();
    burn_cpu(job->cpu_ns);
    return empty_task(number);
}

static int sleeping_job(void *number) {
    struct job *job = &trial.jobs[as_number(number)];
    job->started = now_ns();
    sleep_ns(job->sleep_ns);
    return empty_task(number);
}

/* Starts from a pool that has run some empty tasks and gone idle. */
static void begin_trial(size_t most_jobs) {
    trial.jobs = ALLOCATE(struct job, most_jobs);
    ns_per_post(empty_task, 1000);
    sleep_ns(20 * MS);
    trial.start_cpu = process_cpu_ns();
    trial.start = now_ns();
}

static void *new_job(uint64_t cpu_ns, uint64_t asleep_ns) {
    struct job job = {now_ns(), 0, cpu_ns, asleep_ns};
    trial.jobs[trial.count] = job;
    return as_arg(trial.count++);
}

static void await_tick(size_t tick) {
    sleep_until(trial.start + (tick + 1) * MS);
}

/* Waits for every job, and reports the time to start of those from `first` on. */
static void end_trial(size_t first) {
    finish_numbered(trial.count);
    double elapsed = (double)(now_ns() - trial.start), cpu = (double)(process_cpu_ns() - trial.start_cpu);
    report("ms", elapsed / MS);
    report("tasks_per_s", (double)trial.count * SECOND / elapsed);
    report("cpu_percent", 100 * cpu / elapsed);
    report("cpu_us_per_task", cpu / US / (double)trial.count);
#ifdef __linux__
    report("threads", proc_value("/proc/self/status", "Threads:") - 1);
    report("peak_mib", proc_value("/proc/self/status", "VmHWM:") / 1024);
#endif
    size_t count = trial.count - first;
    double *waits = ALLOCATE(double, count), total = 0;
    for (size_t i = 0; i < count; i++) {
        const struct job *job = &trial.jobs[first + i];
        REQUIRE(job->started >= job->submitted);
        total += waits[i] = (double)(job->started - job->submitted) / US;
    }
    report("start_mean_us", total / (double)count);
    report("start_p50_us", percentile(waits, count, 50));
    report("start_p99_us", percentile(waits, count, 99));
    report("start_max_us", percentile(waits, count, 100));
    free(waits);
}

static void wake(size_t count) {
    begin_trial(count);
    for (size_t tick = 0; tick < count; tick++) {
        peer_post(short_job, new_job(0, 0));
        await_tick(tick);
    }
    end_trial(0);
}

static void blocking(size_t count) {
    begin_trial(count);
    for (size_t i = 0; i < count; i++) peer_post(sleeping_job, new_job(0, 10 * MS));
    end_trial(0);
}

static int convoy_job(void *number) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    trial.jobs[as_number(number)].started = now_ns();
    pthread_mutex_lock(&mutex);
    for (uint64_t end = now_ns() + 100 * US; now_ns() < end;) continue;
    pthread_mutex_unlock(&mutex);
    return empty_task(number);
}

static void convoy(size_t count) {
    begin_trial(count);
    for (size_t i = 0; i < count; i++) peer_post(convoy_job, new_job(0, 0));
    end_trial(0);
}

/* Tasks of 50 ms for each worker, and a short one each millisecond for as long as those should take. */
static void short_behind_long(size_t long_per_worker, void (*post_short)(task_fn *, void *)) {
    size_t long_count = long_per_worker * settings.workers, ticks = long_per_worker * 50;
    begin_trial(long_count + ticks);
    for (size_t i = 0; i < long_count; i++) peer_post(computing_job, new_job(50 * MS, 0));
    for (size_t tick = 0; tick < ticks; tick++) {
        await_tick(tick);
        post_short(short_job, new_job(0, 0));
    }
    end_trial(long_count);
}

static void mixed(size_t long_per_worker) {
    short_behind_long(long_per_worker, peer_post);
}

#ifdef HAS_URGENT
static void urgent(size_t long_per_worker) {
    short_behind_long(long_per_worker, peer_post_urgent);
}
#endif

/* Each millisecond and for each worker: `computing` tasks of 200 us, and `sleeping` tasks of 0 to 6 ms. */
static void steady_arrivals(size_t ticks, size_t computing, size_t sleeping) {
    begin_trial(ticks * settings.workers * (computing + sleeping));
    for (size_t tick = 0; tick < ticks; tick++) {
        for (size_t i = 0; i < computing * settings.workers; i++) peer_post(computing_job, new_job(200 * US, 0));
        for (size_t i = 0; i < sleeping * settings.workers; i++)
            peer_post(sleeping_job, new_job(0, churn(trial.count, 3) % (6 * MS)));
        await_tick(tick);
    }
    end_trial(0);
}

static void scenario_compute(size_t ticks) {
    steady_arrivals(ticks, 4, 0);
}

static void scenario_io(size_t ticks) {
    steady_arrivals(ticks, 0, 1);
}

static void scenario_both(size_t ticks) {
    steady_arrivals(ticks, 3, 1);
}

/* An idle pool gets, all at once, tasks that sleep for 5 to 15 ms. */
static void scenario_burst(size_t count) {
    begin_trial(count);
    for (size_t i = 0; i < count; i++) peer_post(sleeping_job, new_job(0, 5 * MS + churn(i, 3) % (10 * MS)));
    end_trial(0);
}
#endif
