/* bobbin_scan */
#include "algo_support.h"

typedef struct {
    size_t count, grain;
    atomic_size_t written, ends;
} shape;

static int scan_stretch(void *arg, size_t begin, size_t end, void *value, bool final) {
    shape *self = arg;
    stretch *before = value;
    CHECK(end - begin >= self->grain || end == self->count);
    CHECK_EQ(before->begin, 0);
    CHECK_EQ(before->end, final ? begin : 0);
    if (final) {
        self->written += end - begin;
        self->ends += end * end - begin * begin; /* sums to count^2 for ranges that meet */
    }
    stretch_extend(before, begin, end);
    return 0;
}

static void check_shape(bobbin_pool *pool, size_t count, bobbin_loop_options options, size_t value_size) {
    shape self = {.count = count, .grain = options.grain};
    stretch *value = zeroed(1, value_size);
    CHECK_OK(bobbin_scan(pool, count, value, value_size, scan_stretch, stretch_combine, &self, &options));
    CHECK_EQ(value->begin, 0);
    CHECK_EQ(value->end, count);
    CHECK_EQ(self.written, count);
    CHECK_EQ(self.ends, count * count);
    free(value);
}

static void check_shapes(bobbin_pool *pool) {
    const size_t edges[] = {0, 1, 2, 3, 16384, SIZE_MAX / 2 + 1, SIZE_MAX - 1, SIZE_MAX};
    for (size_t i = 0; i < sizeof edges / sizeof *edges; i++)
        for (size_t j = 0; j < sizeof edges / sizeof *edges; j++)
            check_shape(pool, edges[i], (bobbin_loop_options){.grain = edges[j]}, sizeof(stretch));
    uint64_t seed = 3;
    for (int round = 0; round < 200; round++) {
        bobbin_loop_options options = {.grain = random_size(&seed, 10), .slots = round % 4};
        size_t count = random_size(&seed, 24);
        check_shape(pool, count, options, sizeof(stretch) * (1 + random_size(&seed, 5)));
    }
}

TEST(each_final_range_starts_from_all_before_it) {
    with_each_pool(check_shapes);
}

static int try_scan(bobbin_pool *pool, size_t value_size, unsigned slots) {
    stretch value = {0};
    int code = bobbin_scan(pool, 100000, &value, value_size, scan_stretch, stretch_combine, &(shape){.count = 100000},
                           &(bobbin_loop_options){.slots = slots});
    CHECK_EQ(value.end, 0);
    return code;
}

TEST(bad_arguments_leave_the_value_alone) {
    stretch value = {0};
    CHECK_EQ(bobbin_scan(NULL, 9, NULL, sizeof value, scan_stretch, stretch_combine, NULL, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_scan(NULL, 9, &value, sizeof value, NULL, stretch_combine, NULL, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_scan(NULL, 9, &value, sizeof value, scan_stretch, NULL, NULL, NULL), BOBBIN_INVALID);
    CHECK_EQ(try_scan(NULL, 0, 0), BOBBIN_INVALID);
    CHECK_EQ(try_scan(NULL, SIZE_MAX / 2, 0), BOBBIN_INVALID);
    CHECK_EQ(try_scan(NULL, sizeof value, BOBBIN_THREAD_LIMIT + 1), BOBBIN_INVALID);
    bobbin_loop_options options = {.reserved[3] = 1};
    CHECK_EQ(bobbin_scan(NULL, 9, &value, sizeof value, scan_stretch, stretch_combine, NULL, &options), BOBBIN_INVALID);
    bobbin_pool *pool = closed_pool();
    CHECK_EQ(try_scan(pool, sizeof value, 0), BOBBIN_CLOSED);
    bobbin_pool_destroy(pool);
}

static int scan_in_place(void *arg, size_t begin, size_t end, void *sum, bool final) {
    double *numbers = arg;
    for (; begin < end; begin++) {
        *(double *)sum += numbers[begin];
        if (final) numbers[begin] = *(double *)sum;
    }
    return 0;
}

static void check_in_place(bobbin_pool *pool) {
    for (size_t count = 1; count < 5000; count += 1 + count / 32) {
        double *numbers = zeroed(count, sizeof *numbers);
        for (size_t i = 0; i < count; i++) numbers[i] = 1;
        double total = 0;
        bobbin_loop_options options = {.grain = 16};
        CHECK_OK(bobbin_scan(pool, count, &total, sizeof total, scan_in_place, add_doubles, numbers, &options));
        for (size_t i = 0; i < count; i++) CHECK_EQ(numbers[i], i + 1);
        CHECK_EQ(total, count);
        free(numbers);
    }
}

TEST(outputs_may_replace_inputs) {
    with_each_pool(check_in_place);
}

#define TERMS 600000

static int scan_terms(void *outputs, size_t begin, size_t end, void *sum, bool final) {
    for (; begin < end; begin++) {
        *(double *)sum += rough_term(begin);
        if (final) ((uint64_t *)outputs)[begin] = bits_of(*(double *)sum);
    }
    return 0;
}

static uint64_t *running_sums(bobbin_pool *pool, bobbin_loop_options options) {
    uint64_t *outputs = zeroed(TERMS, sizeof *outputs);
    double sum = 0;
    CHECK_OK(bobbin_scan(pool, TERMS, &sum, sizeof sum, scan_terms, add_doubles, outputs, &options));
    CHECK_EQ(bits_of(sum), outputs[TERMS - 1]);
    return outputs;
}

static bool same_as_serial(bobbin_pool *pool, bobbin_loop_options options) {
    static uint64_t *serial;
    if (!serial) serial = running_sums(NULL, (bobbin_loop_options){.slots = 1});
    uint64_t *outputs = running_sums(pool, options);
    bool same = memcmp(outputs, serial, TERMS * sizeof *outputs) == 0;
    free(outputs);
    return same;
}

static void check_bits(bobbin_pool *pool) {
    CHECK(same_as_serial(pool, (bobbin_loop_options){0}));
}

TEST(same_bits_on_any_number_of_threads) {
    with_each_pool(check_bits);
    /* The terms do show a change of grouping. */
    CHECK(!same_as_serial(NULL, (bobbin_loop_options){.grain = 77777}));
}

static int scan_meeting(void *barriers, size_t begin, size_t end, void *value, bool final) {
    meet_task((latch *)barriers + (final && begin != 0));
    stretch_extend(value, begin, end);
    return 0;
}

TEST(both_steps_run_in_parallel) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    latch barriers[] = {LATCH(2), LATCH(2)};
    stretch value = {0};
    bobbin_loop_options options = {.grain = 1};
    CHECK_OK(bobbin_scan(pool, 3, &value, sizeof value, scan_meeting, stretch_combine, barriers, &options));
    CHECK_EQ(value.end, 3);
    bobbin_pool_destroy(pool);
}

static int scan_nested(void *arg, size_t begin, size_t end, void *value, bool final) {
    check_shape(NULL, 100000 + begin, (bobbin_loop_options){0}, sizeof(stretch));
    return scan_stretch(arg, begin, end, value, final);
}

static int nested_task(void *value) {
    return bobbin_scan(NULL, 500000, value, sizeof(stretch), scan_nested, stretch_combine, &(shape){0}, NULL);
}

static void check_nesting(bobbin_pool *pool) {
    stretch value = {0};
    CHECK_OK(run_cancellable(pool, nested_task, &value));
    CHECK_EQ(value.end, 500000);
}

TEST(nests) {
    with_each_pool(check_nesting);
}

typedef struct {
    ending how;
    int last_call;
    atomic_int calls;
    stretch value[64]; /* too large for the stack */
} interrupted;

static int scan_interrupted(void *arg, size_t begin, size_t end, void *value, bool final) {
    interrupted *self = arg;
    int call = self->calls++;
    (void) final;
    if (call == self->last_call && end_early(self->how)) return FAILURE;
    if (call > self->last_call) EVENTUALLY(bobbin_cancelled());
    stretch_extend(value, begin, end);
    return 0;
}

static int interrupted_task(void *arg) {
    interrupted *self = arg;
    return bobbin_scan(NULL, SIZE_MAX, self->value, sizeof self->value, scan_interrupted, stretch_combine, self, NULL);
}

static void check_endings(bobbin_pool *pool) {
    for (ending how = BY_FAILING; how <= BY_EXITING; how++) {
        for (int last_call = 0; last_call < 70; last_call += 5) {
            interrupted run = {.how = how, .last_call = last_call};
            CHECK_EQ(run_cancellable(pool, interrupted_task, &run), code_of_ending(how));
            CHECK_THAT(run.calls, <=, last_call + stats_of(pool).cpus);
            CHECK_EQ(run.value[0].end, 0);
        }
    }
}

TEST(failure_cancellation_and_exit_leave_the_value_alone) {
    with_each_pool(check_endings);
}
