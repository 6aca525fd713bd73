/* Makes a program from a seed. */
#include "program.h"

#include <string.h>

typedef struct {
    program *program;
    uint64_t random;
    node *visible[MOST_NODES]; /* whose handles the script being written may use */
    int visible_count, node_limit;
} author;

static unsigned below(author *self, unsigned limit) {
    return (unsigned)(random_next(&self->random) % limit);
}

static bool one_in(author *self, unsigned odds) {
    return below(self, odds) == 0;
}

static node *pick_visible(author *self) {
    unsigned count = (unsigned)self->visible_count;
    return self->visible[count - 1 - below(self, count > 3 && one_in(self, 2) ? 3 : count)];
}

/* Whoever holds a queue's slot must not wait, and nor may a worker that cannot be replaced, unless it can help. */
static bool may_wait(const node *waiter, bool can_help) {
    return waiter->kind == DRIVER || (waiter->queue == NO_QUEUE && (can_help || !waiter->program->bounded));
}

static void plan_readiness(author *self, node *task) {
    const program *whole = self->program;
    bobbin_task_options *options = &task->options;
    if (self->visible_count && one_in(self, 2)) options->after_count = 1 + below(self, MOST_INPUTS);
    for (size_t i = 0; i < options->after_count; i++) task->inputs[i] = pick_visible(self);
    if (options->after_count && one_in(self, 6)) task->kind = GATHERER;
    if (task->kind == GATHERER) return;
    options->always = options->after_count && one_in(self, 2);
    if (one_in(self, 3)) task->queue = 1 + (int)below(self, whole->uses_manual_queue ? MANUAL_QUEUE : LIMITED_QUEUE);
    if (one_in(self, 8)) options->delay_ns = 1 + below(self, 200000);
    if (one_in(self, 20)) options->period_ns = 1 + below(self, 50000);
    if (whole->disturbed && one_in(self, 10)) options->timeout_ns = 1 + below(self, 400000);
    /* A shutdown may close a promise that only a manual task would resolve. */
    task->mirrored = task->has_handle && !(whole->shutdown && whole->uses_manual_queue) && one_in(self, 6);
}

static void write_script(author *self, node *script, int depth);

static node *plan_task(author *self, node *spawner, int depth) {
    node *task = &self->program->nodes[self->program->node_count++];
    *task = (node){.program = self->program, .spawner = spawner, .kind = one_in(self, 6) ? POSTED : SUBMITTED};
    task->fails = one_in(self, 12);
    task->self_contained = spawner->self_contained || one_in(self, 4);
    if (one_in(self, 2)) task->member_of = spawner->owns_group ? spawner : spawner->member_of;
    /* Only a cleanup would tell which member ended unrun: the group takes its code, so on_error does not hear. */
    if (task->member_of && (self->program->disturbed || self->program->shutdown)) task->kind = SUBMITTED;
    if (task->kind == SUBMITTED) {
        task->has_handle = !one_in(self, 4);
        task->options.child = spawner->kind == SUBMITTED && one_in(self, 2);
        if (one_in(self, 2)) task->options.lane = (bobbin_lane)below(self, BOBBIN_LANE_IO + 1);
        if (one_in(self, 4)) task->options.priority = (int)below(self, 16) - 8;
        if (!task->self_contained) plan_readiness(self, task);
    }
    if (task->kind != GATHERER && !task->options.period_ns) write_script(self, task, depth + 1);
    if (task->has_handle) self->visible[self->visible_count++] = task;
    return task;
}

static step plan_step(author *self, node *script, int depth) {
    const program *whole = self->program;
    if (one_in(self, 2) && whole->node_count < self->node_limit)
        return (step){SPAWN, plan_task(self, script, depth), NULL};
    step planned = {.verb = one_in(self, 4) ? BLOCK : FORK};
    if (!self->visible_count) return planned;
    planned.target = pick_visible(self);
    planned.other = pick_visible(self);
    unsigned roll = below(self, 12);
    if (roll < 4 && may_wait(script, planned.target->self_contained)) planned.verb = WAIT;
    if (roll == 4 && may_wait(script, false)) planned.verb = WAIT_ANY;
    if (roll == 5) planned.verb = POLL;
    if (roll > 8 && whole->disturbed) {
        planned.verb = CANCEL;
        planned.target->targeted = true;
    }
    if (roll == 8 && whole->disturbed && script->owns_group && one_in(self, 2)) {
        planned.verb = CANCEL_GROUP;
        script->group_targeted = true;
    }
    return planned;
}

static void write_script(author *self, node *script, int depth) {
    int visible_above = self->visible_count;
    script->owns_group = may_wait(script, script->self_contained) && one_in(self, 3);
    script->fails_fast = script->owns_group && self->program->disturbed && one_in(self, 3);
    script->step_count = depth == 0 ? MOST_STEPS : (int)below(self, depth < 3 ? 7 : 3);
    for (int i = 0; i < script->step_count; i++) {
        /* The shutdown's place is taken before the step is planned, so that no planned node is left unspawned. */
        bool shuts_down =
            self->program->shutdown && script == self->program->nodes && i == (int)(self->program->seed % MOST_STEPS);
        script->steps[i] = shuts_down ? (step){.verb = SHUT_DOWN} : plan_step(self, script, depth);
    }
    self->visible_count = visible_above;
}

void generate_program(program *self, uint64_t seed, unsigned cpus) {
    memset(self, 0, sizeof *self);
    author writer = {.program = self, .random = seed};
    unsigned chosen_cpus = 1 + below(&writer, 4);
    self->seed = seed;
    self->cpus = cpus ? cpus : chosen_cpus;
    self->bounded = one_in(&writer, 3);
    self->capacity = one_in(&writer, 4) ? 1 + below(&writer, 4) : 0;
    self->disturbed = one_in(&writer, 2);
    self->uses_manual_queue = one_in(&writer, 3);
    if (one_in(&writer, 4)) self->shutdown = one_in(&writer, 2) ? BOBBIN_DRAIN : BOBBIN_DISCARD;
    self->node_count = DRIVERS;
    for (int i = 0; i < DRIVERS; i++) {
        writer.node_limit = MOST_NODES * (i + 1) / DRIVERS;
        self->nodes[i].program = self;
        write_script(&writer, &self->nodes[i], 0);
    }
}
