/* What every back end promises. */
#include "base/compiler.h"
#include "helpers.h"

#include <fenv.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>

#if OS_WINDOWS
#include <process.h>
#define END_THREAD() _endthreadex(0)
#else
#include <pthread.h>
#define END_THREAD() pthread_exit(NULL)
#endif

/* ---- Sleeping ---- */

TEST(a_wait_returns_if_the_word_differs_or_the_deadline_has_passed) {
    atomic_u32 word = 0x80000000U;
    bobbin__os_futex_wait(&word, 0, OS_NEVER);
    bobbin__os_futex_wait(&word, word, 1);
    CHECK_EQ(word, 0x80000000U);
}

/* Early returns are allowed, but a wait that does not sleep would make thousands. */
TEST(a_timed_wait_sleeps) {
    atomic_u32 word = 0x80000000U;
    int waits = 0;
    for (uint64_t deadline = bobbin__os_now_ns() + 30 * MS; bobbin__os_now_ns() < deadline; waits++)
        bobbin__os_futex_wait(&word, word, deadline);
    CHECK_THAT(waits, <, 10);
}

typedef struct {
    uint64_t deadline;
    atomic_u32 word, waits;
} distant_sleeper;

static void sleep_until_distant_deadline(void *arg) {
    distant_sleeper *self = arg;
    while (self->word == 0) {
        self->waits++;
        bobbin__os_futex_wait(&self->word, 0, self->deadline);
    }
}

TEST(deadlines_past_32_bits_do_not_wrap) {
    const uint64_t spans[] = {(uint64_t)MS << 32, (uint64_t)1000 * MS << 31, (uint64_t)1000 * MS << 32, OS_NEVER / 2};
    for (size_t i = 0; i < sizeof spans / sizeof *spans; i++) {
        distant_sleeper sleeper = {.deadline = bobbin__os_now_ns() + spans[i]};
        os_thread *thread = start(sleep_until_distant_deadline, &sleeper);
        while (sleeper.waits == 0) bobbin__os_yield();
        bobbin__os_futex_wait(&sleeper.word, 0, bobbin__os_now_ns() + 10 * MS);
        announce(&sleeper.word, 1);
        bobbin__os_thread_join(thread);
        CHECK_THAT(sleeper.waits, <, 10);
    }
}

enum { RALLY = 2000 };

static void return_every_ball(void *ball) {
    for (uint32_t hit = 1; hit < RALLY; hit += 2) {
        await_value(ball, hit);
        announce(ball, hit + 1);
    }
}

TEST(no_wake_is_lost) {
    atomic_u32 ball = 0;
    os_thread *partner = start(return_every_ball, &ball);
    for (uint32_t hit = 1; hit < RALLY; hit += 2) {
        announce(&ball, hit);
        await_value(&ball, hit + 1);
    }
    bobbin__os_thread_join(partner);
    CHECK_EQ(ball, RALLY);
}

/* More words than the emulated futex has buckets, woken newest first. */
TEST(a_wake_finds_the_sleeper_on_its_own_word) {
    enum { SLEEPERS = 100 };
    static atomic_u32 words[SLEEPERS];
    os_thread *threads[SLEEPERS];
    for (int i = 0; i < SLEEPERS; i++) threads[i] = start(await_one, &words[i]);
    for (int i = SLEEPERS; i-- > 0;) {
        announce(&words[i], 1);
        bobbin__os_thread_join(threads[i]);
    }
}

TEST(a_wake_does_not_touch_the_word) {
    atomic_u32 *word = bobbin__os_map(64 * KIB);
    CHECK(word);
    bobbin__os_unmap(word, 64 * KIB);
    bobbin__os_futex_wake(word);
}

/* ---- Memory ---- */

TEST(mappings_are_aligned_and_zeroed) {
    for (size_t size = 64 * KIB; size <= 4096 * KIB; size *= 2) {
        char *blocks[3];
        for (int i = 0; i < 3; i++) {
            blocks[i] = bobbin__os_map(size);
            CHECK(blocks[i]);
            CHECK_EQ((uintptr_t)blocks[i] % size, 0);
            CHECK_EQ(blocks[i][0] | blocks[i][size - 1], 0);
            blocks[i][0] = blocks[i][size - 1] = 1;
        }
        for (int i = 0; i < 3; i++) bobbin__os_unmap(blocks[i], size);
    }
    CHECK_THAT(bobbin__os_address_space(), >=, 1 << 30);
}

TEST(heap_blocks_are_aligned) {
    for (size_t size = 1; size < 1000; size += 37) {
        void *block = bobbin__os_alloc_aligned(size);
        CHECK(block);
        CHECK_EQ((uintptr_t)block % CACHE_LINE, 0);
        memset(block, 1, size);
        bobbin__os_free_aligned(block);
    }
}

/* ---- Threads ---- */

/* glibc takes this out of every stack. */
static _Thread_local volatile char large_thread_local[300 * KIB];

static void fill_stack(void *size) {
    size_t bytes = *(size_t *)size;
    volatile char *frame = __builtin_alloca(bytes);
    for (size_t left = bytes; left > 0; left -= MIN_OF(left, KIB)) frame[left - 1] = large_thread_local[0];
    *(size_t *)size = 0;
}

TEST(any_stack_size_is_rounded_up_and_usable) {
    const size_t sizes[] = {0, 1, 64 * KIB + 1, 1024 * KIB, 7001 * KIB};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t frame = MAX_OF(sizes[i], OS_SMALLEST_STACK) - 8 * KIB;
        os_thread *thread = bobbin__os_thread_start(fill_stack, &frame, sizes[i]);
        CHECK(thread);
        bobbin__os_thread_join(thread);
        CHECK_EQ(frame, 0);
    }
    CHECK(!bobbin__os_thread_start(fill_stack, NULL, SIZE_MAX));
}

typedef struct {
    os_thread *thread;
    atomic_u32 step;
} loner;

static void detach_self(void *arg) {
    loner *self = arg;
    await_value(&self->step, 1);
    bobbin__os_thread_detach(self->thread);
    announce(&self->step, 2);
}

TEST(a_thread_is_detached_by_itself_or_by_its_starter) {
    static loner self;
    self.thread = start(detach_self, &self);
    announce(&self.step, 1);
    await_value(&self.step, 2);

    static atomic_u32 never;
    bobbin__os_thread_detach(start(await_one, &never));
}

static bool fits_as(const char *name, const char *suffix, const char *expected) {
    char text[16];
    bobbin__os_fit_name(text, sizeof text, name, suffix);
    return strcmp(text, expected) == 0;
}

TEST(names_are_cut_between_characters) {
    CHECK(fits_as("bobbin", "7", "bobbin-7"));
    CHECK(fits_as("%s%n", "7", "%s%n-7"));
    CHECK(fits_as("a-very-long-pool-name", "123", "a-very-long-123"));
    CHECK(fits_as("糸巻きのプール", "1", "糸巻きの-1"));
    CHECK(fits_as("糸巻きのプール", "123", "糸巻き-123"));
    CHECK(fits_as("pool", "a-suffix-that-is-too-long", "-a-suffix-that-"));
}

typedef struct {
    os_probe probe;
    atomic_u32 step;
} spinner;

static void spin_until_told(void *arg) {
    spinner *self = arg;
    bobbin__os_thread_name("spin) S (", "0");
    self->probe = bobbin__os_probe_self();
    announce(&self->step, 1);
    while (self->step == 1) cpu_relax();
}

TEST(a_probe_sees_cpu_time_and_outlives_its_thread) {
    spinner other = {.step = 0};
    os_thread *thread = start(spin_until_told, &other);
    await_value(&other.step, 1);
    uint64_t before = bobbin__os_probe_cpu_ns(other.probe);
    while (bobbin__os_probe_cpu_ns(other.probe) < before + 5 * MS) bobbin__os_yield();
    other.step = 2;
    bobbin__os_thread_join(thread);
    while (bobbin__os_probe_state(other.probe) != OS_STATE_UNKNOWN || bobbin__os_probe_cpu_ns(other.probe) != 0)
        bobbin__os_yield();
}

/* ---- Threads that end ---- */

static void do_nothing(void *unused) {
    (void)unused;
}

static void notice_then_replace(void *value) {
    install_and_notice(NULL);
    CHECK(bobbin__os_notice_exit(value));
}

TEST(a_notice_is_replaced_or_withdrawn) {
    atomic_u32 other = 0;
    run_on_a_thread(notice_then_replace, &other);
    run_on_a_thread(notice_then_replace, NULL);
    CHECK_EQ(other, 1);
    CHECK_EQ(hook_calls()->exits, 0);
}

TEST(only_threads_that_asked_are_noticed) {
    run_on_a_thread(install_and_notice, NULL);
    run_on_a_thread(do_nothing, NULL);
    run_on_a_thread(install_and_notice, NULL);
    CHECK_EQ(hook_calls()->exits, 2);
}

static void exit_and_ask_again(void *counter) {
    if (++*(atomic_u32 *)counter == 1) CHECK(bobbin__os_notice_exit(counter));
}

TEST(a_thread_that_asks_again_as_it_ends_is_noticed_again) {
    static const os_hooks hooks = {exit_and_ask_again, count_fork, count_parent, count_child};
    CHECK(bobbin__os_install(&hooks));
    run_on_a_thread(install_and_notice, NULL);
    CHECK_EQ(hook_calls()->exits, 2);
}

enum { CHURNERS = 4, CHURN_ROUNDS = 100 };

static void churn_threads(void *unused) {
    for (int round = 0; round < CHURN_ROUNDS; round++) run_on_a_thread(install_and_notice, unused);
}

/* The system may hold locks of its own, in either order, around a thread's start and around the hook. */
TEST(threads_are_noticed_while_others_start) {
    os_thread *churners[CHURNERS];
    for (int i = 0; i < CHURNERS; i++) churners[i] = start(churn_threads, NULL);
    for (int i = 0; i < CHURNERS; i++) bobbin__os_thread_join(churners[i]);
    CHECK_EQ(hook_calls()->exits, CHURNERS * CHURN_ROUNDS);
}

static int guards_unwound;

static void note_unwinding(void *depth) {
    CHECK_EQ(hook_calls()->exits, 0);
    guards_unwound = guards_unwound * 10 + *(int *)depth;
}

static void nest_then_end_thread(void *outer_depth) {
    int depth = outer_depth ? *(int *)outer_depth + 1 : 1;
    install_and_notice(NULL);
    bobbin__os_guard(do_nothing, note_unwinding, &depth);
    if (depth == 4) END_THREAD();
    bobbin__os_guard(nest_then_end_thread, note_unwinding, &depth);
}

TEST(guards_unwind_innermost_first_and_before_the_exit_hook) {
    run_on_a_thread(nest_then_end_thread, NULL);
    CHECK_EQ(guards_unwound, 321);
    CHECK_EQ(hook_calls()->exits, 1);
}

/* ---- Floating point ---- */

static void check_rounds_upward(void *mode) {
    volatile double one = 1;
    volatile long double long_one = 1;
    CHECK_EQ(bobbin__os_fp_mode(), *(uint64_t *)mode);
    CHECK(one + DBL_MIN > one);
    CHECK(long_one + DBL_MIN > long_one);
}

TEST(the_fp_mode_is_carried_and_inherited) {
    uint64_t usual = bobbin__os_fp_mode();
    CHECK_OK(fesetround(FE_UPWARD));
    uint64_t upward = bobbin__os_fp_mode();
    bobbin__os_set_fp_mode(usual);
    CHECK_EQ(fegetround(), FE_TONEAREST);
    bobbin__os_set_fp_mode(upward);
    check_rounds_upward(&upward);
    run_on_a_thread(check_rounds_upward, &upward);
}

TEST(exception_flags_are_no_part_of_the_fp_mode) {
    CHECK_OK(feclearexcept(FE_ALL_EXCEPT));
    uint64_t mode = bobbin__os_fp_mode();
    volatile double number = 0;
    number = 1 / number;
    CHECK_EQ(bobbin__os_fp_mode(), mode);
    bobbin__os_set_fp_mode(mode);
    CHECK(fetestexcept(FE_DIVBYZERO));
}

/* ---- The process ---- */

TEST(the_process_has_processors_a_number_and_an_environment) {
    static char setting[] = "BOBBIN_OS_TEST=set";
    CHECK_THAT(bobbin__os_cpu_count(false), >=, 1);
    CHECK_EQ(bobbin__os_cpu_count(true), bobbin__os_cpu_count(false));
    CHECK(bobbin__os_process_id() != 0);
    CHECK(!bobbin__os_getenv("BOBBIN_OS_TEST"));
    CHECK_OK(putenv(setting));
    CHECK_OK(strcmp(bobbin__os_getenv("BOBBIN_OS_TEST"), "set"));
}
