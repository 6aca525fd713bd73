/* The lock, the parker and the parking lot. */
#include "model.h"
#include "sync/lot.h"

typedef struct {
    lock guard;
    unsigned count;
} counter;

static void count_twice(void *arg) {
    counter *self = arg;
    for (unsigned i = 0; i < 2; i++) {
        lock_take(&self->guard);
        self->count++;
        model_yield();
        lock_drop(&self->guard);
    }
}

static void contend(void) {
    counter self = {0};
    TOGETHER(&self, count_twice, count_twice, count_twice);
    REQUIRE(self.count == 6 && LOAD(&self.guard.state, relaxed) == LOCK_FREE);
}

TEST(lock_excludes_and_wakes_every_sleeper) {
    model_check(contend, 10000);
}

static void count_and_free_if_last(void *arg) {
    counter *self = arg;
    lock_take(&self->guard);
    bool is_last = ++self->count == 3;
    model_yield();
    lock_drop(&self->guard);
    if (is_last) model_free(self);
}

static void free_after_use(void) {
    TOGETHER(MODEL_NEW(counter), count_and_free_if_last, count_and_free_if_last, count_and_free_if_last);
}

TEST(lock_may_be_freed_by_its_last_holder) {
    model_check(free_after_use, 5000);
}

/* The conditions below are relaxed, so only the parker and the lot can make them seen. */

typedef struct {
    parker parker;
    atomic_u32 notices;
} mailbox;

static void notify(void *arg) {
    mailbox *self = arg;
    FETCH_ADD(&self->notices, 1, relaxed);
    parker_unpark(&self->parker);
}

static void await_notices(void *arg) {
    mailbox *self = arg;
    while (LOAD(&self->notices, relaxed) < 2) parker_sleep(&self->parker, model_choose(4) ? OS_NEVER : 1);
    REQUIRE(!parker_is_asleep(&self->parker));
}

static void two_notices(void) {
    TOGETHER(&(mailbox){0}, await_notices, notify, notify);
}

TEST(parker_loses_no_notice) {
    model_check(two_notices, 10000);
}

typedef struct {
    lot lot;
    atomic_u32 signals[3]; /* more than there are buckets */
    atomic_i32 tokens;
} square;

/* The ticket and the parker are freed at once, as they would be on a stack. */
static void wait_in_lot(square *self, void *address, bool (*is_over)(void *)) {
    lot_ticket *ticket = MODEL_NEW(lot_ticket);
    parker *sleeper = MODEL_NEW(parker);
    lot_ticket_init(ticket, &self->lot, address);
    for (bobbin__lot_enter(ticket, sleeper); !is_over(address); bobbin__lot_enter(ticket, sleeper))
        parker_sleep(sleeper, OS_NEVER);
    bobbin__lot_leave(ticket);
    model_free(ticket);
    model_free(sleeper);
}

static bool is_signalled(void *address) {
    return LOAD((atomic_u32 *)address, relaxed);
}

static void await_a_signal(void *arg) {
    square *self = arg;
    wait_in_lot(self, &self->signals[model_choose(3)], is_signalled);
}

static void signal_each(void *arg) {
    square *self = arg;
    for (unsigned i = 0; i < 3; i++) {
        STORE(&self->signals[i], 1, relaxed);
        bobbin__lot_wake(&self->lot, (uintptr_t)&self->signals[i], true);
    }
}

static void broadcast(void) {
    square self = {0};
    bobbin__lot_init(&self.lot);
    TOGETHER(&self, await_a_signal, await_a_signal, await_a_signal, signal_each);
}

TEST(lot_wakes_all_who_wait_on_an_address) {
    model_check(broadcast, 10000);
}

static bool took_token(void *address) {
    for (int32_t left = LOAD((atomic_i32 *)address, relaxed); left;)
        if (CAS((atomic_i32 *)address, &left, left - 1, relaxed, relaxed)) return true;
    return false;
}

/* A waiter that succeeds may have used up a wake that another needs, so it passes one on. */
static void await_a_token(void *arg) {
    square *self = arg;
    wait_in_lot(self, &self->tokens, took_token);
    bobbin__lot_wake(&self->lot, (uintptr_t)&self->tokens, false);
}

static void give_a_token(void *arg) {
    square *self = arg;
    FETCH_ADD(&self->tokens, 1, relaxed);
    bobbin__lot_wake(&self->lot, (uintptr_t)&self->tokens, false);
}

static void hand_out(void) {
    square self = {0};
    bobbin__lot_init(&self.lot);
    TOGETHER(&self, await_a_token, await_a_token, give_a_token, give_a_token);
}

TEST(lot_wakes_one_waiter_at_a_time_and_strands_none) {
    model_check(hand_out, 10000);
}
