#include "machine.h"

#include "base/compiler.h"
#include "support.h"

#define EACH_THREAD(each, self)                                                                                        \
    for (simulated_thread * (each) = (self)->threads; (each) < (self)->threads + (self)->thread_count; (each)++)

/* ---- The pool ---- */

static void take_task_or_rest(machine *self, simulated_thread *thread) {
    if (!self->waiting.tasks || self->active + self->has_hog > self->cores) {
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

/* ---- The monitor, after sched/monitor.c ---- */

enum { QUICK_TICKS = 8, LOOSE_PER_TICK = 8 };

static sighting sample(machine *self, simulated_thread *thread) {
    os_state state = is_runnable(self, thread) ? OS_STATE_RUNNABLE : OS_STATE_ASLEEP;
    worker_prober prober = {probed_cpu_ns,
                            probed_state,
                            {self->hides_states ? OS_STATE_UNKNOWN : state, thread->cpu_ns},
                            thread->mode == THREAD_LOOSE};
    return bobbin__sample_worker(&thread->sample, &prober, thread->runs, self->now_ns);
}

static void set_loose(machine *self, simulated_thread *thread, bool is_loose) {
    int change = is_loose ? 1 : -1;
    thread->mode = is_loose ? THREAD_LOOSE : THREAD_ACTIVE;
    self->loose += change;
    self->active -= change;
}

/* Returns whether the ceiling held growth back. */
static bool check_active(machine *self, sighting *liveliest) {
    bool is_held_back = false;
    EACH_THREAD(each, self) {
        if (each->mode != THREAD_ACTIVE) continue;
        sighting seen = sample(self, each);
        *liveliest = MIN_OF(*liveliest, seen);
        if (seen < (self->loose ? SEEN_DOZING : SEEN_BLOCKED)) continue;
        is_held_back = self->loose >= bobbin__ceiling_limit(&self->ceiling, self->cores);
        if (!is_held_back) set_loose(self, each, true);
        self->quick_ticks = is_held_back ? 0 : QUICK_TICKS;
    }
    return is_held_back;
}

static void check_loose(machine *self, unsigned most, sighting *liveliest) {
    for (unsigned i = 0; i < self->thread_count && most; i++) {
        simulated_thread *each = &self->threads[self->next_loose++ % self->thread_count];
        if (each->mode != THREAD_LOOSE) continue;
        most--;
        sighting seen = sample(self, each);
        *liveliest = MIN_OF(*liveliest, seen);
        if (seen < SEEN_DOZING) set_loose(self, each, false);
    }
}

static void tick(machine *self, bool is_whole) {
    sighting liveliest = self->has_hog ? SEEN_LONG : SEEN_BLOCKED;
    if (self->quick_ticks) self->quick_ticks--;
    bool is_held_back = check_active(self, &liveliest);
    if (!is_whole) return;
    check_loose(self, is_held_back && !self->finished_in_tick ? self->thread_count : LOOSE_PER_TICK, &liveliest);
    unsigned limit = self->ceiling.limit;
    if (is_held_back && self->was_held_back) bobbin__ceiling_tick(&self->ceiling, self->finished_in_tick, liveliest);
    if (self->ceiling.limit != limit) self->quick_ticks = QUICK_TICKS;
    self->was_held_back = is_held_back && self->ceiling.limit == limit;
    self->finished_in_tick = 0;
}

uint64_t machine_run(machine *self, load work) {
    uint64_t start_ns = self->now_ns;
    self->waiting = work;
    self->was_held_back = false;
    for (fill_permits(self); self->active || self->loose; fill_permits(self)) {
        step(self);
        bool is_whole = self->now_ns % MACHINE_TICK_NS == 0;
        bool monitor_has_core = !is_throttled(self) || self->spares_monitor;
        if (self->waiting.tasks && monitor_has_core && (is_whole || self->quick_ticks)) tick(self, is_whole);
    }
    return self->now_ns - start_ns;
}
