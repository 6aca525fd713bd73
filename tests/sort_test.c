/* bobbin_sort */
#include "algo_support.h"

/* An element is a 16-bit key, its first position in 16 bits (or 32, if there is room), and filler made from that. */
typedef struct {
    size_t count, size;
    unsigned char *bytes;
    uint16_t *keys; /* by first position */
} array;

typedef enum { RANDOM, FEW_KEYS, ASCENDING, DESCENDING, FALLING_PAIRS, NEARLY_SORTED, SAWTOOTH, PATTERNS } pattern;

static uint16_t key_in_pattern(pattern kind, size_t i, size_t count, uint64_t *seed) {
    uint16_t rising = (uint16_t)(count <= 65536 ? i : (uint64_t)i * 65536 / count);
    uint16_t random = (uint16_t)random_next(seed);
    const uint16_t keys[PATTERNS] = {
        [RANDOM] = random,
        [FEW_KEYS] = random % 3,
        [ASCENDING] = rising,
        [DESCENDING] = UINT16_MAX - rising,
        [FALLING_PAIRS] = UINT16_MAX - (rising + 1) / 2,
        [NEARLY_SORTED] = i % 997 == 996 || i + 1 == count ? random : rising,
        [SAWTOOTH] = i % 700,
    };
    return keys[kind];
}

static void write_element(const array *self, unsigned char *element, size_t origin) {
    memcpy(element, &self->keys[origin], 2);
    for (size_t i = 2; i < self->size; i++) element[i] = (unsigned char)(i < 6 ? origin >> 8 * (i - 2) : origin * i);
}

static size_t origin_of(const array *self, size_t position) {
    const unsigned char *element = self->bytes + position * self->size;
    size_t origin = 0;
    for (size_t i = 2; i < 6 && i < self->size; i++) origin |= (size_t)element[i] << 8 * (i - 2);
    return origin;
}

static array make_array(size_t count, size_t size, pattern kind) {
    array self = {count, size, malloc(count * size + !count), zeroed(count, sizeof(uint16_t))};
    CHECK(self.bytes);
    uint64_t seed = count;
    for (size_t i = 0; i < count; i++) {
        self.keys[i] = key_in_pattern(kind, i, count, &seed);
        write_element(&self, self.bytes + i * size, i);
    }
    return self;
}

/* Checks that the array holds every element once, and whole. */
static void check_and_free(array *self) {
    bool *seen = zeroed(self->count, sizeof *seen);
    unsigned char *expected = zeroed(self->size, 1);
    for (size_t i = 0; i < self->count; i++) {
        size_t origin = origin_of(self, i);
        CHECK(origin < self->count && !seen[origin]);
        seen[origin] = true;
        write_element(self, expected, origin);
        CHECK_OK(memcmp(self->bytes + i * self->size, expected, self->size));
    }
    free(expected);
    free(seen);
    free(self->keys);
    free(self->bytes);
}

static int compare_keys(const void *left, const void *right, void *arg) {
    uint16_t a, b;
    (void)arg;
    memcpy(&a, left, 2);
    memcpy(&b, right, 2);
    return a - b;
}

static void check_stable_order(const array *self) {
    for (size_t i = 1; i < self->count; i++) {
        int order = compare_keys(self->bytes + (i - 1) * self->size, self->bytes + i * self->size, NULL);
        CHECK(order < 0 || (order == 0 && origin_of(self, i - 1) < origin_of(self, i)));
    }
}

static void check_sort(bobbin_pool *pool, size_t count, size_t size, pattern kind) {
    array self = make_array(count, size, kind);
    CHECK_OK(bobbin_sort(pool, self.bytes, count, size, compare_keys, NULL));
    check_stable_order(&self);
    check_and_free(&self);
}

static const size_t sizes[] = {4, 5, 8, 12, 16, 23, 128, 129, 300};
#define SIZES (sizeof sizes / sizeof *sizes)

TEST(every_small_count) {
    for (size_t count = 0; count < 70; count++)
        for (pattern kind = 0; kind < PATTERNS; kind++)
            for (size_t i = 0; i < SIZES; i++) check_sort(NULL, count, sizes[i], kind);
}

static void check_random_arrays(bobbin_pool *pool) {
    static uint64_t seed = 4;
    for (size_t round = 0; round < SIZES * PATTERNS; round++) {
        size_t size = sizes[round % SIZES];
        size_t count = round % 2 ? random_below(&seed, 80000 / size) : (256 << round % 4) - 1 + round / 4 % 3;
        check_sort(pool, count, size, round % PATTERNS);
    }
}

TEST(stable_for_any_size_and_pattern) {
    with_each_pool(check_random_arrays);
}

TEST(large_arrays) {
    bobbin_pool *pool = POOL(.cpus = 3);
    check_sort(pool, 300007, 8, RANDOM);
    check_sort(pool, 65536, 8, DESCENDING);
    check_sort(pool, 131073, 8, NEARLY_SORTED);
    bobbin_pool_destroy(pool);
}

static int compare_bytes(const void *left, const void *right, void *calls) {
    if (calls) count_task(calls);
    return *(const char *)left - *(const char *)right;
}

TEST(single_bytes) {
    char text[] = "the quick brown fox jumps over the lazy dog";
    CHECK_OK(bobbin_sort(NULL, text, strlen(text), 1, compare_bytes, NULL));
    CHECK_OK(strcmp(text, "        abcdeeefghhijklmnoooopqrrsttuuvwxyz"));
}

TEST(sorted_input_takes_one_pass) {
    char *bytes = zeroed(10000, 1);
    atomic_int calls = 0;
    CHECK_OK(bobbin_sort(NULL, bytes, 10000, 1, compare_bytes, &calls));
    CHECK_THAT(calls, <, 10100);
    free(bytes);
}

TEST(bad_arguments) {
    char text[] = "ba";
    CHECK_OK(bobbin_sort(NULL, NULL, 0, 1, compare_bytes, NULL));
    CHECK_EQ(bobbin_sort(NULL, NULL, 2, 1, compare_bytes, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_sort(NULL, text, 2, 0, compare_bytes, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_sort(NULL, text, 2, 1, NULL, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_sort(NULL, text, SIZE_MAX, 1, compare_bytes, NULL), BOBBIN_INVALID);
    CHECK_EQ(bobbin_sort(NULL, text, SIZE_MAX / 8 + 2, 8, compare_bytes, NULL), BOBBIN_INVALID);
    bobbin_pool *pool = closed_pool();
    CHECK_EQ(bobbin_sort(pool, text, 2, 1, compare_bytes, NULL), BOBBIN_CLOSED);
    bobbin_pool_destroy(pool);
    CHECK_OK(strcmp(text, "ba"));
}

/* Answers at random once in `*one_in` calls, and not the same way twice. */
static int compare_fickle(const void *left, const void *right, void *one_in) {
    static _Thread_local uint64_t seed;
    int truth = compare_keys(left, right, NULL);
    return random_below(&seed, *(size_t *)one_in) ? truth : (int)random_below(&seed, 3) - 1;
}

static void check_inconsistent_comparator(bobbin_pool *pool) {
    static uint64_t seed = 5;
    for (size_t round = 0; round < 4 * SIZES; round++) {
        size_t one_in = (size_t)1 << round % 4 * 3;
        size_t size = sizes[round % SIZES];
        array self = make_array(random_below(&seed, 80000 / size), size, round % PATTERNS);
        CHECK_OK(bobbin_sort(pool, self.bytes, self.count, size, compare_fickle, &one_in));
        check_and_free(&self);
    }
}

TEST(inconsistent_comparator_loses_nothing) {
    with_each_pool(check_inconsistent_comparator);
}

typedef struct {
    array elements;
    ending how;
    int last_call;
    atomic_int calls;
} interrupted;

static int compare_interrupted(const void *left, const void *right, void *arg) {
    interrupted *self = arg;
    int call = self->calls++;
    if (call == self->last_call) end_early(self->how);
    if (call > self->last_call) EVENTUALLY(bobbin_cancelled());
    return compare_keys(left, right, NULL);
}

static int interrupted_task(void *arg) {
    interrupted *self = arg;
    return bobbin_sort(NULL, self->elements.bytes, self->elements.count, self->elements.size, compare_interrupted,
                       self);
}

/* 2,000 elements take 11 passes of nearly 2,000 comparisons, and each but the last is interrupted. */
static void check_endings(bobbin_pool *pool) {
    for (ending how = BY_CANCELLING; how <= BY_EXITING; how++) {
        for (int last_call = 0; last_call < 18000; last_call += 701) {
            interrupted run = {make_array(2000, last_call % 5 ? 8 : 129, RANDOM), how, last_call, 0};
            CHECK_EQ(run_cancellable(pool, interrupted_task, &run), code_of_ending(how));
            check_and_free(&run.elements);
        }
    }
}

TEST(cancellation_and_exit_lose_nothing) {
    with_each_pool(check_endings);
}

static int compare_and_sort(const void *left, const void *right, void *calls) {
    if (atomic_fetch_add((atomic_int *)calls, 1) % 1000 == 0) check_sort(NULL, 600, 8, RANDOM);
    return compare_keys(left, right, NULL);
}

static int nested_task(void *arg) {
    const array *self = arg;
    atomic_int calls = 0;
    return bobbin_sort(NULL, self->bytes, self->count, self->size, compare_and_sort, &calls);
}

static void check_nesting(bobbin_pool *pool) {
    array self = make_array(3000, 8, RANDOM);
    CHECK_OK(run_cancellable(pool, nested_task, &self));
    check_stable_order(&self);
    check_and_free(&self);
}

TEST(nests) {
    with_each_pool(check_nesting);
}

static int compare_and_close(const void *left, const void *right, void *closed) {
    if (!atomic_exchange((atomic_bool *)closed, true))
        CHECK(bobbin_pool_shutdown(bobbin_current_pool(), BOBBIN_DRAIN, 0) != BOBBIN_INVALID);
    return compare_keys(left, right, NULL);
}

TEST(drain_lets_a_running_sort_finish) {
    bobbin_pool *pool = POOL(.cpus = 2);
    array self = make_array(5000, 8, RANDOM);
    atomic_bool closed = false;
    CHECK_OK(bobbin_sort(pool, self.bytes, self.count, self.size, compare_and_close, &closed));
    check_stable_order(&self);
    check_and_free(&self);
    bobbin_pool_destroy(pool);
}
