/* Loops, sorting, reduction, scans and pipelines. Part of all.h. */

#ifdef HAS_FOR
static float *loop_values;
static size_t loop_passes;

static SAME_CODE int add_one(void *arg, size_t begin, size_t end, unsigned slot) {
    (void)slot;
    float *values = (float *)arg;
    for (size_t i = begin; i < end; i++) values[i] += 1;
    return 0;
}

static void loop_once(size_t count) {
    peer_for(count, add_one, loop_values);
    loop_passes++;
}

static void loop(size_t count) {
    loop_values = ALLOCATE(float, count);
    loop_passes = 0;
    report("ns", ns_per_call(loop_once, count));
    for (size_t i = 0; i < count; i++) REQUIRE((size_t)loop_values[i] == loop_passes);
    free(loop_values);
}
#endif

#ifdef HAS_SORT
static SAME_CODE int compare_keys(const void *left, const void *right, void *arg) {
    (void)arg;
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void sort(size_t count) {
    compare_fn *volatile by_pointer = compare_keys;
    uint64_t *keys = ALLOCATE(uint64_t, count), checksum = 0;
    for (size_t i = 0; i < count; i++) checksum += keys[i] = churn(i, 3);
    uint64_t start = now_ns();
    peer_sort(keys, count, by_pointer);
    report("ms", (double)(now_ns() - start) / MS);
    for (size_t i = 0; i < count; i++) checksum -= keys[i];
    for (size_t i = 1; i < count; i++) REQUIRE(keys[i - 1] < keys[i]);
    REQUIRE(checksum == 0);
    free(keys);
}
#endif

#ifdef HAS_REDUCE
static uint32_t *terms;
static uint64_t terms_total;

static void make_terms(size_t count) {
    if (terms) return;
    terms = ALLOCATE(uint32_t, count);
    for (size_t i = 0; i < count; i++) terms_total += terms[i] = (uint32_t)churn(i, 2);
}

static SAME_CODE int add_terms(void *arg, size_t begin, size_t end, void *total) {
    (void)arg;
    uint64_t sum = 0;
    for (size_t i = begin; i < end; i++) sum += terms[i];
    *(uint64_t *)total += sum;
    return 0;
}

static void reduce_once(size_t count) {
    REQUIRE(peer_reduce(count, add_terms) == terms_total);
}

static void reduce(size_t count) {
    make_terms(count);
    report("ns", ns_per_call(reduce_once, count));
}
#endif

#ifdef HAS_SCAN
static uint64_t *running_totals;

static SAME_CODE int scan_terms(void *arg, size_t begin, size_t end, void *total, bool final) {
    if (!final) return add_terms(arg, begin, end, total);
    uint64_t sum = *(uint64_t *)total;
    for (size_t i = begin; i < end; i++) running_totals[i] = sum += terms[i];
    *(uint64_t *)total = sum;
    return 0;
}

static void scan_once(size_t count) {
    REQUIRE(peer_scan(count, scan_terms) == terms_total);
}

static void scan(size_t count) {
    make_terms(count);
    running_totals = ALLOCATE(uint64_t, count);
    report("ns", ns_per_call(scan_once, count));
    for (size_t i = 0; i < count; i++) REQUIRE(running_totals[i] == (i ? running_totals[i - 1] : 0) + terms[i]);
    free(running_totals);
}
#endif

#ifdef HAS_PIPELINE
/* Items are the numbers from 1; the middle stage doubles them. */
static struct OWN_CACHE_LINE stage_count { size_t items; } to_make, made, written, stage_rounds;

static int make_item(void *arg, void **item) {
    (void)arg;
    if (made.items < to_make.items) *item = as_arg(++made.items);
    return 0;
}

static int transform_item(void *arg, void **item) {
    (void)arg;
    churn(as_number(*item), stage_rounds.items);
    *item = as_arg(2 * as_number(*item));
    return 0;
}

static int write_item(void *arg, void **item) {
    (void)arg;
    written.items++;
    REQUIRE(as_number(*item) == 2 * written.items);
    return 0;
}

static void pipeline_once(size_t count) {
    to_make.items = count;
    made.items = written.items = 0;
    peer_pipeline(make_item, transform_item, write_item);
    REQUIRE(written.items == count);
}

static void time_pipeline(size_t count, size_t rounds) {
    stage_rounds.items = rounds;
    report_ns_per_task(pipeline_once, count);
}

static void pipeline_light(size_t count) {
    time_pipeline(count, 50);
}

static void pipeline_heavy(size_t count) {
    time_pipeline(count, 5000);
}
#endif
