/* Runs a program on a real pool, and records what happened. */
#include "program.h"

#define PATIENCE_NS BOBBIN_MS(30000)

/* Relaxed, so that the clock follows whatever order the library provides and adds none of its own. */
static uint64_t tick(node *self) {
    return atomic_fetch_add_explicit(&self->program->clock, 1, memory_order_relaxed) + 1;
}

static bobbin_task *face_of(const node *self) {
    return self->mirrored ? self->mirror : self->handle;
}

static void record_end(void *arg, int code) {
    node *self = arg;
    CHECK_EQ(self->ends++, 0);
    self->code = code;
    self->ended_at = tick(self);
    if (self->mirrored) CHECK_OK(bobbin_resolve(self->mirror, code));
    self->program->unfinished--;
}

static int perform(node *self);

static int node_task(void *arg) {
    node *self = arg;
    CHECK_EQ(self->ends, 0);
    if (self->runs++ == 0) self->started_at = tick(self);
    for (size_t i = 0; i < self->options.after_count; i++) CHECK_EQ(self->inputs[i]->ends, 1);
    unsigned slot = bobbin_slot();
    CHECK_THAT(slot, <, self->queue == LIMITED_QUEUE ? LIMITED_SLOTS : 1);
    node **slot_user = &self->program->slot_users[self->queue][slot];
    if (self->queue) CHECK(!*slot_user);
    if (self->queue) *slot_user = self;
    int code = perform(self);
    if (self->queue) *slot_user = NULL;
    self->returned_at = tick(self);
    if (self->kind == POSTED) record_end(self, code);
    return code;
}

static void record_report(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    (void)user, (void)name;
    node *self = arg;
    if (code == BOBBIN_STALLED) return;
    if (!fn && !self) return; /* a group's or a promise's failure */
    self->reports++;
    if (self->kind == POSTED && !self->runs) record_end(self, code);
}

static int offer(node *self) {
    bobbin_pool *pool = self->spawner->kind == DRIVER ? self->program->pool : NULL;
    bobbin_group *group = self->member_of ? self->member_of->group : NULL;
    if (self->kind == POSTED)
        return group ? bobbin_group_post(group, node_task, self) : bobbin_post(pool, node_task, self);
    bobbin_task *inputs[MOST_INPUTS];
    bobbin_task_options options = self->options;
    for (size_t i = 0; i < options.after_count; i++) {
        if (!self->inputs[i]->accepted) return BOBBIN_CLOSED;
        inputs[i] = face_of(self->inputs[i]);
        options.after = inputs;
    }
    options.group = group;
    options.queue = self->program->queues[self->queue];
    options.cleanup = record_end;
    int code = self->mirrored ? bobbin_promise(pool, self, &self->mirror) : 0;
    if (code) return code;
    return bobbin_submit(pool, self->kind == GATHERER ? NULL : node_task, self, &options,
                         self->has_handle ? &self->handle : NULL);
}

static void spawn(node *self) {
    self->program->unfinished++;
    self->submitted_at = tick(self);
    int code = offer(self);
    self->accepted = code == 0;
    if (self->accepted) return;
    CHECK_EQ(code, BOBBIN_CLOSED);
    if (self->mirror) bobbin_resolve(self->mirror, 0);
    self->program->unfinished--;
}

static void await(node *target) {
    int code = bobbin_wait(face_of(target));
    CHECK_EQ(target->ends, 1);
    CHECK_EQ(code, target->code);
}

static void use_handles(const step *next) {
    node *targets[] = {next->target, next->other};
    if (!targets[0]->accepted || !targets[1]->accepted) return;
    size_t index = 0;
    if (next->verb == CANCEL) {
        if (bobbin_cancel(targets[0]->handle)) targets[0]->prevented = true;
        return;
    }
    if (next->verb == POLL && !bobbin_ready(face_of(targets[0]), 20000)) return;
    if (next->verb == WAIT_ANY)
        CHECK_OK(bobbin_wait_any(TASKS(face_of(targets[0]), face_of(targets[1])), 2, BOBBIN_FOREVER, &index));
    if (next->verb != WAIT) CHECK_EQ(targets[index]->ends, 1);
    await(targets[index]);
}

static void take_step(node *self, const step *next) {
    int number = 6;
    switch (next->verb) {
    case SPAWN:
        spawn(next->target);
        break;
    case CANCEL_GROUP:
        bobbin_group_cancel(self->group);
        break;
    case BLOCK:
        bobbin_blocking_begin();
        sleep_us(1);
        bobbin_blocking_end();
        break;
    case FORK:
        CHECK_OK(bobbin_join(self->program->pool, fib_by_join, &number, succeed_task, NULL));
        CHECK_EQ(number, 8);
        break;
    case SHUT_DOWN:
        CHECK_OK(bobbin_pool_shutdown(self->program->pool, self->program->shutdown, BOBBIN_FOREVER));
        break;
    default:
        use_handles(next);
    }
}

static int perform(node *self) {
    for (int i = 0; i < self->step_count; i++) take_step(self, &self->steps[i]);
    if (self->owns_group) {
        self->group_code = bobbin_group_wait(self->group);
        self->group_ended_at = tick(self);
    }
    if (self->options.period_ns ? self->runs == PERIODIC_RUNS : self->fails) return FAILURE;
    self->saw_cancellation = bobbin_cancelled();
    return self->saw_cancellation ? BOBBIN_CANCELLED : 0;
}

static void *drive(void *arg) {
    node *self = arg;
    self->runs = 1;
    perform(self);
    self->program->unfinished--;
    return NULL;
}

static void describe_hang(program *self) {
    for (int i = DRIVERS; i < self->node_count; i++) {
        const node *task = &self->nodes[i];
        if (task->accepted && !task->ends)
            fprintf(stderr, "node %d (%p) has not ended; it ran %d times\n", i, (const void *)task, task->runs);
    }
    bobbin_pool_dump(self->pool, stderr);
}

/* The caller is the event loop of the manual queue, and the watchdog. */
static void drive_to_the_end(program *self) {
    pthread_t drivers[DRIVERS];
    self->unfinished = DRIVERS;
    for (int i = 0; i < DRIVERS; i++) drivers[i] = start_thread(drive, &self->nodes[i]);
    for (uint64_t deadline = now_ns() + PATIENCE_NS; self->unfinished && now_ns() < deadline;)
        if (!bobbin_queue_run(self->queues[MANUAL_QUEUE], SIZE_MAX)) sleep_us(50);
    if (self->unfinished) describe_hang(self);
    CHECK_EQ(self->unfinished, 0);
    for (int i = 0; i < DRIVERS; i++) join_thread(drivers[i]);
}

bobbin_pool *pool_for_programs(bobbin_pool_options options) {
    options.on_error = record_report;
    options.stack_size = (size_t)1 << 20;
    return make_pool(options);
}

static void open_stage(program *self, bobbin_pool *resident) {
    bobbin_pool_options options = {.cpus = self->cpus, .capacity = self->capacity};
    if (self->bounded) options.max_threads = self->cpus;
    if (self->seed % 4 == 0) options.keep_alive_ns = 100000; /* workers come and go during the program */
    if (self->seed % 8 == 1) options.min_threads = self->cpus;
    self->pool = resident ? resident : pool_for_programs(options);
    self->queues[SERIAL_QUEUE] = QUEUE(self->pool, .capacity = self->capacity);
    self->queues[LIMITED_QUEUE] = QUEUE(self->pool, .concurrency = LIMITED_SLOTS);
    self->queues[MANUAL_QUEUE] = QUEUE(self->pool, .manual = true);
    for (node *each = self->nodes; each < self->nodes + self->node_count; each++)
        if (each->owns_group) each->group = new_group(self->pool, each->fails_fast ? BOBBIN_FAIL_FAST : 0);
}

static void close_stage(program *self) {
    for (node *each = self->nodes; each < self->nodes + self->node_count; each++) {
        if (each->handle) {
            await(each);
            CHECK_EQ(bobbin_wait(each->handle), each->code);
            if (each->kind != GATHERER) CHECK_EQ(bobbin_started(each->handle), each->runs > 0);
        }
        bobbin_release(each->handle);
        bobbin_release(each->mirror);
        bobbin_group_destroy(each->group);
    }
    for (int i = 0; i < QUEUE_KINDS; i++) bobbin_queue_destroy(self->queues[i]);
}

void run_program(program *self, bobbin_pool *resident) {
    if (self->shutdown || self->bounded) resident = NULL;
    open_stage(self, resident);
    uint64_t submitted = stats_of(self->pool).submitted;
    drive_to_the_end(self);
    settle(self->pool);
    for (int i = DRIVERS; i < self->node_count; i++) submitted += self->nodes[i].accepted;
    bobbin_stats stats = balanced_stats(self->pool);
    CHECK_EQ(stats.submitted, submitted);
    CHECK_EQ(stats.queued, 0);
    if (self->bounded) CHECK_THAT(stats.peak_threads, <=, self->cpus);
    if (!resident) bobbin_pool_destroy(self->pool);
    close_stage(self);
}
