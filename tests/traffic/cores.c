#include "cores.h"

#include "os/os.h"
#include "support.h"

#include <sched.h>
#include <semaphore.h>

enum { MOST_CORES = 1100 };

typedef struct {
    bool in_use;
    uint64_t now_ns;       /* for a sleeper, its deadline */
    const void *sleeps_on; /* a futex, or a thread to join */
    sem_t turn;
    os_thread *thread;
    void (*fn)(void *);
    void *arg;
} core;

/* Only the thread whose turn it is touches these. */
static core cores[MOST_CORES] = {{.in_use = true, .now_ns = 1000000000}};
static core *running = cores, *cores_end = cores + 1;
static uint64_t turn_ends_ns, seed = 1;
static _Thread_local bool has_core;

__attribute__((constructor)) static void start_machine(void) {
    CHECK_OK(sem_init(&running->turn, 0, 0));
    has_core = true;
    /* Turns pass several times faster within one processor. */
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK_OK(sched_setaffinity(0, sizeof one, &one));
}

static void pass_turn(void) {
    core *next = NULL;
    for (core *each = cores; each < cores_end; each++)
        if (each->in_use && (!next || each->now_ns < next->now_ns)) next = each;
    CHECK(next && next->now_ns != OS_NEVER); /* or else all sleep for good */
    next->sleeps_on = NULL;
    turn_ends_ns = next->now_ns + random_next(&seed) % MOST_LEAD_NS;
    running = next;
    CHECK_OK(sem_post(&next->turn));
}

static void await_turn(core *self) {
    while (sem_wait(&self->turn)) continue;
}

static void give_way(void) {
    core *self = running;
    pass_turn();
    await_turn(self);
}

static void sleep_on(const void *address, uint64_t deadline_ns) {
    running->sleeps_on = address;
    running->now_ns = MAX_OF(running->now_ns, deadline_ns);
    give_way();
}

static void wake_one(const void *address) {
    for (core *each = cores; each < cores_end; each++) {
        if (each->sleeps_on != address) continue;
        each->sleeps_on = NULL;
        each->now_ns = MIN_OF(each->now_ns, running->now_ns + WAKE_NS);
        return;
    }
}

static void core_main(void *arg) {
    core *self = arg;
    await_turn(self);
    has_core = true;
    self->fn(self->arg);
    has_core = false;
    wake_one(self->thread);
    self->in_use = false;
    pass_turn();
}

bool core_is_simulated(void) {
    return has_core;
}

unsigned core_index(void) {
    return (unsigned)(running - cores);
}

void core_spend(uint64_t ns) {
    running->now_ns += ns;
    if (running->now_ns > turn_ends_ns) give_way();
}

/* ---- In place of src/os ---- */

#define REAL(name) __typeof__(bobbin__os_##name) real_##name __asm__("__real_bobbin__os_" #name)
#define SIMULATED(name) __typeof__(bobbin__os_##name) simulated_##name __asm__("__wrap_bobbin__os_" #name)
REAL(thread_start);
REAL(thread_join);
SIMULATED(now_ns);
SIMULATED(yield);
SIMULATED(futex_wait);
SIMULATED(futex_wake);
SIMULATED(thread_start);
SIMULATED(thread_join);
SIMULATED(probe_cpu_ns);
SIMULATED(probe_state);

uint64_t simulated_now_ns(void) {
    core_spend(CLOCK_NS);
    return running->now_ns;
}

void simulated_yield(void) {
    core_spend(MOST_LEAD_NS);
}

void simulated_futex_wait(atomic_u32 *word, uint32_t expected, uint64_t deadline_ns) {
    if (atomic_load(word) == expected) sleep_on(word, deadline_ns);
}

void simulated_futex_wake(atomic_u32 *word) {
    wake_one(word);
}

os_thread *simulated_thread_start(void (*fn)(void *), void *arg, size_t stack_size) {
    core *vacant = cores;
    while (vacant->in_use) CHECK_THAT(++vacant - cores, <, MOST_CORES);
    cores_end = MAX_OF(cores_end, vacant + 1);
    *vacant = (core){.in_use = true, .now_ns = running->now_ns + WAKE_NS, .fn = fn, .arg = arg};
    CHECK_OK(sem_init(&vacant->turn, 0, 0));
    vacant->thread = real_thread_start(core_main, vacant, stack_size);
    CHECK(vacant->thread);
    return vacant->thread;
}

void simulated_thread_join(os_thread *thread) {
    for (core *each = cores; each < cores_end; each++)
        if (each->in_use && each->thread == thread) sleep_on(thread, OS_NEVER);
    real_thread_join(thread);
}

/* No task here blocks, so the monitor sees each worker on its core all the time. */
uint64_t simulated_probe_cpu_ns(os_probe probe) {
    (void)probe;
    return running->now_ns;
}

os_state simulated_probe_state(os_probe probe) {
    (void)probe;
    return OS_STATE_RUNNABLE;
}
