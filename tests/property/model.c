/* The serial model. For each node it works out the codes that the node may end with, from the plan and from the ends
 * of its inputs and children. Unless something may cancel the node, that is one code: the one that a serial run gives.
 */
#include "program.h"

/* Sets of codes. */
enum {
    ENDS_WELL = 1,
    ENDS_CANCELLED = 2,
    ENDS_FAILED = 4,
    ENDS_TIMED_OUT = 8,
    REAL_FAILURES = ENDS_FAILED | ENDS_TIMED_OUT
};

#define FOR_EACH_TASK(each, whole)                                                                                     \
    for (const node *(each) = (whole)->nodes + DRIVERS; (each) < (whole)->nodes + (whole)->node_count; (each)++)

static unsigned set_of(int code) {
    if (code == FAILURE) return ENDS_FAILED;
    if (code == BOBBIN_TIMEOUT) return ENDS_TIMED_OUT;
    if (code == BOBBIN_CANCELLED) return ENDS_CANCELLED;
    CHECK_OK(code);
    return ENDS_WELL;
}

static unsigned worst_of(unsigned codes) {
    if (codes & REAL_FAILURES) return codes & REAL_FAILURES;
    return codes & ENDS_CANCELLED ? ENDS_CANCELLED : ENDS_WELL;
}

/* A drain does not wait for a manual queue, nor for anything behind it. */
static bool shutdown_may_cut_anything(const program *whole) {
    return whole->shutdown == BOBBIN_DISCARD || (whole->shutdown && whole->uses_manual_queue);
}

static bool group_may_be_cancelled(const node *owner) {
    return owner && (owner->fails_fast || owner->group_targeted);
}

static bool may_be_cancelled(const node *self) {
    const bobbin_task_options *options = &self->options;
    return self->targeted || options->timeout_ns || group_may_be_cancelled(self->member_of) ||
           shutdown_may_cut_anything(self->program) ||
           (self->program->shutdown && (options->delay_ns || options->period_ns)) ||
           (options->child && may_be_cancelled(self->spawner));
}

static unsigned codes_of_inputs(const node *self) {
    unsigned codes = 0;
    for (size_t i = 0; i < self->options.after_count; i++) codes |= set_of(self->inputs[i]->code);
    return self->options.always ? ENDS_WELL : worst_of(codes);
}

static unsigned codes_after_running(const node *self) {
    unsigned codes = self->saw_cancellation ? ENDS_CANCELLED : ENDS_WELL;
    if (self->fails || self->options.period_ns) codes = ENDS_FAILED;
    FOR_EACH_TASK(other, self->program) {
        if (other->spawner != self || !other->options.child || !other->accepted) continue;
        CHECK_THAT(other->ended_at, <, self->ended_at);
        codes |= set_of(other->code);
    }
    return worst_of(codes);
}

static unsigned allowed_codes(const node *self) {
    int full_runs = self->options.period_ns ? PERIODIC_RUNS : 1;
    CHECK_THAT(self->runs, <=, full_runs);
    if (self->runs) CHECK_EQ(codes_of_inputs(self), ENDS_WELL);
    if (self->runs == full_runs) return codes_after_running(self);
    unsigned codes = codes_of_inputs(self) & ~(self->kind == GATHERER ? 0U : ENDS_WELL);
    if (may_be_cancelled(self)) codes |= ENDS_CANCELLED;
    if (self->options.timeout_ns) codes |= ENDS_TIMED_OUT;
    return codes;
}

static void check_refusal(const node *self) {
    CHECK_EQ(self->runs + self->ends + self->reports, 0);
    if (!self->spawner->runs) return;
    bool input_refused = false;
    for (size_t i = 0; i < self->options.after_count; i++) input_refused |= !self->inputs[i]->accepted;
    CHECK(self->program->shutdown);
    CHECK(self->spawner->kind == DRIVER || input_refused || shutdown_may_cut_anything(self->program));
}

static bool ready_at_once(const node *self) {
    return !self->options.after_count && !self->options.delay_ns && !self->options.period_ns;
}

static void check_order(const node *self) {
    if (self->runs || !may_be_cancelled(self))
        for (size_t i = 0; i < self->options.after_count; i++)
            CHECK_THAT(self->inputs[i]->ended_at, <, self->runs ? self->started_at : self->ended_at);
    if (self->member_of) CHECK_THAT(self->ended_at, <, self->member_of->group_ended_at);
    if (!self->runs || (self->queue != SERIAL_QUEUE && self->queue != MANUAL_QUEUE)) return;
    FOR_EACH_TASK(other, self->program) {
        bool ahead = other->queue == self->queue && other->spawner == self->spawner && other < self;
        if (ahead && other->runs && ready_at_once(other)) CHECK_THAT(other->returned_at, <, self->started_at);
    }
}

static void check_group(const node *owner) {
    unsigned codes = 0;
    FOR_EACH_TASK(member, owner->program) {
        if (member->member_of == owner && member->accepted) codes |= set_of(member->code);
    }
    unsigned allowed = worst_of(codes);
    if (allowed == ENDS_WELL && owner->group_targeted) allowed |= ENDS_CANCELLED;
    CHECK(allowed & set_of(owner->group_code));
}

static void check_reports(const node *self) {
    bool observed = self->has_handle || self->options.child || self->member_of;
    if (self->kind == POSTED && !self->runs)
        CHECK_EQ(self->reports, 1);
    else
        CHECK_EQ(self->reports, self->code && !observed);
}

void check_against_model(const program *self) {
    for (const node *(each) = self->nodes; each < self->nodes + self->node_count; each++)
        if (each->owns_group && each->runs) check_group(each);
    FOR_EACH_TASK(each, self) {
        if (!each->accepted) {
            check_refusal(each);
            continue;
        }
        CHECK_EQ(each->ends, 1);
        CHECK_THAT(allowed_codes(each) & set_of(each->code), >, 0);
        if (each->prevented) CHECK_EQ(each->runs, 0);
        if (each->saw_cancellation) CHECK(may_be_cancelled(each));
        check_order(each);
        check_reports(each);
    }
}
