/* A simulated machine, pool and monitor. The monitor's judgement is the real one, from core/growth.c. */
#ifndef BOBBIN_TESTS_CORE_MACHINE_H
#define BOBBIN_TESTS_CORE_MACHINE_H

#include "core/growth.h"

enum { MACHINE_MOST_THREADS = 512, MACHINE_STEP_NS = 100000, MACHINE_TICK_NS = 1000000 };

/* Tasks that are all submitted at once. Each computes and then sleeps, and tells the pool of neither. */
typedef struct {
    unsigned tasks;
    uint64_t compute_ns, sleep_ns;
    bool holds_mutex; /* they compute under one mutex */
    bool is_uneven;   /* each sleep is between half and one and a half times sleep_ns */
} load;

typedef struct {
    enum { THREAD_IDLE, THREAD_ACTIVE, THREAD_LOOSE } mode; /* only an active one holds a permit */
    uint64_t compute_left_ns, sleep_left_ns, cpu_ns, runs;
    worker_sample sample;
} simulated_thread;

/* Set the first group, and leave the rest zero. */
typedef struct {
    unsigned cores;
    unsigned throttled_percent; /* of each tenth of a second, for which no thread gets a core */
    bool spares_monitor;        /* the monitor does get one */
    bool hides_states;          /* the kernel does not say who sleeps */
    bool has_hog;               /* one more worker computes throughout */

    uint64_t now_ns, random;
    unsigned thread_count, active, loose, finished_in_tick, quick_ticks, next_loose;
    bool was_held_back;
    load waiting;
    simulated_thread threads[MACHINE_MOST_THREADS], *mutex_owner;
    ceiling ceiling;
} machine;

/* Returns the time that the load took. */
uint64_t machine_run(machine *self, load work);

#endif
