/* The deque, with blocks of two jobs, a first map of one block, and indices that wrap after two jobs. */
#include "model.h"
#include "sync/deque.h"
#include "sync/gate.h"

enum { MOST_JOBS = 12 };

/* Each deque has a heap of its own, so that no shared lock orders the threads by the way. */
typedef struct {
    deque jobs;
    heap memory;
} stocked_deque;

typedef struct {
    stocked_deque first, second;
    unsigned pushed;
    int payloads[MOST_JOBS], takes[MOST_JOBS];
    atomic_flag8 wants_word;
    int outcomes;
    lock thieving; /* as the pool's lock does, keeps thieves away from a trim */
    gate gate;
} market;

static void heap_ended(heap *memory) {
    (void)memory;
}

static market *market_open(void) {
    market *self = MODEL_NEW(market);
    for (stocked_deque *each = &self->first; each; each = each == &self->first ? &self->second : NULL) {
        bobbin__heap_init(&each->memory, heap_ended);
        bobbin__deque_init(&each->jobs);
    }
    return self;
}

static void push(market *self, unsigned count) {
    while (count--) {
        unsigned number = self->pushed++;
        self->payloads[number] = 1;
        REQUIRE(deque_push(&self->first.jobs, (job){number, &self->payloads[number]}, &self->first.memory));
    }
}

/* Both words must be one job's, and what its owner wrote must have come with it. */
static int run_job(market *self, job item) {
    REQUIRE(item.what < MOST_JOBS && item.arg == &self->payloads[item.what]);
    REQUIRE(model_tally(&self->takes[item.what], 1) == 1);
    REQUIRE(self->payloads[item.what]++ == 1);
    return (int)item.what;
}

/* Returns the job's number, or -1. */
static int steal_from(market *self, stocked_deque *victim) {
    job item;
    return deque_steal(&victim->jobs, &item) ? run_job(self, item) : -1;
}

static void market_close(market *self) {
    while (steal_from(self, &self->first) >= 0 || steal_from(self, &self->second) >= 0) continue;
    for (unsigned i = 0; i < self->pushed; i++) REQUIRE(self->payloads[i] == 2);
    bobbin__deque_clear(&self->first.jobs);
    bobbin__deque_clear(&self->second.jobs);
    model_free(self);
}

static void steal_in_order(void *arg) {
    market *self = arg;
    for (int tries = 0, last = -1; tries < 3; tries++) {
        int number = steal_from(self, &self->first);
        REQUIRE(number < 0 || number > last);
        last = MAX_OF(last, number);
    }
}

static void push_and_pop(void *arg) {
    market *self = arg;
    for (unsigned step = 0; step < 6; step++) {
        job item;
        if (model_choose(2))
            push(self, 1);
        else if (deque_pop(&self->first.jobs, &item))
            for (unsigned newer = (unsigned)run_job(self, item); newer < self->pushed; newer++)
                REQUIRE(model_tally(&self->takes[newer], 0) == 1);
    }
}

static void stack_with_thieves(void) {
    market *self = market_open();
    push(self, model_choose(4));
    TOGETHER(self, push_and_pop, steal_in_order, steal_in_order);
    market_close(self);
}

TEST(deque_as_a_stack_gives_each_job_once) {
    model_check(stack_with_thieves, 20000);
}

static void push_many(void *arg) {
    push(arg, 8);
}

static void line_with_thieves(void) {
    market *self = market_open();
    push(self, model_choose(3));
    TOGETHER(self, push_many, steal_in_order, steal_in_order);
    market_close(self);
}

TEST(deque_grows_and_reuses_blocks_under_thieves) {
    model_check(line_with_thieves, 10000);
}

static void take_batches(void *arg) {
    market *self = arg;
    for (unsigned tries = 0; tries < 3; tries++) {
        job first;
        unsigned most = 1 + model_choose(3);
        uint32_t count =
            bobbin__deque_take_batch(&self->first.jobs, most, &first, &self->second.jobs, &self->second.memory);
        REQUIRE(count <= most);
        if (count) run_job(self, first);
        while (steal_from(self, &self->second) >= 0) continue;
    }
}

static void steal_from_both(void *arg) {
    market *self = arg;
    for (unsigned tries = 0; tries < 4; tries++) steal_from(self, model_choose(2) ? &self->first : &self->second);
}

static void line_with_batches(void) {
    market *self = market_open();
    push(self, model_choose(4));
    TOGETHER(self, push_many, take_batches, steal_from_both);
    market_close(self);
}

TEST(deque_batches_stay_stealable_and_give_each_job_once) {
    model_check(line_with_batches, 10000);
}

static void steal_between_trims(void *arg) {
    market *self = arg;
    for (unsigned round = 0; round < 2; round++) {
        lock_take(&self->thieving);
        steal_in_order(self);
        lock_drop(&self->thieving);
    }
}

static void trim_between_thefts(void *arg) {
    market *self = arg;
    for (unsigned round = 0; round < 2; round++) {
        lock_take(&self->thieving);
        bobbin__deque_trim(&self->first.jobs);
        lock_drop(&self->thieving);
    }
}

static void line_with_trims(void) {
    market *self = market_open();
    push(self, model_choose(5));
    TOGETHER(self, push_many, steal_between_trims, trim_between_thefts);
    market_close(self);
}

TEST(deque_is_trimmed_beside_a_push) {
    model_check(line_with_trims, 5000);
}

static void clear(void *arg) {
    bobbin__deque_clear(&((market *)arg)->first.jobs);
}

static void look_on(void *arg) {
    REQUIRE(deque_size(&((market *)arg)->first.jobs) == 0);
}

static void clear_and_reuse(void) {
    market *self = market_open();
    push(self, model_choose(4));
    steal_in_order(self);
    TOGETHER(self, clear, look_on);
    TOGETHER(self, push_many, steal_in_order);
    market_close(self);
}

TEST(deque_looks_empty_while_it_is_cleared_and_works_after) {
    model_check(clear_and_reuse, 2000);
}

/* In the next three, a thread that asks for word and then looks either sees the change, or is seen to have asked. */

static void note_if_word_is_wanted(market *self) {
    model_tally(&self->outcomes, LOAD(&self->wants_word, seq_cst));
}

static void take_the_last(void *arg) {
    market *self = arg;
    job item;
    REQUIRE(model_choose(2) ? deque_pop(&self->first.jobs, &item) : deque_steal(&self->first.jobs, &item));
    note_if_word_is_wanted(self);
    run_job(self, item);
}

static void look_for_emptiness(void *arg) {
    market *self = arg;
    STORE(&self->wants_word, true, seq_cst);
    model_tally(&self->outcomes, deque_size(&self->first.jobs) == 0);
}

static void emptying(void) {
    market *self = market_open();
    push(self, 1);
    TOGETHER(self, take_the_last, look_for_emptiness);
    REQUIRE(self->outcomes);
    market_close(self);
}

TEST(deque_take_is_a_fence) {
    model_check(emptying, 2000);
}

static void take_a_batch(void *arg) {
    market *self = arg;
    job first;
    REQUIRE(bobbin__deque_take_batch(&self->first.jobs, 2, &first, &self->second.jobs, &self->second.memory) == 2);
    note_if_word_is_wanted(self);
    run_job(self, first);
}

static void look_for_a_job(void *arg) {
    market *self = arg;
    STORE(&self->wants_word, true, seq_cst);
    model_tally(&self->outcomes, deque_size(&self->second.jobs) == 1);
}

static void filling(void) {
    market *self = market_open();
    push(self, 2);
    TOGETHER(self, take_a_batch, look_for_a_job);
    REQUIRE(self->outcomes);
    market_close(self);
}

TEST(deque_batch_is_a_fence) {
    model_check(filling, 2000);
}

static void push_on_a_leased_line(void *arg) {
    market *self = arg;
    self->payloads[self->pushed++] = 1;
    REQUIRE(deque_push_keeping_lease(&self->second.jobs, (job){0, self->payloads}, &self->second.memory));
    note_if_word_is_wanted(self);
}

static void pushing(void) {
    market *self = market_open();
    TOGETHER(self, push_on_a_leased_line, look_for_a_job);
    REQUIRE(self->outcomes);
    market_close(self);
}

TEST(push_on_a_leased_line_is_a_fence) {
    model_check(pushing, 2000);
}

/* Takes each place with the push if it can, and before the push otherwise, until the gate closes. */
static void push_through_gate(market *self, gate_account *account) {
    deque *line = &self->first.jobs;
    for (; self->pushed < 5; self->pushed++) {
        job item = {self->pushed, &self->payloads[self->pushed]};
        self->payloads[self->pushed] = 1;
        uint64_t word = LOAD(&line->tail, relaxed);
        bool at_hand = lease_has_place(word) && deque_is_at_hand(line, (uint32_t)word);
        if (at_hand && deque_push_if_unchanged(line, word, word - GATE_PLACE, item)) continue;
        if (!gate_try_enter(account) && bobbin__gate_enter_slowly(&self->gate, account, false) != GATE_PASSED) return;
        REQUIRE(deque_push_keeping_lease(line, item, &self->first.memory));
    }
}

static void steal_and_close(void *arg) {
    market *self = arg;
    for (unsigned thefts = model_choose(8); thefts--;) steal_from(self, &self->first);
    bobbin__gate_close(&self->gate);
    steal_from(self, &self->first);
}

static void leased_line(void) {
    market *self = market_open();
    gate_account account = {0};
    self->gate.capacity = MOST_JOBS;
    bobbin__gate_open_account(&self->gate, &account, &self->first.jobs.tail);
    model_thread *closer = model_start(steal_and_close, self);
    push_through_gate(self, &account);
    model_join(closer);
    REQUIRE(bobbin__gate_occupancy(&self->gate) == self->pushed);
    market_close(self);
}

TEST(line_and_lease_share_a_word_and_neither_loses_count) {
    model_check(leased_line, 10000);
}
