/* Groups, children, priorities, queues, timers, cancellation and a pool's life cycle. Part of all.h. */

#ifdef HAS_GROUPS
static void group_once(size_t count) {
    peer_group members;
    peer_group_open(&members);
    for (size_t i = 0; i < count; i++) peer_group_post(&members, empty_task, as_arg(i));
    peer_group_close(&members);
    await_numbered(count);
}

static void group(size_t count) {
    report_ns_per_task(group_once, count);
}
#endif

#ifdef HAS_CANCEL
static void cancel_once(size_t count) {
    peer_group members;
    peer_group_open(&members);
    set_gate(false);
    for (size_t i = 0; i < count; i++) peer_group_post(&members, gated_task, NULL);
    peer_group_cancel(&members);
    set_gate(true);
    peer_group_close(&members);
    /* Before the cancellation each thread could start one task; after it, none. */
    uint64_t ran = take_tally();
    REQUIRE(ran <= tallying_threads());
}

static void cancel(size_t count) {
    report_ns_per_task(cancel_once, count);
}
#endif

#ifdef HAS_CHILDREN
static int parent_task(void *count) {
    for (size_t i = 0; i < as_number(count); i++) peer_child(empty_task, as_arg(i));
    return 0;
}

static void children_once(size_t count) {
    peer_run_parent(parent_task, as_arg(count));
    await_numbered(count);
}

static void children(size_t count) {
    report_ns_per_task(children_once, count);
}
#endif

#ifdef HAS_PRIORITIES
static void priorities_once(size_t count) {
    for (size_t i = 0; i < count; i++) peer_post_ranked((int)(i % 3) - 1, empty_task, as_arg(i));
    await_numbered(count);
}

static void priorities(size_t count) {
    report_ns_per_task(priorities_once, count);
}
#endif

#ifdef HAS_QUEUES
static size_t queue_count;
static struct OWN_CACHE_LINE turn { size_t taken; } * turns;

static int task_in_turn(void *number) {
    struct turn *turn = &turns[as_number(number) % queue_count];
    REQUIRE(turn->taken == as_number(number) / queue_count);
    turn->taken++;
    return empty_task(number);
}

/* 100,000 tasks, dealt round `count` serial queues. */
static void serial_queues(size_t count) {
    enum { TASKS = 100000 };
    queue_count = count;
    turns = ALLOCATE(struct turn, count);
    peer_queue *queues = ALLOCATE(peer_queue, count);
    uint64_t start = now_ns();
    for (size_t i = 0; i < count; i++) queues[i] = peer_queue_create();
    for (size_t i = 0; i < TASKS; i++) peer_queue_post(queues[i % count], task_in_turn, as_arg(i));
    await_numbered(TASKS);
    for (size_t i = 0; i < count; i++) peer_queue_destroy(queues[i]);
    report_ns_each(start, TASKS);
    free(queues);
    free(turns);
}
#endif

#ifdef HAS_MANUAL
static void manual_once(size_t count) {
    for (size_t i = 0; i < count; i++) peer_manual_post(empty_task, as_arg(i));
    peer_manual_run();
    await_numbered(count);
}

static void manual_queue(size_t count) {
    report_ns_per_task(manual_once, count);
}
#endif

#ifdef HAS_TIMERS
static uint64_t *due_times;

static int timer_task(void *number) {
    REQUIRE(now_ns() >= due_times[as_number(number)]);
    return empty_task(number);
}

/* Timers of 1 to 3 ms. The delay fixes the elapsed time, so the figure is CPU time. */
static void timers_fire(size_t count) {
    due_times = ALLOCATE(uint64_t, count);
    uint64_t start = process_cpu_ns();
    for (size_t i = 0; i < count; i++) {
        uint64_t delay = MS + churn(i, 3) % (2 * MS);
        due_times[i] = now_ns() + delay;
        peer_post_after(delay, timer_task, as_arg(i));
    }
    sleep_ns(4 * MS);
    await_numbered(count);
    report("cpu_ns", (double)(process_cpu_ns() - start) / (double)count);
    free(due_times);
}

static peer_timer *timers;

/* A cancelled timer that fires leaves a tally, which fails the run at its end. */
static void timers_cancel_once(size_t count) {
    for (size_t i = 0; i < count; i++) timers[i] = peer_timer_start(3600 * SECOND + churn(i, 3) % SECOND, empty_task);
    for (size_t i = 0; i < count; i++) peer_timer_cancel(timers[i]);
}

static void timers_cancel(size_t count) {
    timers = ALLOCATE(peer_timer, count);
    report_ns_per_task(timers_cancel_once, count);
    free(timers);
}
#endif

#ifdef HAS_LIFE_CYCLE
static int count_run(void *runs) {
    ++*(int *)runs;
    return 0;
}

static void life_cycle_once(size_t workers) {
    int runs = 0;
    peer_run_in_new_pool((unsigned)workers, count_run, &runs);
    REQUIRE(runs == 1);
}

static void life_cycle(size_t workers) {
    report("us", ns_per_call(life_cycle_once, workers) / US);
}
#endif
