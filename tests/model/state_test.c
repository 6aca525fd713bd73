/* A task's state machine, with each party doing what the result of its transition tells it to. */
#include "core/state.h"
#include "model.h"

enum { FAILURE = 7 };
#define SHARED (SCOPE_OPEN | 2 * TASK_REFERENCE)

typedef struct {
    scope scope;
    int body;   /* stands for all of the task that only its claimer may touch */
    int reason; /* the canceller's */
    int periods;
    int starts, ends, places; /* tallies */
    int starts_when_cancelled;
} task;

static void use_claim(task *self, uint64_t before) {
    self->body++;
    if (before & TASK_ADMITTED) REQUIRE(model_tally(&self->places, -1) >= 0);
}

static void end(task *self) {
    REQUIRE(model_tally(&self->ends, 1) == 1);
    self->body++;
    state_finish(&self->scope);
}

static void offer(task *self) {
    model_tally(&self->places, 1);
    if (!state_offer(&self->scope, TASK_READY | TASK_ADMITTED)) model_tally(&self->places, -1);
}

static void run(task *self) {
    model_tally(&self->starts, 1);
    if (scope_is_cancelled(&self->scope)) REQUIRE(self->reason == 1);
    REQUIRE(state_return(&self->scope));
    bool repeats = --self->periods > 0;
    self->body++;
    if (repeats && state_rearm(&self->scope))
        offer(self);
    else
        end(self);
}

/* A worker that has come to the task's entry, or a waiter that takes it where it lies. */
static void claim(void *arg) {
    task *self = arg;
    for (unsigned tries = 0; tries < 2; tries++) {
        bool at_once = model_choose(2);
        uint64_t before = state_claim(&self->scope, at_once);
        if (!before) continue;
        use_claim(self, before);
        bool is_started = at_once ? before & TASK_STARTED : state_start(&self->scope);
        if (before & TASK_DOOMED) REQUIRE(!is_started && scope_code(&self->scope));
        if (is_started)
            run(self);
        else
            end(self);
    }
}

static void end_or_doom(task *self, uint64_t before, int code) {
    use_claim(self, before);
    failure_record(&self->scope.code, code);
    if (model_choose(2))
        end(self);
    else
        state_doom(&self->scope);
}

static void cancel(void *arg) {
    task *self = arg;
    self->reason = 1;
    uint64_t before = state_cancel(&self->scope, TASK_TIMED_OUT);
    /* A run that has begun may not have been tallied yet. */
    bool may_be_running = before & SCOPE_PARTS;
    self->starts_when_cancelled = model_tally(&self->starts, 0) + may_be_running;
    if (!state_is_taken(before)) end_or_doom(self, before, BOBBIN_CANCELLED);
}

static void seize(void *arg) {
    task *self = arg;
    uint64_t before = state_seize(&self->scope, true);
    if (before) end_or_doom(self, before, FAILURE);
}

static void watch(void *arg) {
    task *self = arg;
    for (unsigned delay = model_choose(8); delay--;) model_yield();
    if (scope_is_done(&self->scope)) REQUIRE(self->body > 0 && model_tally(&self->ends, 0) == 1);
}

static void make_ready(void *arg) {
    offer(arg);
}

static void finish_and_check(task *self) {
    claim(self);
    claim(self);
    REQUIRE(scope_is_done(&self->scope) && self->ends == 1 && self->places == 0);
    if (self->reason) REQUIRE(self->starts <= self->starts_when_cancelled);
}

static void fill_in_and_make_ready(void *arg) {
    task *self = arg;
    self->body++;
    offer(self);
}

static void claimers_race(void) {
    task self = {.periods = 1 + (int)model_choose(3)};
    int periods = self.periods;
    scope_init(&self.scope, SHARED);
    TOGETHER(&self, fill_in_and_make_ready, claim, claim, watch);
    finish_and_check(&self);
    REQUIRE(self.starts == periods);
}

TEST(task_runs_once_a_period_whoever_claims_it) {
    model_check(claimers_race, 10000);
}

static void everyone_races(void) {
    task self = {.periods = 1 + (int)model_choose(3)};
    scope_init(&self.scope, SHARED);
    if (model_choose(2)) {
        TOGETHER(&self, make_ready, claim, cancel, seize, watch);
    } else {
        offer(&self);
        if (model_choose(2))
            TOGETHER(&self, claim, claim, cancel);
        else
            TOGETHER(&self, claim, claim, seize);
    }
    finish_and_check(&self);
}

TEST(task_ends_once_and_never_starts_after_a_cancel) {
    model_check(everyone_races, 30000);
}
