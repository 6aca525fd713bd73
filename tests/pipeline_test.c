/* bobbin_pipeline */
#include "algo_support.h"

#define MOST_STAGES 6

typedef struct {
    size_t number;
    size_t stages_passed;
} parcel;

typedef struct line line;

typedef struct {
    line *owner;
    size_t index;
    bool parallel, removes;
    size_t next_number; /* plain, so that ThreadSanitizer checks each hand-over of a serial stage */
    atomic_int inside;
} station;

struct line {
    size_t count, stage_count, in_flight;
    bool uneven;
    ending how;
    size_t fatal_stage, fatal_number; /* where `how` happens */
    station stations[MOST_STAGES];
    atomic_int live, peak;
    atomic_size_t finished, removed;
    size_t discarded;
};

static void parcel_free(line *self, void *item) {
    self->live--;
    free(item);
}

static void discard_parcel(void *arg, void *item) {
    line *self = arg;
    self->discarded++;
    parcel_free(self, item);
}

static bool is_removed(const station *self, size_t number) {
    return self->removes && number % 5 == self->index % 5;
}

static int visit(station *self, void **item) {
    line *owner = self->owner;
    parcel *current = *item;
    CHECK_EQ(current->stages_passed++, self->index);
    if (!self->parallel) {
        CHECK(current->number >= self->next_number);
        self->next_number = current->number + 1;
    }
    uint64_t seed = current->number * MOST_STAGES + self->index;
    if (owner->uneven && random_below(&seed, 16) == 0) sleep_us(60);
    if (self->index == owner->fatal_stage && current->number == owner->fatal_number && end_early(owner->how))
        return FAILURE;
    if (is_removed(self, current->number)) {
        owner->removed++;
        parcel_free(owner, current);
        *item = NULL;
    } else if (self->index + 1 == owner->stage_count) {
        owner->finished++;
        parcel_free(owner, current);
    } else {
        parcel *replacement = zeroed(1, sizeof *replacement);
        *replacement = *current;
        free(current);
        *item = replacement;
    }
    return 0;
}

static int run_station(void *arg, void **item) {
    station *self = arg;
    if (self->index == 0) {
        CHECK(!*item);
        CHECK(self->next_number <= self->owner->count);
        if (self->next_number == self->owner->count) {
            self->next_number++; /* so that another call would fail */
            return 0;
        }
        parcel *made = zeroed(1, sizeof *made);
        made->number = self->next_number;
        *item = made;
        raise_to(&self->owner->peak, ++self->owner->live);
    }
    int others = atomic_fetch_add_explicit(&self->inside, 1, memory_order_relaxed);
    CHECK(self->parallel || others == 0);
    int code = visit(self, item);
    atomic_fetch_sub_explicit(&self->inside, 1, memory_order_relaxed);
    return code;
}

static void shape_line(line *self, uint64_t *seed) {
    self->stage_count = 1 + random_below(seed, MOST_STAGES);
    self->in_flight = random_size(seed, 8);
    self->fatal_stage = SIZE_MAX;
    for (size_t i = 0; i < self->stage_count; i++) {
        uint64_t bits = i == 0 ? 0 : random_next(seed);
        self->stations[i] = (station){.owner = self, .index = i, .parallel = bits & 1, .removes = (bits & 6) == 6};
    }
}

static int run_line(bobbin_pool *pool, line *self) {
    bobbin_stage stages[MOST_STAGES];
    for (size_t i = 0; i < self->stage_count; i++)
        stages[i] =
            (bobbin_stage){.fn = run_station, .arg = &self->stations[i], .parallel = self->stations[i].parallel};
    bobbin_pipeline_options options = {.in_flight = self->in_flight, .discard = discard_parcel, .arg = self};
    return bobbin_pipeline(pool, stages, self->stage_count, &options);
}

static void check_complete_run(bobbin_pool *pool, line *self) {
    CHECK_OK(run_line(pool, self));
    size_t survivors = 0;
    for (size_t number = 0; number < self->count; number++) {
        size_t stage = 0;
        while (stage < self->stage_count && !is_removed(&self->stations[stage], number)) stage++;
        survivors += stage == self->stage_count;
    }
    CHECK_EQ(self->finished, survivors);
    CHECK_EQ(self->removed, self->count - survivors);
    CHECK_EQ(self->discarded, 0);
}

static void check_random_lines(bobbin_pool *pool) {
    static uint64_t seed = 6;
    for (size_t round = 0; round < 60; round++) {
        line self = {.count = round < 3 ? round : random_below(&seed, round % 2 ? 100 : 2000), .uneven = round % 2};
        shape_line(&self, &seed);
        check_complete_run(pool, &self);
        CHECK_THAT(self.peak, <=, self.in_flight ? self.in_flight : 4 * stats_of(pool).cpus);
    }
}

TEST(keeps_order_exclusion_and_the_bound) {
    with_each_pool(check_random_lines);
}

static int line_task(void *self) {
    return run_line(NULL, self);
}

static void check_endings(bobbin_pool *pool) {
    static uint64_t seed = 7;
    for (int round = 0; round < 60; round++) {
        line self = {.count = SIZE_MAX, .uneven = true, .how = round % 3};
        shape_line(&self, &seed);
        self.fatal_stage = random_below(&seed, self.stage_count);
        self.fatal_number = 5 * random_below(&seed, 10); /* which only the last possible stage removes */
        CHECK_EQ(run_cancellable(pool, line_task, &self), code_of_ending(self.how));
        CHECK_EQ(self.live, 0);
        CHECK_EQ(self.finished + self.removed + self.discarded, self.stations[0].next_number);
        CHECK(self.discarded != 0 || self.how == BY_CANCELLING);
    }
}

TEST(failure_cancellation_and_exit_discard_each_item_once) {
    with_each_pool(check_endings);
}

/* ---- Pipelines of plain numbers, from 1 up ---- */

typedef struct {
    uintptr_t made, count;
} numbers;

static int make_number(void *arg, void **item) {
    numbers *self = arg;
    if (self->made < self->count) *item = (void *)++self->made;
    return 0;
}

static void run_numbers(bobbin_pool *pool, uintptr_t count, bobbin_stage second, bobbin_stage third) {
    numbers source = {0, count};
    bobbin_stage stages[] = {{.fn = make_number, .arg = &source}, second, third};
    CHECK_OK(bobbin_pipeline(pool, stages, third.fn ? 3 : 2, NULL));
    CHECK_EQ(source.made, count);
}

static int count_item(void *counter, void **item) {
    (void)item;
    return count_task(counter);
}

TEST(bad_arguments) {
    numbers source = {0, 1};
    bobbin_stage stages[] = {{.fn = make_number, .arg = &source}, {.fn = NULL}};
    CHECK_EQ(bobbin_pipeline(NULL, NULL, 1, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_pipeline(NULL, stages, 0, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_pipeline(NULL, stages, 2, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_pipeline(NULL, stages, SIZE_MAX, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_pipeline(NULL, stages, 1, &(bobbin_pipeline_options){.in_flight = SIZE_MAX}), BOBBIN_INVALID);
    bobbin_pool *pool = closed_pool();
    CHECK_EQ(bobbin_pipeline(pool, stages, 1, NULL), BOBBIN_CLOSED);
    bobbin_pool_destroy(pool);
    stages[0].parallel = true;
    CHECK_EQ(bobbin_pipeline(NULL, stages, 1, NULL), BOBBIN_INVALID);
    CHECK_EQ(source.made, 0);
}

typedef struct {
    uintptr_t first, last;
    latch *barrier;
} meeting;

static int meet_item(void *arg, void **item) {
    const meeting *self = arg;
    return (uintptr_t)*item >= self->first && (uintptr_t)*item <= self->last ? meet_task(self->barrier) : 0;
}

TEST(parallel_stage_uses_every_core_even_after_tiny_items) {
    bobbin_pool *pool = POOL(.cpus = 4, .max_threads = 4);
    for (uintptr_t first = 1; first <= 100000; first *= 10) {
        latch barrier = LATCH(4);
        bobbin_stage stage = {.fn = meet_item, .arg = &(meeting){first, first + 3, &barrier}, .parallel = true};
        for (int i = 0; i < 300; i++) run_numbers(pool, 0, stage, (bobbin_stage){0});
        run_numbers(pool, first + 3, stage, (bobbin_stage){0});
    }
    bobbin_pool_destroy(pool);
}

TEST(serial_stages_overlap) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    latch barrier = LATCH(2);
    run_numbers(pool, 20, (bobbin_stage){.fn = meet_item, .arg = &(meeting){11, 11, &barrier}},
                (bobbin_stage){.fn = meet_item, .arg = &(meeting){10, 10, &barrier}});
    bobbin_pool_destroy(pool);
}

static int outlast_the_rest(void *passed, void **item) {
    if ((uintptr_t)*item == 1) EVENTUALLY(*(atomic_int *)passed == 99);
    return count_task(passed);
}

TEST(long_item_holds_nothing_up_without_a_serial_stage_ahead) {
    bobbin_pool *pool = POOL(.cpus = 2);
    atomic_int passed = 0;
    run_numbers(pool, 100, (bobbin_stage){.fn = outlast_the_rest, .arg = &passed, .parallel = true}, (bobbin_stage){0});
    bobbin_pool_destroy(pool);
}

/* Like a peer that sends a request only once it has the reply to the last one. */
static int make_request(void *replies, void **item) {
    static int requests;
    EVENTUALLY(*(atomic_int *)replies == requests);
    if (requests < 100) {
        *item = replies;
        requests++;
    } else {
        requests = 0;
    }
    return 0;
}

static void check_conversation(bobbin_pool *pool) {
    atomic_int served = 0, replies = 0;
    bobbin_stage stages[] = {{.fn = make_request, .arg = &replies},
                             {.fn = count_item, .arg = &served, .parallel = true},
                             {.fn = count_item, .arg = &replies}};
    CHECK_OK(bobbin_pipeline(pool, stages, 3, NULL));
    CHECK_EQ(replies, 100);
}

TEST(items_flow_on_while_the_first_stage_blocks) {
    with_each_pool(check_conversation);
}

static int run_inner_line(void *counter, void **item) {
    uint64_t seed = (uintptr_t)*item;
    line inner = {.count = 50, .uneven = seed % 8 == 0};
    shape_line(&inner, &seed);
    check_complete_run(NULL, &inner);
    return wait_and_release(SUBMIT(NULL, count_task, counter, .name = "inner"));
}

static int nested_task(void *counter) {
    bobbin_stage serial = {.fn = run_inner_line, .arg = counter};
    run_numbers(NULL, 40, (bobbin_stage){.fn = run_inner_line, .arg = counter, .parallel = true}, serial);
    return 0;
}

static void check_nesting(bobbin_pool *pool) {
    atomic_int tasks = 0;
    CHECK_OK(run_cancellable(pool, nested_task, &tasks));
    CHECK_EQ(tasks, 80);
}

TEST(nests) {
    with_each_pool(check_nesting);
}

/* ---- A runner without work is in one of the pool's waits ---- */

typedef struct {
    latch barrier, go;
    bobbin_task *promise;
    bobbin_group *group;
} holdup;

/* Both runners have an item. The second's then passes, and the first's waits. */
static int hold_first_item(void *arg, void **item) {
    holdup *self = arg;
    meet_task(&self->barrier);
    if ((uintptr_t)*item != 1) return 0;
    if (self->promise) return bobbin_wait(self->promise);
    latch_wait(&self->go);
    return bobbin_group_wait(self->group);
}

static int held_up_task(void *arg) {
    numbers source = {0, 2};
    bobbin_stage stages[] = {{.fn = make_number, .arg = &source},
                             {.fn = hold_first_item, .arg = arg, .parallel = true}};
    return bobbin_pipeline(NULL, stages, 2, NULL);
}

TEST(a_drain_ends_the_promise_that_a_stage_waits_for) {
    bobbin_pool *pool = POOL(.cpus = 2);
    holdup stage = {.barrier = LATCH(2)};
    CHECK_OK(bobbin_promise(pool, NULL, &stage.promise));
    bobbin_task *task = SUBMIT(pool, held_up_task, &stage, 0);
    bobbin_pool_destroy(pool);
    CHECK_EQ(wait_and_release(task), BOBBIN_CLOSED);
    bobbin_release(stage.promise);
}

TEST(a_stage_runs_the_group_it_waits_for_when_runners_hold_every_thread) {
    error_log log = {0};
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2, .on_error = log_error, .user = &log);
    holdup stage = {.barrier = LATCH(2), .go = LATCH(1)};
    atomic_int runs = 0;
    CHECK_OK(bobbin_group_create(pool, 0, &stage.group));
    bobbin_task *task = SUBMIT(pool, held_up_task, &stage, 0);
    latch_wait(&stage.barrier);
    CHECK_OK(bobbin_group_post(stage.group, count_task, &runs));
    latch_count_down(&stage.go);
    CHECK_OK(wait_and_release(task));
    CHECK_EQ(runs, 1);
    bobbin_group_destroy(stage.group);
    bobbin_pool_destroy(pool);
}
