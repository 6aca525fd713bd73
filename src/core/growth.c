#include "core/growth.h"

#include "base/compiler.h"
#include "bobbin.h"
#include "core/habits.h"

static sighting sample_idle_worker(worker_sample *self, const worker_prober *prober, uint64_t used_ns, bool same_run) {
    /* A clock that counts in ticks can stand still through many tasks, so it alone does not show an unbroken sleep. */
    os_state state = self->asleep_in_a_row && !used_ns && same_run ? OS_STATE_ASLEEP : prober->state(prober->probe);
    bool seems_asleep =
        prober->is_loose ? used_ns < SAMPLE_LITTLE_NS : self->at_ns - self->cpu_moved_ns >= SAMPLE_BLIND_NS;
    if (state == OS_STATE_UNKNOWN && seems_asleep) state = OS_STATE_ASLEEP;
    if (state != OS_STATE_ASLEEP) {
        self->asleep_in_a_row = 0;
        return SEEN_WANTING_A_CORE;
    }
    return ++self->asleep_in_a_row > 1 ? SEEN_BLOCKED : SEEN_DOZING;
}

sighting bobbin__sample_worker(worker_sample *self, const worker_prober *prober, uint64_t runs, uint64_t now_ns) {
    worker_sample before = *self;
    uint64_t span_ns = now_ns - before.at_ns;
    self->at_ns = now_ns;
    self->runs = runs;
    if (before.at_ns && (runs - before.runs) * SAMPLE_BRISK_NS > span_ns) {
        self->cpu_ns = self->asleep_in_a_row = 0;
        return SEEN_WORKING;
    }
    self->cpu_ns = prober->cpu_ns(prober->probe);
    bool comparable = before.cpu_ns != 0;
    bool cpu_moved = self->cpu_ns != before.cpu_ns;
    if (!comparable || runs != before.runs) self->run_cpu_ns = self->cpu_ns;
    if (!before.at_ns || cpu_moved || runs != before.runs) self->cpu_moved_ns = now_ns;

    sighting seen = SEEN_WORKING;
    uint64_t used_ns = comparable ? self->cpu_ns - before.cpu_ns : 0;
    if (comparable && 2 * used_ns >= span_ns)
        self->asleep_in_a_row = 0;
    else
        seen = sample_idle_worker(self, prober, used_ns, runs == before.runs);
    return seen <= SEEN_WANTING_A_CORE && self->cpu_ns - self->run_cpu_ns >= HABIT_LONG_NS ? SEEN_LONG : seen;
}

unsigned bobbin__ceiling_limit(ceiling *self, unsigned cpus) {
    self->cpus = cpus;
    self->limit = MAX_OF(self->limit, MAX_OF(CEILING_FIRST, cpus / CEILING_STEP));
    return self->limit;
}

static void ceiling_raise(ceiling *self, double rate) {
    *self = (ceiling){
        .limit = MIN_OF(self->limit * CEILING_STEP, BOBBIN_THREAD_LIMIT), .cpus = self->cpus, .rate_before = rate};
}

void bobbin__ceiling_tick(ceiling *self, uint64_t runs_in_tick, sighting liveliest) {
    bool all_asleep = liveliest >= SEEN_DOZING;
    bool on_plateau = self->rate_here > 0;
    self->silent_ticks = !runs_in_tick && all_asleep ? self->silent_ticks + 1 : 0;
    /* A tick lost to another process says nothing about throughput. */
    if (!runs_in_tick && liveliest == SEEN_WANTING_A_CORE) return;
    self->ticks++;
    self->runs += runs_in_tick;
    self->dry_ticks = runs_in_tick ? 0 : self->dry_ticks + 1;
    double rate = (double)self->runs / self->ticks;
    /* Where tasks have been finishing, a short silence is more likely a late timer than a need for threads. */
    bool is_silent = self->silent_ticks >= (on_plateau ? 8U : 1U) * CEILING_TRIAL_TICKS;
    /* Beside a task that computes there is never silence, so only a long drought tells sleepers from a convoy. */
    if (is_silent || self->dry_ticks >= CEILING_LONG_TRIAL_TICKS) {
        ceiling_raise(self, rate);
        return;
    }
    if (self->ticks < (on_plateau ? CEILING_LONG_TRIAL_TICKS : CEILING_TRIAL_TICKS)) return;
    if (self->runs < CEILING_TRIAL_RUNS) return;
    /* Those with permits sleep too, so with many cores a step adds a smaller share of threads. Half of it must show. */
    double thread_gain = (self->cpus + self->limit) / (self->cpus + (double)self->limit / CEILING_STEP);
    bool threads_paid = rate >= (1 + thread_gain) / 2 * self->rate_before;
    bool work_changed = CEILING_STEP * rate <= self->rate_here;
    if (threads_paid || work_changed) {
        ceiling_raise(self, rate);
        return;
    }
    /* The new threads show only as they finish their first tasks. */
    if (!on_plateau && self->runs < CEILING_TRIAL_TURNS * (uint64_t)self->limit) return;
    if (!on_plateau) self->rate_here = rate;
    self->ticks = 0;
    self->runs = 0;
}
