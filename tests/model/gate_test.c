/* The gate, with leases of two places. */
#include "model.h"
#include "sync/gate.h"

enum { ACCOUNTS = 4 };

typedef struct {
    gate gate;
    gate_account accounts[ACCOUNTS];
    atomic_u64 leases[ACCOUNTS];
    int opened, inside, passed;
    atomic_u32 queued;
    atomic_flag8 is_closed;
} turnstile;

static gate_account *open_account(turnstile *self) {
    int index = model_tally(&self->opened, 1) - 1;
    bobbin__gate_open_account(&self->gate, &self->accounts[index], &self->leases[index]);
    return &self->accounts[index];
}

static gate_answer enter(turnstile *self, gate_account *account) {
    gate_answer answer = gate_try_enter(account) ? GATE_PASSED : bobbin__gate_enter_slowly(&self->gate, account, false);
    if (answer != GATE_PASSED) return answer;
    model_tally(&self->passed, 1);
    REQUIRE(model_tally(&self->inside, 1) <= (int)self->gate.capacity);
    return answer;
}

static void enter_and_leave(void *arg) {
    turnstile *self = arg;
    gate_account *account = open_account(self);
    for (unsigned tries = 0; tries < 4; tries++) {
        if (!model_choose(2) && model_tally(&self->inside, 0)) {
            model_tally(&self->inside, -1);
            if (model_choose(2))
                gate_leave(account);
            else
                gate_leave_as_stranger(&self->gate);
        }
        enter(self, account);
    }
}

static void traffic(void) {
    turnstile self = {.gate.capacity = 1 + model_choose(4)};
    TOGETHER(&self, enter_and_leave, enter_and_leave, enter_and_leave);
    gate_account *last = open_account(&self);
    while (enter(&self, last) == GATE_PASSED) continue;
    REQUIRE(self.inside == (int)self.gate.capacity);
    REQUIRE(!gate_try_enter(last) && bobbin__gate_enter_slowly(&self.gate, last, true) == GATE_PASSED);
    REQUIRE(bobbin__gate_occupancy(&self.gate) == self.gate.capacity + 1);
}

TEST(gate_never_passes_its_capacity_and_loses_no_place) {
    model_check(traffic, 10000);
}

static void enter_once(void *arg) {
    REQUIRE(enter(arg, open_account(arg)) == GATE_PASSED);
}

static void one_place_each(void) {
    turnstile self = {.gate.capacity = 3};
    TOGETHER(&self, enter_once, enter_once, enter_once);
}

TEST(gate_revokes_idle_leases_before_it_refuses) {
    model_check(one_place_each, 3000);
}

static void enter_until_closed(void *arg) {
    turnstile *self = arg;
    gate_account *account = open_account(self);
    for (unsigned tries = 0; tries < 3; tries++) {
        bool was_closed = LOAD(&self->is_closed, acquire);
        gate_answer answer = enter(self, account);
        REQUIRE(answer == GATE_CLOSED || (answer == GATE_PASSED && !was_closed));
    }
}

static void closing(void) {
    turnstile self = {.gate.capacity = 100};
    model_thread *submitters[] = {model_start(enter_until_closed, &self), model_start(enter_until_closed, &self)};
    for (unsigned delay = model_choose(4); delay--;) model_yield();
    bobbin__gate_close(&self.gate);
    STORE(&self.is_closed, true, release);
    uint64_t occupancy = bobbin__gate_occupancy(&self.gate);
    model_join(submitters[0]);
    model_join(submitters[1]);
    REQUIRE(occupancy == (uint64_t)self.passed);
}

TEST(closed_gate_counts_exactly_those_that_got_in) {
    model_check(closing, 10000);
}

static void arrive_and_queue(void *arg) {
    turnstile *self = arg;
    gate_account *account = open_account(self);
    for (unsigned tries = 0; tries < 3; tries++) {
        gate_begin_arrival(account);
        if (enter(self, account) == GATE_PASSED) BUMP(&self->queued, 1);
        gate_end_arrival(account);
    }
}

static void closing_on_arrivals(void) {
    turnstile self = {.gate.capacity = 100};
    model_thread *submitter = model_start(arrive_and_queue, &self);
    for (unsigned delay = model_choose(30); delay--;) model_yield();
    bobbin__gate_close(&self.gate);
    bool all_queued = !bobbin__gate_has_arrivals(&self.gate);
    uint32_t found = LOAD(&self.queued, relaxed);
    model_join(submitter);
    if (all_queued) REQUIRE(found == (uint32_t)self.passed);
}

TEST(closed_gate_without_arrivals_has_every_job_queued) {
    model_check(closing_on_arrivals, 30000);
}
