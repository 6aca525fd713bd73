/* A pipeline is a loop whose ranges are runners, one for each core. A runner makes an item and carries it through the
 * stages, so that it stays in one cache. At a serial stage whose turn has not come, the runner parks the item and
 * looks for other work: a parked item whose turn has come, or else a new one.
 *
 * Invariant: a runner waits only while another one is running. So any single runner can finish the pipeline, and it
 * does not matter how many of them ever start.
 *
 * Items are numbered as they are made. One that a stage removes travels on as NULL, to take its turns. So the items
 * that have a serial stage ahead have consecutive numbers, and one ring of `in_flight` places can park them all.
 *
 * Sharing tiny items costs more in cache traffic than it gains. Now and then each runner therefore stands aside, and
 * stays there for as long as the others make items faster than sharing could. Nor does the time of tiny
 * items count towards the loop's cost, so a pipeline that last had only those starts without calling for help.
 *
 * Rejected: making items in batches, which would hold finished input behind a first stage that blocks. */
#include "algo/scratch.h"
#include "api/caller.h"
#include "base/atomics.h"
#include "base/compiler.h"
#include "bobbin.h"
#include "core/settings.h"
#include "os/os.h"
#include "sched/arm.h"
#include "sched/wait.h"
#include "sync/lock.h"

#include <string.h>

#define PIPELINE_ITEMS_PER_CPU 4
#define PIPELINE_TINY_ITEM_NS 500 /* at this pace, one more runner only slows the others down */
#define PIPELINE_GLANCE_NS 1000   /* how long a runner first watches their pace */
#define PIPELINE_STINT 128        /* items and waits between its glances */
#define PIPELINE_SPIN_NS 50000    /* how long it watches before it sleeps */
#define PIPELINE_NAP_NS 1000000   /* the sleep between glances */

typedef struct {
    void *item;
    size_t stage; /* the one that it waits for; 0 for an empty place */
} parked_item;

typedef struct {
    bobbin_pool *pool;
    const bobbin_stage *stages;
    size_t stage_count;
    bobbin_pipeline_options options;
    unsigned runners;
    size_t ring_mask;
    size_t *turns;     /* under `lock`: for each later serial stage, the number of the item that it has or is to have */
    parked_item *ring; /* under `lock`: indexed by number; then a place for the item that each runner stopped with */
    int code;

    OWN_LINE lock lock;
    bool making; /* a runner is in the first stage */
    bool input_ended;
    bool stopped;     /* by a failure or a cancellation */
    unsigned waiting; /* runners without work */
    unsigned asleep;  /* those of them that no longer spin */
    size_t live;      /* items in flight, the one being made included */
    size_t parked;
    atomic_word made; /* written under `lock`, and watched without it */

    /* Both are written under `lock`. They publish nothing: whoever sees a change takes the lock. */
    OWN_LINE atomic_u32 news; /* changes when a waiting runner has reason to look */
    atomic_u32 over;
    unsigned napping; /* under `lock` */
} pipeline;

typedef struct {
    pipeline *line;
    unsigned slot;
    void *item;
    size_t number;
    size_t stage; /* the next one for the item */
    uint64_t made;
    int code;
} pipeline_runner;

static void pipeline_wake_one(pipeline *line) {
    bobbin__lot_wake(&line->pool->lot, (uintptr_t)&line->news, false);
}

typedef struct {
    pipeline *line;
    uint32_t seen;
    bool asleep;
} pipeline_waiter;

static bool waiter_has_news(void *arg, bool before_sleep) {
    pipeline_waiter *self = arg;
    if (before_sleep && !self->asleep) {
        /* News is made under the lock, so either its maker sees this count, or the look below sees the news. */
        lock_take(&self->line->lock);
        self->line->asleep++;
        lock_drop(&self->line->lock);
        self->asleep = true;
    }
    return LOAD(&self->line->news, relaxed) != self->seen;
}

/* ---- Under the lock ---- */

static bool pipeline_can_make(const pipeline *line) {
    return !line->making && !line->input_ended && line->live < line->options.in_flight;
}

/* The last stage whose next item is parked in front of it, or 0. */
static size_t pipeline_ready_stage(const pipeline *line) {
    if (line->parked == 0) return 0;
    size_t stage = line->stage_count - 1;
    while (stage != 0 && line->ring[line->turns[stage] & line->ring_mask].stage != stage) stage--;
    return stage;
}

static bool pipeline_is_over(const pipeline *line) {
    return line->stopped || (line->input_ended && line->live == 0);
}

/* Drops the lock, and calls a waiting runner if there is work that the caller has not taken. */
static ALWAYS_INLINE void pipeline_unlock(pipeline *line) {
    bool wake = false;
    if (line->waiting != 0 && (pipeline_can_make(line) || pipeline_ready_stage(line) != 0)) {
        BUMP(&line->news, 1);
        wake = line->asleep != 0;
    }
    lock_drop(&line->lock);
    if (wake) pipeline_wake_one(line);
}

/* Drops the lock for good. Each runner that leaves wakes the next. */
static void pipeline_leave(pipeline *line) {
    bool asleep = line->asleep != 0;
    bool napping = line->napping != 0;
    BUMP(&line->news, 1);
    STORE(&line->over, 1, relaxed);
    lock_drop(&line->lock);
    if (asleep) pipeline_wake_one(line);
    if (napping) bobbin__os_futex_wake(&line->over);
}

/* This must be one of the pool's own waits: a stage may be waiting for what happens only once every thread is in one.
 */
static void pipeline_wait(pipeline *line) {
    pipeline_waiter self = {line, LOAD(&line->news, relaxed), false};
    line->waiting++;
    lock_drop(&line->lock);
    bobbin__wait_at(line->pool, &line->news, (wait_plan){.kind = WAIT_ARM, .is_over = waiter_has_news, .arg = &self},
                    BOBBIN_FOREVER);
    lock_take(&line->lock);
    line->asleep -= self.asleep;
    line->waiting--;
}

/* Drops the lock until the deadline, or until the pipeline is over. */
static void pipeline_spin(pipeline *line, uint64_t deadline) {
    lock_drop(&line->lock);
    while (bobbin__os_now_ns() < deadline && !LOAD(&line->over, relaxed)) cpu_relax();
    lock_take(&line->lock);
}

/* The same, but gives the core to other work. */
static void pipeline_nap(pipeline *line, uint64_t deadline) {
    line->napping++;
    lock_drop(&line->lock);
    bobbin_blocking_begin();
    bobbin__os_futex_wait(&line->over, 0, deadline);
    bobbin_blocking_end();
    lock_take(&line->lock);
    line->napping--;
}

static void pipeline_stand_aside(pipeline *line) {
    uint64_t now = bobbin__os_now_ns();
    for (uint64_t span = PIPELINE_GLANCE_NS; !pipeline_is_over(line);) {
        uintptr_t made = LOAD(&line->made, relaxed);
        uint64_t then = now;
        if (span < PIPELINE_SPIN_NS) {
            pipeline_spin(line, now + span);
            span *= 2;
        } else {
            pipeline_nap(line, now + PIPELINE_NAP_NS);
        }
        now = bobbin__os_now_ns();
        if ((uint64_t)(LOAD(&line->made, relaxed) - made) * PIPELINE_TINY_ITEM_NS < now - then) return;
    }
}

/* Gives the runner a parked item, or the right to make one. False if there is neither. */
static bool runner_find_work(pipeline_runner *self) {
    pipeline *line = self->line;
    self->stage = pipeline_ready_stage(line);
    if (self->stage != 0) {
        self->number = line->turns[self->stage];
        parked_item *place = &line->ring[self->number & line->ring_mask];
        self->item = place->item;
        *place = (parked_item){0};
        line->parked--;
        return true;
    }
    if (!pipeline_can_make(line)) return false;
    self->number = LOAD(&line->made, relaxed);
    line->making = true;
    line->live++;
    self->made++;
    return true;
}

/* A stage has forked, and this is the child. It has no other runner to hold the lock, or to be woken. */
static NOINLINE int pipeline_orphan(pipeline *line) {
    STORE(&line->lock.state, LOCK_FREE, relaxed);
    line->asleep = line->napping = 0;
    return BOBBIN_CLOSED;
}

/* Runs the runner's serial stage or its row of parallel ones, without the lock. Returns the stage after. */
static size_t runner_work(pipeline_runner *self) {
    pipeline *line = self->line;
    const bobbin_stage *stages = line->stages;
    size_t stage = self->stage;
    pipeline_unlock(line);
    do {
        if (stage == 0 || self->item)
            self->code = bobbin_cancelled() ? BOBBIN_CANCELLED : stages[stage].fn(stages[stage].arg, &self->item);
        if (UNLIKELY(pool_is_forked(line->pool))) self->code = pipeline_orphan(line);
    } while (++stage < line->stage_count && !self->code && stages[stage - 1].parallel && stages[stage].parallel);
    lock_take(&line->lock);
    return stage;
}

/* Takes the runner's item as far as it can go. The runner still has it afterwards only if the pipeline has stopped. */
static void runner_carry(pipeline_runner *self) {
    pipeline *line = self->line;
    for (;;) {
        size_t next = runner_work(self);
        if (self->code) {
            line->stopped = true;
            return;
        }
        if (self->stage == 0) {
            line->making = false;
            line->input_ended = !self->item;
            BUMP(&line->made, 1);
        } else if (!line->stages[self->stage].parallel) {
            line->turns[self->stage]++;
        }
        if (next == line->stage_count || (self->stage == 0 && !self->item)) {
            line->live--;
            break;
        }
        if (line->stopped) return;
        self->stage = next;
        if (!line->stages[next].parallel && line->turns[next] != self->number) {
            line->ring[self->number & line->ring_mask] = (parked_item){self->item, next};
            line->parked++;
            break;
        }
    }
    self->item = NULL;
}

static void runner_leave(pipeline_runner *self) {
    pipeline *line = self->line;
    /* A slot serves several ranges in turn, and only the first of them can have had an item. */
    if (self->item) line->ring[line->ring_mask + 1 + self->slot].item = self->item;
    pipeline_leave(line);
}

/* ---- Without the lock ---- */

static void runner_run(void *arg) {
    pipeline_runner *self = arg;
    pipeline *line = self->line;
    lock_take(&line->lock);
    for (unsigned step = 0; !pipeline_is_over(line); step++) {
        if (step % PIPELINE_STINT == 0) {
            if (line->live != 0) pipeline_stand_aside(line);
        } else if (runner_find_work(self)) {
            runner_carry(self);
        } else {
            pipeline_wait(line);
        }
    }
    runner_leave(self);
}

static void runner_exited(void *arg) {
    pipeline_runner *self = arg;
    if (pool_is_forked(self->line->pool)) pipeline_orphan(self->line);
    lock_take(&self->line->lock);
    self->line->stopped = true;
    runner_leave(self);
}

static int pipeline_range(void *arg, size_t begin, size_t end, unsigned slot) {
    pipeline_runner runner = {.line = arg, .slot = slot};
    (void)begin, (void)end;
    bobbin__os_guard(runner_run, runner_exited, &runner);
    if (!runner.code) bobbin__loop_discount(runner.made * PIPELINE_TINY_ITEM_NS);
    return runner.code;
}

static size_t pipeline_places(const pipeline *line) {
    return line->ring_mask + 1 + line->runners;
}

/* Safe to call again if `discard` exits the thread. */
static void pipeline_discard(void *arg) {
    const pipeline *line = arg;
    if (!line->stopped || !line->options.discard) return;
    for (size_t place = 0; place < pipeline_places(line); place++) {
        void *item = line->ring[place].item;
        line->ring[place].item = NULL;
        if (item) line->options.discard(line->options.arg, item);
    }
}

static void pipeline_run(void *arg) {
    pipeline *line = arg;
    bobbin_loop_options options = {.grain = 1, .slots = line->runners};
    uintptr_t key = (uintptr_t)line->stages[0].fn * 31 + (uintptr_t)line->stages[line->stage_count / 2].fn;
    int code = bobbin__for_keyed(line->pool, line->runners, pipeline_range, line, &options, key);
    /* A cancellation that came after the last item only stopped runners that had nothing to do. */
    line->code = line->input_ended && !line->stopped ? 0 : code;
    pipeline_discard(line);
}

static size_t pipeline_scratch_bytes(const pipeline *line) {
    return line->stage_count * sizeof(size_t) + pipeline_places(line) * sizeof(parked_item);
}

static int pipeline_with_scratch(void *arg, char *scratch) {
    pipeline *line = arg;
    memset(scratch, 0, pipeline_scratch_bytes(line));
    line->turns = (size_t *)(void *)scratch;
    line->ring = (parked_item *)(void *)(line->turns + line->stage_count);
    bobbin__os_guard(pipeline_run, pipeline_discard, line);
    return line->code;
}

static bool stages_are_valid(const bobbin_stage *stages, size_t count) {
    if (!stages || count == 0 || !array_fits(count, sizeof *stages) || stages[0].parallel) return false;
    for (size_t stage = 0; stage < count; stage++)
        if (!stages[stage].fn || !RESERVED_IS_ZERO(&stages[stage])) return false;
    return true;
}

int bobbin_pipeline(bobbin_pool *pool, const bobbin_stage *stages, size_t stage_count,
                    const bobbin_pipeline_options *options) {
    pipeline line = {.pool = pool, .stages = stages, .stage_count = stage_count};
    if (options) line.options = *options;
    if (!RESERVED_IS_ZERO(&line.options)) return BOBBIN_INVALID;
    /* Rounding up may double the ring. */
    if (!stages_are_valid(stages, stage_count) || !array_fits(line.options.in_flight, 2 * sizeof(parked_item)))
        return BOBBIN_INVALID;
    int code = bobbin__caller_pool(&line.pool);
    if (code) return code;
    unsigned cpus = bobbin__pool_cpus(line.pool);
    if (line.options.in_flight == 0) line.options.in_flight = (size_t)PIPELINE_ITEMS_PER_CPU * cpus;
    line.runners = (unsigned)MIN_OF(cpus, line.options.in_flight);
    while (line.ring_mask < line.options.in_flight - 1) line.ring_mask = 2 * line.ring_mask + 1;
    return bobbin__with_scratch(pipeline_scratch_bytes(&line), pipeline_with_scratch, &line);
}
