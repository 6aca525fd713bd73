/* Running totals, in rounds of a few blocks for each core, so that a block is still in cache when it is read again:
 *
 *     1. add up each block of the round by itself, in parallel
 *     2. combine those sums from left to right, which gives the total before each block
 *     3. write the blocks' outputs, in parallel
 *
 * The very first block starts from the identity, so step 1 writes its outputs; the very last needs no sum. No block is
 * read after it is written, so a scan may be in place. How blocks are grouped into rounds does not change what is
 * combined with what.
 *
 * Rejected: skipping step 1 for a block whose predecessor happens to have finished. It rounds differently. */
#include "algo/blocks.h"
#include "algo/scratch.h"
#include "api/caller.h"
#include "core/settings.h"

#define SCAN_BLOCK_LENGTH 8192
#define SCAN_MOST_SUMS 4096
#define SCAN_ROUND_LENGTH_PER_CPU 131072
#define SCAN_ROUND_BLOCKS_PER_CPU 4

typedef struct {
    bobbin_pool *pool;
    bobbin_loop_options options;
    block_cut cut;
    void *value; /* the identity, until the very end */
    size_t value_size;
    int (*scan)(void *arg, size_t begin, size_t end, void *value, bool final);
    void (*combine)(void *arg, void *left, const void *right);
    void *arg;
    size_t round;      /* blocks in a full round */
    char *total;       /* of the blocks combined so far */
    char *values;      /* one more than a round has blocks */
    size_t first;      /* this step's first block */
    char *step_values; /* and its value */
    bool writing;      /* in step 3 */
} scan_job;

/* One more than a power of two, since each parallel step leaves one block out. */
static size_t scan_blocks_wanted(size_t count) {
    if (count < 2 * SCAN_BLOCK_LENGTH) return 1;
    size_t sums = 2;
    while (sums < SCAN_MOST_SUMS && 2 * sums * SCAN_BLOCK_LENGTH <= count) sums *= 2;
    return sums + 1;
}

static int scan_blocks(void *arg, size_t begin, size_t end, unsigned slot) {
    const scan_job *job = arg;
    private_value spare;
    (void)slot;
    for (size_t i = begin; i < end; i++) {
        if (i != begin && bobbin_cancelled()) return BOBBIN_CANCELLED;
        size_t block = job->first + i;
        char *home = job->step_values + i * job->value_size;
        void *value = value_open(&spare, home, job->writing ? home : job->value, job->value_size);
        bool final = job->writing || block == 0;
        int code = job->scan(job->arg, block_begin(&job->cut, block), block_end(&job->cut, block), value, final);
        if (code) return code;
        value_close(value, home, job->value_size);
    }
    return 0;
}

/* Runs a step on the blocks `begin <= block < end`, the first of which has the value `values`. */
static int scan_step(scan_job *job, size_t begin, size_t end, char *values, bool writing) {
    job->first = begin;
    job->step_values = values;
    job->writing = writing;
    uintptr_t key = block_key(&job->cut, (uintptr_t)job->scan + writing);
    return bobbin__for_keyed(job->pool, end - begin, scan_blocks, job, &job->options, key);
}

/* Writes the outputs of the blocks `begin <= block < end`. Each has its sum in `values` one place after the total
 * before it, and the two then become the total before the next. */
static int scan_round(scan_job *job, size_t begin, size_t end) {
    size_t size = job->value_size;
    size_t summed_end = MIN_OF(end, job->cut.blocks - 1);
    int code;
    if (begin == 1) {
        code = scan_step(job, 0, summed_end, job->values, false);
        if (!code) copy_value(job->total, job->values, size);
    } else {
        copy_value(job->values, job->total, size);
        code = scan_step(job, begin, summed_end, job->values + size, false);
    }
    if (code) return code;
    for (size_t i = 1; i <= summed_end - begin; i++) {
        job->combine(job->arg, job->total, job->values + i * size);
        copy_value(job->values + i * size, job->total, size);
    }
    return scan_step(job, begin, end, job->values, true);
}

static int scan_rounds(scan_job *job) {
    size_t blocks = 0;
    for (size_t begin = 1; begin < job->cut.blocks; begin += blocks) {
        blocks = MIN_OF(job->round, job->cut.blocks - begin);
        int code = scan_round(job, begin, begin + blocks);
        if (code) return code;
    }
    copy_value(job->total, job->values + (blocks - 1) * job->value_size, job->value_size);
    return 0;
}

static int scan_all(void *arg, size_t begin, size_t end, unsigned slot) {
    scan_job *job = arg;
    (void)begin, (void)end, (void)slot;
    if (job->cut.blocks > 1) return scan_rounds(job);
    copy_value(job->total, job->value, job->value_size);
    return job->scan(job->arg, 0, job->cut.count, job->total, true);
}

static int scan_with_scratch(void *arg, char *scratch) {
    scan_job *job = arg;
    job->total = scratch;
    job->values = scratch + job->value_size;
    /* Inside a loop of one item the steps are accepted work, which a drain lets finish. */
    int code = bobbin_for(job->pool, job->cut.count != 0, scan_all, job, &job->options);
    if (!code && job->cut.count != 0) copy_value(job->value, job->total, job->value_size);
    return code;
}

int bobbin_scan(bobbin_pool *pool, size_t count, void *value, size_t value_size,
                int (*scan)(void *arg, size_t begin, size_t end, void *value, bool final),
                void (*combine)(void *arg, void *left, const void *right), void *arg,
                const bobbin_loop_options *options) {
    if (!value || !value_size || !scan || !combine || (options && !RESERVED_IS_ZERO(options))) return BOBBIN_INVALID;
    int code = bobbin__caller_pool(&pool);
    if (code) return code;
    size_t grain = options ? options->grain : 0;
    scan_job job = {
        .pool = pool, .value = value, .value_size = value_size, .scan = scan, .combine = combine, .arg = arg};
    job.options.slots = options ? options->slots : 0;
    job.cut = cut_into_blocks(count, grain ? SCAN_MOST_SUMS + 1 : scan_blocks_wanted(count), grain);
    if (job.cut.blocks > 1) {
        size_t each = SCAN_ROUND_LENGTH_PER_CPU / MAX_OF(job.cut.length, SCAN_BLOCK_LENGTH);
        job.round = MIN_OF(MAX_OF(each, SCAN_ROUND_BLOCKS_PER_CPU) * bobbin__pool_cpus(pool), job.cut.blocks - 1);
    }
    if (!array_fits(job.round + 2, value_size)) return BOBBIN_INVALID;
    return bobbin__with_scratch((job.round + 2) * value_size, scan_with_scratch, &job);
}
