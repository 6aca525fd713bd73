/* The checker itself: it must find each kind of fault, and pass the mended code. */
#include "model.h"
#include "os/os.h"

typedef struct {
    atomic_u32 flags[2];
    int data, seen[2];
} litmus;

static void send_relaxed(void *arg) {
    litmus *self = arg;
    self->data = 1;
    STORE(&self->flags[0], 1, relaxed);
}

static void send_released(void *arg) {
    litmus *self = arg;
    self->data = 1;
    STORE(&self->flags[0], 1, release);
}

static void receive(void *arg) {
    litmus *self = arg;
    if (LOAD(&self->flags[0], acquire)) REQUIRE(self->data == 1);
}

static void message_without_release(void) {
    TOGETHER(&(litmus){0}, send_relaxed, receive);
}

static void message_with_release(void) {
    TOGETHER(&(litmus){0}, send_released, receive);
}

TEST(checker_finds_a_missing_release) {
    model_expect(MODEL_RACE, message_without_release, 100);
    model_check(message_with_release, 1000);
}

static void store_then_load_strongly(void *arg) {
    litmus *self = arg;
    STORE(&self->flags[0], 1, seq_cst);
    self->seen[0] = LOAD(&self->flags[1], seq_cst);
}

static void store_then_load_weakly(void *arg) {
    litmus *self = arg;
    STORE(&self->flags[1], 1, seq_cst);
    self->seen[1] = LOAD(&self->flags[0], acquire);
}

static void both_sides_miss(void) {
    litmus self = {0};
    TOGETHER(&self, store_then_load_strongly, store_then_load_weakly);
    REQUIRE(self.seen[0] || self.seen[1]);
}

TEST(checker_finds_a_stale_read) {
    model_expect(MODEL_FALSE, both_sides_miss, 100);
}

static void sleep_until_flag(void *arg) {
    litmus *self = arg;
    while (!LOAD(&self->flags[0], acquire)) bobbin__os_futex_wait(&self->flags[0], 0, OS_NEVER);
}

static void flag_without_wake(void) {
    TOGETHER(&(litmus){0}, sleep_until_flag, send_released);
}

TEST(checker_finds_a_lost_wake_up) {
    model_expect(MODEL_STUCK, flag_without_wake, 100);
}

static void use_after_free(void) {
    litmus *self = MODEL_NEW(litmus);
    model_free(self);
    send_released(self);
}

static void leak(void) {
    send_released(MODEL_NEW(litmus));
}

TEST(checker_finds_misuse_of_memory) {
    model_expect(MODEL_FREED, use_after_free, 1);
    model_expect(MODEL_LEAK, leak, 1);
}
