/* Scopes, with a waiter that sleeps in the lot and frees the scope as soon as it is done. */
#include "core/scope.h"
#include "model.h"
#include "sync/lot.h"

enum { PARTS = 3, FAILURE = 7 };

typedef struct {
    lot lot;
    scope *scope;
    bool is_task; /* the last part closes it; otherwise it is a group, done as soon as the count is 0 */
    int codes[PARTS], results[PARTS], sum, begun, kept;
} family;

static int sum_of_results(const family *self) {
    return self->results[0] + self->results[1] + self->results[2];
}

static void do_part(void *arg) {
    family *self = arg;
    int index = model_tally(&self->begun, 1) - 1;
    self->results[index] = 1;
    if (failure_record(&self->scope->code, self->codes[index]) && self->codes[index] != BOBBIN_CANCELLED)
        REQUIRE(model_tally(&self->kept, 1) == 1);
    uint64_t before = scope_leave(self->scope, 1);
    if (!scope_left_last(before, 1)) return;
    bool is_waited = before & SCOPE_WAITED;
    if (self->is_task) {
        self->sum = sum_of_results(self);
        is_waited = scope_close(self->scope);
    }
    if (is_waited) bobbin__lot_wake(&self->lot, (uintptr_t)self->scope, true);
}

static void add_a_part_and_do_one(void *arg) {
    scope_enter(((family *)arg)->scope);
    model_thread *added = model_start(do_part, arg);
    do_part(arg);
    model_join(added);
}

static void await_and_free(void *arg) {
    family *self = arg;
    parker sleeper = {0};
    lot_ticket ticket;
    lot_ticket_init(&ticket, &self->lot, self->scope);
    while (!scope_is_done(self->scope)) {
        bobbin__lot_enter(&ticket, &sleeper);
        if (scope_is_done_or_mark(self->scope)) break;
        parker_sleep(&sleeper, OS_NEVER);
    }
    REQUIRE((self->is_task ? self->sum : sum_of_results(self)) == PARTS);
    int code = scope_code(self->scope);
    model_free(self->scope);
    bobbin__lot_leave(&ticket);

    int lesser = 0;
    for (unsigned i = 0; i < PARTS; i++) {
        if (self->codes[i] > 0 && code == self->codes[i]) return;
        if (lesser <= 0 && self->codes[i]) lesser = self->codes[i];
    }
    REQUIRE(lesser <= 0 && code == lesser);
}

static void parts_and_waiter(void) {
    family self = {.scope = MODEL_NEW(scope), .is_task = model_choose(2)};
    bobbin__lot_init(&self.lot);
    for (int i = 0; i < PARTS; i++) self.codes[i] = (int[]){0, BOBBIN_CANCELLED, FAILURE + i}[model_choose(3)];
    scope_init(self.scope, (PARTS - 1) * SCOPE_PART + (self.is_task ? SCOPE_OPEN : 0));
    TOGETHER(&self, do_part, add_a_part_and_do_one, await_and_free);
}

TEST(scope_wakes_its_waiter_with_all_results_and_the_right_failure) {
    model_check(parts_and_waiter, 20000);
}

static void cancel_with_a_reason(void *arg) {
    family *self = arg;
    self->sum = 1;
    scope_cancel(self->scope);
}

static void ask_why(void *arg) {
    family *self = arg;
    if (scope_is_cancelled(self->scope)) REQUIRE(self->sum == 1);
}

static void cancellation(void) {
    TOGETHER(&(family){.scope = &(scope){0}}, cancel_with_a_reason, ask_why);
}

TEST(scope_cancel_carries_its_reason) {
    model_check(cancellation, 500);
}
