/* The rest of the os layer: threads, and what they keep for themselves. This file is not checked for races. */
#include "process.h"

#include "kernel.h"
#include "sched/thread.h"

#include <string.h>

struct os_thread {
    void (*fn)(void *);
    void *arg;
    model_thread *thread;
};

static struct {
    thread_state self;
    bobbin_pool *plain_joins;
    void *exit_value;
} locals[MODEL_THREADS + 1];
static os_thread threads[MODEL_THREADS];
static unsigned thread_count;
static const os_hooks *installed;
static void (*main_function)(void);

thread_state *model_self(void) {
    return &locals[model_thread_index()].self;
}

bobbin_pool **model_plain_joins(void) {
    return &locals[model_thread_index()].plain_joins;
}

static void end_thread(void) {
    void *value = locals[model_thread_index()].exit_value;
    if (value) installed->thread_exit(value);
}

static void run_thread(void *arg) {
    os_thread *self = arg;
    self->fn(self->arg);
    end_thread();
}

static void run_process(void) {
    memset(locals, 0, sizeof locals);
    thread_count = 0;
    model_now_ns = BOBBIN_MS(1000);
    model_leap_ns = MODEL_USUAL_LEAP_NS;
    main_function();
    end_thread();
}

void process_check(void (*scenario)(void), unsigned runs) {
    main_function = scenario;
    model_check(run_process, runs);
}

void process_maybe_skip_samples(bobbin_pool *pool) {
    seat *home;
    if (model_choose(4) && seat_take(pool, &home) == 0) home->until_sample = 100;
}

os_thread *bobbin__os_thread_start(void (*fn)(void *), void *arg, size_t stack_size) {
    (void)stack_size;
    if (thread_count == MODEL_THREADS) return NULL;
    os_thread *started = &threads[thread_count++];
    *started = (os_thread){fn, arg, NULL};
    started->thread = model_start(run_thread, started);
    return started;
}

void bobbin__os_thread_join(os_thread *thread) {
    model_join(thread->thread);
}

void bobbin__os_yield(void) {
    model_yield();
}

os_probe bobbin__os_probe_self(void) {
    return (os_probe){.id = model_thread_index()};
}

os_state bobbin__os_probe_state(os_probe probe) {
    return model_is_asleep[probe.id] ? OS_STATE_ASLEEP : OS_STATE_RUNNABLE;
}

/* Moves by a hair, so that the monitor always asks for the state and never finds a task long. */
uint64_t bobbin__os_probe_cpu_ns(os_probe probe) {
    (void)probe;
    return model_now_ns / 1000;
}

bool bobbin__os_install(const os_hooks *hooks) {
    installed = hooks;
    return true;
}

bool bobbin__os_notice_exit(void *value) {
    locals[model_thread_index()].exit_value = value;
    return true;
}

void bobbin__os_complain(const char *line) {
    model_fail(line, __FILE__, __LINE__);
}

/* ---- What makes no difference to the model ---- */

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
// clang-format off
void bobbin__os_guard(void (*body)(void *), void (*on_exit)(void *), void *arg) { body(arg); }
void bobbin__os_thread_detach(os_thread *thread) {}
void bobbin__os_thread_name(const char *name, const char *suffix) {}
void bobbin__os_thread_adopt_process_affinity(void) {}
void bobbin__os_thread_punctual(void) {}
uint64_t bobbin__os_fp_mode(void) { return 0; }
void bobbin__os_set_fp_mode(uint64_t mode) {}
uint64_t bobbin__os_address_space(void) { return UINT64_MAX; }
unsigned bobbin__os_cpu_count(bool whole_process) { return 2; }
const char *bobbin__os_getenv(const char *name) { return NULL; }
unsigned long bobbin__os_process_id(void) { return 1; }
bool bobbin__os_beacon_open(os_beacon *beacon) { return true; }
void bobbin__os_beacon_raise(os_beacon *beacon) {}
void bobbin__os_beacon_lower(os_beacon *beacon) {}
void bobbin__os_beacon_close(os_beacon *beacon) {}
// clang-format on
// NOLINTEND(misc-unused-parameters)
