/* The monitor's judgement: which workers are blocked or run long, and how many blocked ones are worth replacing. */
#ifndef BOBBIN_CORE_GROWTH_H
#define BOBBIN_CORE_GROWTH_H

#include "os/os.h"

/* ---- One worker ---- */

enum {
    SAMPLE_BRISK_NS = 5000,     /* tasks that come this fast cannot be sleeping */
    SAMPLE_BLIND_NS = 40000000, /* without the kernel's word, this long with no CPU time counts as asleep */
    SAMPLE_LITTLE_NS = 500000   /* less than a time slice, which even a crowded thread that computes gets whole */
};

/* What the monitor remembers of a worker. All zero has seen nothing. */
typedef struct {
    uint64_t at_ns, cpu_ns, runs;
    uint64_t run_cpu_ns;   /* CPU time when the present run was first seen */
    uint64_t cpu_moved_ns; /* when the CPU time last changed */
    unsigned asleep_in_a_row;
} worker_sample;

typedef enum { SEEN_WORKING, SEEN_LONG, SEEN_WANTING_A_CORE, SEEN_DOZING, SEEN_BLOCKED } sighting;

/* The costly questions, which are asked only when the cheap ones leave doubt. */
typedef struct {
    uint64_t (*cpu_ns)(os_probe);
    os_state (*state)(os_probe);
    os_probe probe;
    bool is_loose; /* it was found blocked; without the kernel's word, that stands while it uses little CPU time */
} worker_prober;

/* `runs` counts the tasks that the worker has begun. A worker must be asleep twice in a row to count as blocked, since
 * any thread dozes on a lock or a page fault now and then. */
sighting bobbin__sample_worker(worker_sample *self, const worker_prober *prober, uint64_t runs, uint64_t now_ns);

/* ---- The ceiling on replaced workers ----
 * It starts low, and quadruples after a trial at the ceiling in which throughput rose well, or in which everyone slept
 * and nothing finished. Threads that sleep on one mutex do neither, so a convoy stays at the second step. */

enum {
    CEILING_FIRST = 4,
    CEILING_STEP = 4,
    CEILING_TRIAL_TICKS = 4,
    CEILING_TRIAL_RUNS = 8,
    CEILING_TRIAL_TURNS = 2, /* runs for each thread, before a step is judged not to have paid */
    CEILING_LONG_TRIAL_TICKS = 100,
};

/* All zero is fresh. */
typedef struct {
    unsigned limit, cpus;
    unsigned ticks, silent_ticks, dry_ticks; /* of this trial; in a row with all asleep; in a row with no run */
    uint64_t runs;
    double rate_before, rate_here; /* in runs a tick: at the step below, and in the first trial at this one */
} ceiling;

/* A machine with many cores skips the steps that are small for it. */
unsigned bobbin__ceiling_limit(ceiling *self, unsigned cpus);
/* Reports a whole tick for which the ceiling held growth back. `liveliest` is the least of its sightings. */
void bobbin__ceiling_tick(ceiling *self, uint64_t runs_in_tick, sighting liveliest);

#endif
