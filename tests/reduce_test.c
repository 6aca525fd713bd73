/* bobbin_reduce */
#include "algo_support.h"

static int fold_stretch(void *arg, size_t begin, size_t end, void *value) {
    stretch *self = value;
    (void)arg;
    CHECK_EQ(self->end, 0);
    stretch_extend(self, begin, end);
    return 0;
}

typedef struct {
    size_t count, grain, value_size;
} shape;

/* The value is a stretch, and then padding that the identity fills with ones. */
static int fold_padded(void *arg, size_t begin, size_t end, void *value) {
    const shape *self = arg;
    CHECK(end - begin >= self->grain || end == self->count);
    if (self->value_size % 64 == 0) CHECK_EQ((uintptr_t)value % 64, 0);
    for (size_t i = sizeof(stretch); i < self->value_size; i++) CHECK_EQ(((char *)value)[i]++, 1);
    return fold_stretch(NULL, begin, end, value);
}

static void check_shape(bobbin_pool *pool, shape self, unsigned slots) {
    stretch *value = zeroed(1, self.value_size);
    memset(value + 1, 1, self.value_size - sizeof *value);
    bobbin_loop_options options = {.grain = self.grain, .slots = slots};
    CHECK_OK(bobbin_reduce(pool, self.count, value, self.value_size, fold_padded, stretch_combine, &self, &options));
    CHECK_EQ(value->begin, 0);
    CHECK_EQ(value->end, self.count);
    free(value);
}

static void check_shapes(bobbin_pool *pool) {
    const size_t edges[] = {0, 1, 2, 15, 16, 17, SIZE_MAX / 2 + 1, SIZE_MAX - 1, SIZE_MAX};
    for (size_t i = 0; i < sizeof edges / sizeof *edges; i++)
        for (size_t j = 0; j < sizeof edges / sizeof *edges; j++)
            check_shape(pool, (shape){edges[i], edges[j], sizeof(stretch)}, 0);
    uint64_t seed = 2;
    for (int round = 0; round < 200; round++) {
        shape random = {.count = random_size(&seed, 24)};
        random.grain = random_size(&seed, 10);
        random.value_size = sizeof(stretch) * (1 + random_size(&seed, 5));
        check_shape(pool, random, round % 4);
    }
}

TEST(combines_every_range_once_in_order) {
    with_each_pool(check_shapes);
}

static int count_indices(void *arg, size_t begin, size_t end, void *count) {
    (void)arg;
    *(uint32_t *)count += (uint32_t)(end - begin);
    return 0;
}

static void add_counts(void *arg, void *left, const void *right) {
    count_indices(arg, 0, *(const uint32_t *)right, left);
}

TEST(a_small_value_leaves_its_neighbour_alone) {
    uint32_t counts[2] = {0, 7};
    CHECK_OK(bobbin_reduce(NULL, 100000, counts, sizeof *counts, count_indices, add_counts, NULL, NULL));
    CHECK(counts[0] == 100000 && counts[1] == 7);
}

TEST(bad_arguments_leave_the_value_alone) {
    stretch value = {0};
    CHECK_EQ(bobbin_reduce(NULL, 9, NULL, sizeof value, fold_stretch, stretch_combine, NULL, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_reduce(NULL, 9, &value, sizeof value, NULL, stretch_combine, NULL, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_reduce(NULL, 9, &value, sizeof value, fold_stretch, NULL, NULL, NULL), BOBBIN_INVALID);
    const size_t sizes[] = {0, SIZE_MAX / 8, SIZE_MAX};
    for (int i = 0; i < 3; i++)
        CHECK_EQ(bobbin_reduce(NULL, 9, &value, sizes[i], fold_stretch, stretch_combine, NULL, NULL), BOBBIN_INVALID);
    bobbin_loop_options options = {.slots = BOBBIN_THREAD_LIMIT + 1};
    CHECK_EQ(bobbin_reduce(NULL, 9, &value, sizeof value, fold_stretch, stretch_combine, NULL, &options),
             BOBBIN_INVALID);
    options = (bobbin_loop_options){.reserved[3] = 1};
    CHECK_EQ(bobbin_reduce(NULL, 9, &value, sizeof value, fold_stretch, stretch_combine, NULL, &options),
             BOBBIN_INVALID);
    bobbin_pool *pool = closed_pool();
    CHECK_EQ(bobbin_reduce(pool, 9, &value, sizeof value, fold_stretch, stretch_combine, NULL, NULL), BOBBIN_CLOSED);
    bobbin_pool_destroy(pool);
    CHECK_EQ(value.end, 0);
}

static int fold_terms(void *arg, size_t begin, size_t end, void *sum) {
    (void)arg;
    for (; begin < end; begin++) *(double *)sum += rough_term(begin);
    return 0;
}

static uint64_t sum_terms(bobbin_pool *pool, size_t count, bobbin_loop_options options) {
    double sum = 0;
    CHECK_OK(bobbin_reduce(pool, count, &sum, sizeof sum, fold_terms, add_doubles, NULL, &options));
    return bits_of(sum);
}

static void check_bits(bobbin_pool *pool) {
    const bobbin_loop_options serial = {.slots = 1};
    for (size_t count = 10; count <= 100000; count *= 10)
        for (unsigned slots = 0; slots < 6; slots++)
            CHECK_EQ(sum_terms(pool, count, (bobbin_loop_options){.slots = slots}), sum_terms(NULL, count, serial));
    /* The terms do show a change of grouping. */
    CHECK(sum_terms(pool, 100000, (bobbin_loop_options){.grain = 7777}) != sum_terms(pool, 100000, serial));
}

TEST(same_bits_on_any_number_of_threads) {
    with_each_pool(check_bits);
}

static int fold_meeting(void *barrier, size_t begin, size_t end, void *value) {
    for (size_t i = begin; barrier && i < end; i++) meet_task(barrier);
    return fold_stretch(NULL, begin, end, value);
}

TEST(few_long_items_run_in_parallel_after_cheap_ones) {
    bobbin_pool *pool = POOL(.cpus = 2, .max_threads = 2);
    latch barrier = LATCH(2);
    for (int left = 1000; left >= 0; left--) {
        stretch value = {0};
        CHECK_OK(
            bobbin_reduce(pool, 2, &value, sizeof value, fold_meeting, stretch_combine, left ? NULL : &barrier, NULL));
        CHECK_EQ(value.end, 2);
    }
    bobbin_pool_destroy(pool);
}

static int fold_nested(void *arg, size_t begin, size_t end, void *value) {
    check_shape(NULL, (shape){1000 + begin, 0, sizeof(stretch)}, 0);
    return fold_stretch(arg, begin, end, value);
}

static int nested_task(void *value) {
    return bobbin_reduce(NULL, 100000, value, sizeof(stretch), fold_nested, stretch_combine, NULL, NULL);
}

static void check_nesting(bobbin_pool *pool) {
    stretch value = {0};
    CHECK_OK(run_cancellable(pool, nested_task, &value));
    CHECK_EQ(value.end, 100000);
}

TEST(nests) {
    with_each_pool(check_nesting);
}

typedef struct {
    ending how;
    atomic_int calls;
    stretch value;
} interrupted;

static int fold_interrupted(void *arg, size_t begin, size_t end, void *value) {
    interrupted *self = arg;
    int call = self->calls++;
    if (call == 10 && end_early(self->how)) return FAILURE;
    if (call > 10) EVENTUALLY(bobbin_cancelled());
    return fold_stretch(NULL, begin, end, value);
}

static int interrupted_task(void *arg) {
    interrupted *self = arg;
    return bobbin_reduce(NULL, SIZE_MAX, &self->value, sizeof self->value, fold_interrupted, stretch_combine, self,
                         &(bobbin_loop_options){.grain = 1});
}

static void check_endings(bobbin_pool *pool) {
    for (ending how = BY_FAILING; how <= BY_EXITING; how++) {
        interrupted run = {.how = how};
        CHECK_EQ(run_cancellable(pool, interrupted_task, &run), code_of_ending(how));
        CHECK_THAT(run.calls, <=, 10 + stats_of(pool).cpus);
        CHECK_EQ(run.value.end, 0);
    }
}

TEST(failure_cancellation_and_exit_leave_the_value_alone) {
    with_each_pool(check_endings);
}
