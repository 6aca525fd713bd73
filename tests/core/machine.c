#include "machine.h"

#include "base/compiler.h"
#include "support.h"

#define EACH_THREAD(each, self)                                                                                        \
    for (simulated_thread * (each) = (self)->threads; (each) < (self)->threads + (self)->thread_count; (each)++)

/* ---- The pool ---- */

static void take_task_or_rest(machine *self, simulated_thread *thread) {
    if (!self->waiting.tasks) {
        --*(thread->mode == THREAD_ACTIVE ? &self->active : &self->loose);
        thread->mode = THREAD_IDLE;
        return;
    }
    uint64_t sleep_ns = self->waiting.sleep_ns;
    self->waiting.tasks--;
    thread->runs++;
    thread->compute_left_ns = self->waiting.compute_ns;
    thread->sleep_left_ns = self->waiting.is_uneven ? sleep_ns / 2 + random_next(&self->random) % sleep_ns : sleep_ns;
}

static void fill_permits(machine *self) {
    for (unsigned i = 0; i < MACHINE_MOST_THREADS && self->waiting.tasks; i++) {
        if (self->active + self->has_hog >= self->cores) return;
        simulated_thread *thread = &self->threads[i];
        if (thread->mode != THREAD_IDLE) continue;
        *thread = (simulated_thread){.mode = THREAD_ACTIVE, .cpu_ns = thread->cpu_ns + 1};
        self->active++;
        self->thread_count = MAX_OF(self->thread_count, i + 1);
        take_task_or_rest(self, thread);
    }
}

/* ---- The kernel ---- */

static bool is_runnable(const machine *self, const simulated_thread *thread) {
    return thread->compute_left_ns && (!self->waiting.holds_mutex || self->mutex_owner == thread);
}

static void pass_mutex_on(machine *self) {
    if (self->mutex_owner && self->mutex_owner->compute_left_ns) return;
    /* As with a real mutex, the thread that has just let go usually gets it again. */
    if (self->mutex_owner && self->waiting.tasks && random_next(&self->random) % 16) return;
    unsigned first = (unsigned)(random_next(&self->random) % self->thread_count);
    for (unsigned i = 0; i < self->thread_count; i++) {
        self->mutex_owner = &self->threads[(first + i) % self->thread_count];
        if (self->mutex_owner->compute_left_ns) return;
    }
}

static bool is_throttled(const machine *self) {
    return self->now_ns / BOBBIN_MS(1) % 100 < self->throttled_percent;
}

static void step(machine *self) {
    unsigned runnable = self->has_hog;
    EACH_THREAD(each, self) runnable += is_runnable(self, each);
    uint64_t slice_ns =
        is_throttled(self) ? 0 : (uint64_t)MACHINE_STEP_NS * self->cores / MAX_OF(runnable, self->cores);
    self->now_ns += MACHINE_STEP_NS;
    EACH_THREAD(each, self) {
        uint64_t used_ns = is_runnable(self, each) ? MIN_OF(slice_ns, each->compute_left_ns) : 0;
        if (!each->compute_left_ns) each->sleep_left_ns -= MIN_OF(MACHINE_STEP_NS, each->sleep_left_ns);
        each->cpu_ns += used_ns;
        each->compute_left_ns -= used_ns;
    }
    pass_mutex_on(self);
    EACH_THREAD(each, self) {
        if (each->mode == THREAD_IDLE || each->compute_left_ns || each->sleep_left_ns) continue;
        self->finished_in_tick++;
        each->cpu_ns++;
        take_task_or_rest(self, each);
    }
}

/* A probe carries the kernel's two answers. */
static uint64_t probed_cpu_ns(os_probe probe) {
    return probe.clock;
}

static os_state probed_state(os_probe probe) {
    return (os_state)probe.id;
}

/* ---- The monitor ---- */

static sighting sample(machine *self, simulated_thread *thread) {
    os_state state = is_runnable(self, thread) ? OS_STATE_RUNNABLE : OS_STATE_ASLEEP;
    worker_prober prober = {
        probed_cpu_ns, probed_state, {self->hides_states ? OS_STATE_UNKNOWN : state, thread->cpu_ns}};
    return bobbin__sample_worker(&thread->sample, &prober, thread->runs, self->now_ns);
}

static void tick(machine *self) {
    unsigned limit = bobbin__ceiling_limit(&self->ceiling, self->cores);
    bool is_held_back = false;
    bool all_asleep = !self->has_hog;
    EACH_THREAD(each, self) {
        if (each->mode == THREAD_IDLE) continue;
        sighting seen = sample(self, each);
        all_asleep &= seen >= SEEN_DOZING;
        if (seen != SEEN_BLOCKED || each->mode != THREAD_ACTIVE) continue;
        is_held_back |= self->loose >= limit;
        if (self->loose >= limit) continue;
        each->mode = THREAD_LOOSE;
        self->active--;
        self->loose++;
    }
    if (is_held_back) bobbin__ceiling_tick(&self->ceiling, self->finished_in_tick, all_asleep);
}

uint64_t machine_run(machine *self, load work) {
    uint64_t start_ns = self->now_ns;
    self->waiting = work;
    for (fill_permits(self); self->active || self->loose; fill_permits(self)) {
        step(self);
        if (self->now_ns % MACHINE_TICK_NS || (is_throttled(self) && !self->spares_monitor)) continue;
        if (self->waiting.tasks) tick(self);
        self->finished_in_tick = 0;
    }
    return self->now_ns - start_ns;
}
