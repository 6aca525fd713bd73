/* bobbin_for */
#include "algo_support.h"

#include <fenv.h>

static int never_called(void *arg, size_t begin, size_t end, unsigned slot) {
    (void)arg, (void)begin, (void)end, (void)slot;
    CHECK(false);
    return 0;
}

static int count_items(void *counter, size_t begin, size_t end, unsigned slot) {
    (void)slot;
    atomic_fetch_add((atomic_int *)counter, (int)(end - begin));
    return 0;
}

TEST(no_items_and_bad_arguments) {
    bobbin_pool *pool = POOL(.cpus = 2);
    CHECK_OK(bobbin_for(pool, 0, never_called, NULL, NULL));
    CHECK_EQ(bobbin_for(pool, 1, NULL, NULL, NULL), BOBBIN_INVALID);
    bobbin_loop_options too_many = {.slots = BOBBIN_THREAD_LIMIT + 1};
    CHECK_EQ(bobbin_for(pool, 1, never_called, NULL, &too_many), BOBBIN_INVALID);
    bobbin_pool_destroy(pool);
}

TEST(closed_pool_refuses) {
    bobbin_pool *pool = closed_pool();
    CHECK_EQ(bobbin_for(pool, 1, never_called, NULL, NULL), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_for(pool, 1000, never_called, NULL, NULL), BOBBIN_CLOSED);
    bobbin_pool_destroy(pool);
}

TEST(null_is_the_shared_pool) {
    atomic_int items = 0;
    CHECK_OK(bobbin_for(NULL, 1000, count_items, &items, NULL));
    CHECK_EQ(items, 1000);
    CHECK(!bobbin_current_pool());
}

/* ---- Ranges and slots ---- */

#define MOST_SLOTS 9

typedef struct {
    bobbin_pool *pool;
    size_t count, grain;
    unsigned slots;
    bool slow;
    unsigned char *visits;
    atomic_bool occupied[MOST_SLOTS];
    size_t items_in_slot[MOST_SLOTS]; /* plain, so that ThreadSanitizer checks each hand-over of a slot */
} coverage;

static int cover(void *arg, size_t begin, size_t end, unsigned slot) {
    coverage *self = arg;
    CHECK(begin < end && end <= self->count);
    CHECK(end - begin >= self->grain || end == self->count);
    CHECK(bobbin_current_pool() == self->pool);
    CHECK_THAT(slot, <, self->slots);
    CHECK(!atomic_exchange_explicit(&self->occupied[slot], true, memory_order_relaxed));
    if (self->slow && begin % 3 == 0) sleep_us(20);
    for (size_t i = begin; i < end; i++) self->visits[i]++;
    self->items_in_slot[slot] += end - begin;
    atomic_store_explicit(&self->occupied[slot], false, memory_order_relaxed);
    return 0;
}

static void check_random_loops(bobbin_pool *pool) {
    uint64_t seed = 1;
    unsigned cpus = stats_of(pool).cpus;
    for (int round = 0; round < 400; round++) {
        bobbin_loop_options options = {.grain = random_size(&seed, 8), .slots = random_below(&seed, MOST_SLOTS + 1)};
        coverage loop = {.pool = pool, .grain = options.grain, .slow = round % 8 == 0};
        loop.count = random_size(&seed, loop.slow ? 7 : 17);
        loop.slots = options.slots ? options.slots : cpus;
        loop.visits = zeroed(loop.count, 1);
        CHECK_OK(bobbin_for(pool, loop.count, cover, &loop, &options));
        for (size_t i = 0; i < loop.count; i++) CHECK_EQ(loop.visits[i], 1);
        size_t items = 0;
        for (unsigned slot = 0; slot < loop.slots; slot++) items += loop.items_in_slot[slot];
        CHECK_EQ(items, loop.count);
        free(loop.visits);
    }
}

TEST(ranges_cover_once_in_exclusive_slots) {
    with_each_pool(check_random_loops);
}

static void *check_random_loops_thread(void *pool) {
    check_random_loops(pool);
    return NULL;
}

TEST(callers_share_a_pool) {
    bobbin_pool *pool = POOL(.cpus = 3);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) CHECK_OK(pthread_create(&threads[i], NULL, check_random_loops_thread, pool));
    for (int i = 0; i < 3; i++) CHECK_OK(pthread_join(threads[i], NULL));
    bobbin_pool_destroy(pool);
}

typedef struct {
    atomic_size_t length, ends;
} tally;

static int tally_range(void *arg, size_t begin, size_t end, unsigned slot) {
    tally *self = arg;
    (void)slot;
    CHECK(begin < end);
    self->length += end - begin;
    self->ends += end * end - begin * begin; /* sums to count^2 for ranges that meet */
    return 0;
}

static void check_largest_count(bobbin_pool *pool) {
    const size_t grains[] = {0, SIZE_MAX / 1000, SIZE_MAX / 2 + 1, SIZE_MAX};
    for (size_t i = 0; i < sizeof grains / sizeof *grains; i++) {
        tally seen = {0};
        CHECK_OK(bobbin_for(pool, SIZE_MAX, tally_range, &seen, &(bobbin_loop_options){.grain = grains[i]}));
        CHECK_EQ(seen.length, SIZE_MAX);
        CHECK_EQ(seen.ends, SIZE_MAX * SIZE_MAX);
    }
}

TEST(largest_count) {
    with_each_pool(check_largest_count);
}

/* ---- Using the cores ---- */

/* Free without a barrier. With one, each item waits for the others. */
static int meet_items(void *barrier, size_t begin, size_t end, unsigned slot) {
    (void)slot;
    for (; barrier && begin < end; begin++) meet_task(barrier);
    return 0;
}

static int meet_after_cheap_loops(void *pool) {
    int cpus = (int)stats_of(pool).cpus;
    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < 1000 * round; i++)
            CHECK_OK(bobbin_for(pool, round % 2 ? 1000 : cpus, meet_items, NULL, NULL));
        latch barrier = LATCH(cpus);
        CHECK_OK(bobbin_for(pool, cpus, meet_items, &barrier, NULL));
    }
    return 0;
}

static void check_long_items_spread(unsigned cpus) {
    bobbin_pool *pool = POOL(.cpus = cpus, .max_threads = cpus);
    meet_after_cheap_loops(pool);
    CHECK_OK(wait_and_release(SUBMIT(pool, meet_after_cheap_loops, pool, .name = "caller")));
    bobbin_pool_destroy(pool);
}

TEST(two_long_items_use_two_cores_after_cheap_ones) {
    check_long_items_spread(2);
}

TEST(four_long_items_use_four_cores_after_cheap_ones) {
    check_long_items_spread(4);
}

/* Without a barrier, enough work that the loop is short but not tiny. */
static int meet_or_dawdle(void *barrier, size_t begin, size_t end, unsigned slot) {
    for (uint64_t until = now_ns() + 200 * (end - begin); now_ns() < until;) continue;
    return meet_items(barrier, begin, end, slot);
}

TEST(long_items_use_many_cores_after_short_ones) {
    static const unsigned sizes[] = {31, 33, 64};
    for (size_t size = 0; size < sizeof sizes / sizeof *sizes; size++) {
        unsigned cpus = sizes[size];
        bobbin_pool *pool = POOL(.cpus = cpus, .max_threads = cpus);
        for (int round = 0; round < 3; round++) {
            for (int i = 0; i < 100; i++) CHECK_OK(bobbin_for(pool, cpus, meet_or_dawdle, NULL, NULL));
            latch barrier = LATCH((int)cpus);
            CHECK_OK(bobbin_for(pool, cpus, meet_or_dawdle, &barrier, NULL));
        }
        bobbin_pool_destroy(pool);
    }
}

typedef struct {
    bool is_long;
    atomic_bool came[2];
    size_t first_range;
} turncoat;

/* When long, a range lasts until both threads have come, and each item for longer than any range should. */
static int run_turncoat(void *arg, size_t begin, size_t end, unsigned slot) {
    turncoat *self = arg;
    if (!self->is_long) return 0;
    self->came[slot] = true;
    if (begin == 0) self->first_range = end;
    uint64_t until = now_ns() + (end - begin) * BOBBIN_MS(0.2);
    EVENTUALLY(self->came[0] && self->came[1] && now_ns() > until);
    return 0;
}

TEST(a_tiny_loop_that_has_turned_long_is_measured_again) {
    bobbin_pool *pool = POOL(.cpus = 2);
    for (int i = 0; i < 1000; i++) CHECK_OK(bobbin_for(pool, 16, run_turncoat, &(turncoat){0}, NULL));
    turncoat loop;
    for (int i = 0; i < 20; i++) {
        loop = (turncoat){.is_long = true};
        CHECK_OK(bobbin_for(pool, 16, run_turncoat, &loop, NULL));
    }
    CHECK_EQ(loop.first_range, 1);
    bobbin_pool_destroy(pool);
}

/* More bodies than a thread remembers, so that some two of them want the same place. */
#define FIRST_RANGE_BODY(number)                                                                                       \
    static int note_first_range_##number(void *first_ranges, size_t begin, size_t end, unsigned slot) {                \
        (void)slot;                                                                                                    \
        if (begin == 0) ((size_t *)first_ranges)[number] = end;                                                        \
        return 0;                                                                                                      \
    }
FIRST_RANGE_BODY(0)
FIRST_RANGE_BODY(1)
FIRST_RANGE_BODY(2)
FIRST_RANGE_BODY(3)
FIRST_RANGE_BODY(4)
FIRST_RANGE_BODY(5)
FIRST_RANGE_BODY(6)
FIRST_RANGE_BODY(7)
FIRST_RANGE_BODY(8)

TEST(loops_that_alternate_are_both_remembered) {
    static bobbin_range_fn *const bodies[] = {note_first_range_0, note_first_range_1, note_first_range_2,
                                              note_first_range_3, note_first_range_4, note_first_range_5,
                                              note_first_range_6, note_first_range_7, note_first_range_8};
    enum { BODIES = sizeof bodies / sizeof *bodies };
    bobbin_pool *pool = POOL(.cpus = 1);
    for (int a = 0; a < BODIES; a++) {
        for (int b = 0; b < a; b++) {
            /* A loop that has not been measured starts with one item. */
            size_t first_ranges[BODIES] = {0};
            while (first_ranges[a] < 2 || first_ranges[b] < 2) {
                CHECK_OK(bobbin_for(pool, 1000, bodies[a], first_ranges, NULL));
                CHECK_OK(bobbin_for(pool, 1000, bodies[b], first_ranges, NULL));
            }
        }
    }
    bobbin_pool_destroy(pool);
}

#define SKEWED_COUNT 64

typedef struct {
    size_t long_item;
    atomic_int done;
} skew;

/* Every item is slow enough to be worth a range, and one lasts until most of the others have finished. */
static int run_skewed(void *arg, size_t begin, size_t end, unsigned slot) {
    skew *self = arg;
    (void)slot;
    for (; begin < end; begin++, self->done++) {
        uint64_t until = now_ns() + BOBBIN_MS(0.2); /* Windows rounds a sleep this short down to nothing */
        EVENTUALLY(now_ns() > until);
        if (begin == self->long_item) EVENTUALLY(self->done >= SKEWED_COUNT * 7 / 8);
    }
    return 0;
}

TEST(others_take_the_work_behind_a_long_item) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    for (size_t item = 0; item < SKEWED_COUNT; item += SKEWED_COUNT / 4)
        CHECK_OK(bobbin_for(pool, SKEWED_COUNT, run_skewed, &(skew){.long_item = item}, NULL));
    bobbin_pool_destroy(pool);
}

TEST(caller_finishes_alone_in_a_busy_pool) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    plug plugs[] = {PLUG, PLUG};
    for (int i = 0; i < 2; i++) plug_in(pool, &plugs[i]);
    CHECK_OK(bobbin_for(pool, SKEWED_COUNT, run_skewed, &(skew){.long_item = SIZE_MAX}, NULL));
    for (int i = 0; i < 2; i++) plug_pull(&plugs[i]);
    bobbin_pool_destroy(pool);
}

/* ---- Floating-point mode ---- */

typedef struct {
    latch barrier;
    int mode;
} rounding;

static int check_rounding(void *arg, size_t begin, size_t end, unsigned slot) {
    rounding *self = arg;
    volatile double one = 1, three = 3;
    volatile double third = one / three, negated = -one / three;
    CHECK_EQ(fegetround(), self->mode);
    CHECK_EQ((third > -negated) - (third < -negated), (self->mode == FE_UPWARD) - (self->mode == FE_DOWNWARD));
    return meet_items(&self->barrier, begin, end, slot);
}

static int check_rounding_task(void *arg) {
    return check_rounding(arg, 0, 1, 0);
}

TEST(ranges_run_in_the_callers_rounding_mode) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    const int modes[] = {FE_UPWARD, FE_TONEAREST, FE_DOWNWARD};
    for (int i = 0; i < 3; i++) {
        CHECK_OK(fesetround(modes[i]));
        CHECK_OK(bobbin_for(pool, 2, check_rounding, &(rounding){LATCH(2), modes[i]}, NULL));
        CHECK_EQ(fegetround(), modes[i]);
    }
    CHECK_OK(fesetround(FE_TONEAREST));
    rounding workers = {LATCH(2), FE_TONEAREST};
    for (int i = 0; i < 2; i++) CHECK_OK(bobbin_post(pool, check_rounding_task, &workers));
    bobbin_pool_destroy(pool);
}

/* ---- Nesting ---- */

typedef struct {
    int depth;
    atomic_int *items;
} nest;

static int run_nested(void *arg, size_t begin, size_t end, unsigned slot) {
    const nest *self = arg;
    if (self->depth == 0) return count_items(self->items, begin, end, slot);
    for (; begin < end; begin++)
        CHECK_OK(bobbin_for(NULL, 10, run_nested, &(nest){self->depth - 1, self->items}, NULL));
    return 0;
}

static int run_nested_task(void *arg) {
    return run_nested(arg, 0, 1, 0);
}

static void check_nesting(bobbin_pool *pool) {
    atomic_int items = 0;
    CHECK_OK(bobbin_for(pool, 10, run_nested, &(nest){4, &items}, NULL));
    CHECK_OK(wait_and_release(SUBMIT(pool, run_nested_task, &((nest){5, &items}), .name = "nest")));
    CHECK_EQ(items, 200000);
}

TEST(loops_nest) {
    with_each_pool(check_nesting);
}

static int count_slowly(void *counter, size_t begin, size_t end, unsigned slot) {
    sleep_us(100);
    return count_items(counter, begin, end, slot);
}

static int loop_under_mutex(void *counter, size_t begin, size_t end, unsigned slot) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    (void)slot;
    for (; begin < end; begin++) {
        CHECK_OK(pthread_mutex_lock(&mutex));
        CHECK_OK(bobbin_for(NULL, 8, count_slowly, counter, NULL));
        CHECK_OK(pthread_mutex_unlock(&mutex));
    }
    return 0;
}

static void check_inner_loop_under_mutex(bobbin_pool *pool) {
    atomic_int items = 0;
    CHECK_OK(bobbin_for(pool, 50, loop_under_mutex, &items, NULL));
    /* With idle workers to take inner ranges, the holder has something to wait for. */
    CHECK_OK(bobbin_for(pool, 50, loop_under_mutex, &items, &(bobbin_loop_options){.slots = 2}));
    CHECK_EQ(items, 800);
}

TEST(holder_of_a_mutex_never_helps_with_an_outer_range) {
    with_each_pool(check_inner_loop_under_mutex);
}

static int submit_and_wait(void *counter, size_t begin, size_t end, unsigned slot) {
    (void)slot;
    for (; begin < end; begin++) CHECK_OK(wait_and_release(SUBMIT(NULL, count_task, counter, .name = "inner")));
    return 0;
}

TEST(ranges_submit_past_the_capacity) {
    bobbin_pool *pool = POOL(.cpus = 2, .capacity = 1, .overflow = BOBBIN_REJECT);
    atomic_int tasks = 0;
    CHECK_OK(bobbin_for(pool, 500, submit_and_wait, &tasks, &(bobbin_loop_options){.slots = 4}));
    CHECK_EQ(tasks, 500);
    bobbin_pool_destroy(pool);
}

/* ---- Stopping early ---- */

typedef struct {
    ending how;
    atomic_int items, running;
} endless;

static int run_endless(void *arg, size_t begin, size_t end, unsigned slot) {
    endless *self = arg;
    (void)slot;
    for (; begin < end; begin++) {
        if (self->items++ == 10000 && end_early(self->how)) return FAILURE;
        if (bobbin_cancelled()) return BOBBIN_CANCELLED;
    }
    return 0;
}

static int endless_task(void *arg) {
    return bobbin_for(NULL, SIZE_MAX, run_endless, arg, NULL);
}

static void check_endings(bobbin_pool *pool) {
    for (ending how = BY_FAILING; how <= BY_EXITING; how++)
        CHECK_EQ(run_cancellable(pool, endless_task, &(endless){.how = how}), code_of_ending(how));
    CHECK_EQ(bobbin_for(pool, SIZE_MAX, run_endless, &(endless){.how = BY_FAILING}, NULL), FAILURE);
    CHECK(!bobbin_cancelled());
}

TEST(failure_cancellation_and_exit_end_an_endless_loop) {
    with_each_pool(check_endings);
}

/* Never asks whether it should stop. */
static int cancel_and_go_on(void *items, size_t begin, size_t end, unsigned slot) {
    cancel_running_task();
    return count_slowly(items, begin, end, slot);
}

static int heedless_task(void *items) {
    int code = bobbin_for(NULL, 1000000, cancel_and_go_on, items, NULL);
    CHECK_EQ(bobbin_for(NULL, 1, never_called, NULL, NULL), BOBBIN_CANCELLED);
    return code;
}

static void check_heedless_body(bobbin_pool *pool) {
    atomic_int items = 0;
    CHECK_EQ(run_cancellable(pool, heedless_task, &items), BOBBIN_CANCELLED);
    CHECK_THAT(items, <, 1000000);
}

TEST(cancellation_stops_a_body_that_never_asks) {
    with_each_pool(check_heedless_body);
}

typedef struct {
    latch barrier;
    size_t failing;
    bool other_returned;
} duel;

static int fail_or_outlast(void *arg, size_t begin, size_t end, unsigned slot) {
    duel *self = arg;
    meet_items(&self->barrier, begin, end, slot);
    if (begin == self->failing) return FAILURE;
    EVENTUALLY(bobbin_cancelled());
    CHECK_EQ(bobbin_for(NULL, 1, never_called, NULL, NULL), BOBBIN_CANCELLED);
    self->other_returned = true;
    return BOBBIN_CANCELLED;
}

TEST(failure_cancels_running_ranges_and_waits_for_them) {
    bobbin_pool *pool = POOL(.cpus = 2);
    for (size_t failing = 0; failing < 2; failing++) {
        duel loop = {LATCH(2), failing, false};
        CHECK_EQ(bobbin_for(pool, 2, fail_or_outlast, &loop, NULL), FAILURE);
        CHECK(loop.other_returned);
    }
    bobbin_pool_destroy(pool);
}

static void open_latch(void *gate) {
    latch_count_down(gate);
}

static void never_fired(void *unused) {
    (void)unused;
    CHECK(false);
}

/* The handler of the range that exits could only reach a stack that is gone. */
static int exit_or_block(void *arg, size_t begin, size_t end, unsigned slot) {
    duel *self = arg;
    latch interrupted = LATCH(1);
    bobbin_on_cancel(begin == self->failing ? never_fired : open_latch, &interrupted);
    meet_items(&self->barrier, begin, end, slot);
    if (begin == self->failing) pthread_exit(NULL);
    latch_wait(&interrupted);
    bobbin_on_cancel(NULL, NULL);
    self->other_returned = true;
    return 0;
}

static int exit_or_block_task(void *loop) {
    return bobbin_for(NULL, 2, exit_or_block, loop, NULL);
}

TEST(exit_fires_the_cancel_handlers_of_other_ranges) {
    bobbin_pool *pool = POOL(.cpus = 2);
    for (size_t failing = 0; failing < 2; failing++) {
        duel loop = {LATCH(2), failing, false};
        CHECK_EQ(run_cancellable(pool, exit_or_block_task, &loop), BOBBIN_ABORTED);
        CHECK(loop.other_returned);
    }
    bobbin_pool_destroy(pool);
}

typedef struct {
    latch barrier;
    bobbin_pool *inner;
} crossing;

static int block_until_handler(void *barrier, size_t begin, size_t end, unsigned slot) {
    latch interrupted = LATCH(1);
    bobbin_on_cancel(open_latch, &interrupted);
    meet_items(barrier, begin, end, slot);
    latch_wait(&interrupted);
    bobbin_on_cancel(NULL, NULL);
    CHECK_EQ(interrupted.count, 0);
    return BOBBIN_CANCELLED;
}

static int block_in_inner_pool_task(void *arg) {
    crossing *self = arg;
    return bobbin_for(self->inner, 1, block_until_handler, &self->barrier, NULL);
}

static int fail_or_block_in_inner_pool(void *arg, size_t begin, size_t end, unsigned slot) {
    crossing *self = arg;
    if (begin) return block_in_inner_pool_task(self);
    meet_items(&self->barrier, begin, end, slot);
    return FAILURE;
}

TEST(failure_fires_a_handler_in_a_nested_loop_of_another_pool) {
    bobbin_pool *outer = POOL(.cpus = 2);
    crossing loops = {LATCH(2), POOL(.cpus = 2)};
    CHECK_EQ(bobbin_for(outer, 2, fail_or_block_in_inner_pool, &loops, NULL), FAILURE);
    bobbin_pool_destroy(loops.inner);
    bobbin_pool_destroy(outer);
}

TEST(a_discard_of_either_pool_fires_a_handler_in_a_tasks_loop) {
    for (int discarded = 0; discarded < 2; discarded++) {
        bobbin_pool *pools[] = {POOL(.cpus = 2), POOL(.cpus = 2)};
        crossing loop = {LATCH(2), pools[1]};
        bobbin_task *task = SUBMIT(pools[0], block_in_inner_pool_task, &loop, 0);
        meet_task(&loop.barrier);
        CHECK_OK(bobbin_pool_shutdown(pools[discarded], BOBBIN_DISCARD, BOBBIN_FOREVER));
        CHECK_EQ(wait_and_release(task), BOBBIN_CANCELLED);
        for (int i = 0; i < 2; i++) bobbin_pool_destroy(pools[i]);
    }
}

static int ignore_inner_failure(void *items, size_t begin, size_t end, unsigned slot) {
    CHECK_EQ(endless_task(&(endless){.how = BY_FAILING}), FAILURE);
    CHECK(!bobbin_cancelled());
    return count_items(items, begin, end, slot);
}

TEST(inner_failure_leaves_the_outer_loop_alone) {
    bobbin_pool *pool = POOL(.cpus = 2);
    atomic_int items = 0;
    CHECK_OK(bobbin_for(pool, 8, ignore_inner_failure, &items, NULL));
    CHECK_EQ(items, 8);
    bobbin_pool_destroy(pool);
}
