/* Running totals, in rounds of a few blocks for each core, so that a block is still in cache when it is read again:
 *
 *     1. add up each block of the round by itself, in parallel
 *     2. combine those sums from left to right, which gives the total before each following block
 *     3. write the following blocks' outputs, in parallel
 *
 * The first block starts from the identity, so step 1 writes its outputs; the last one needs no sum. How blocks are
 * grouped into rounds does not change what is combined with what.
 *
 * Rejected: skipping step 1 for a block whose predecessor happens to have finished. It rounds differently. */
#include "algo/blocks.h"
#include "algo/scratch.h"
#include "api/caller.h"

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
    size_t round; /* blocks in a full round */
    char *total;  /* of the blocks combined so far */
    char *sums;   /* a value for each block of the round */
    size_t first; /* the block that sums[0] is for, in this step */
    bool writing; /* in step 3 */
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
        char *home = job->sums + i * job->value_size;
        void *value = value_open(&spare, home, job->writing ? home : job->value, job->value_size);
        bool final = job->writing || block == 0;
        int code = job->scan(job->arg, block_begin(&job->cut, block), block_end(&job->cut, block), value, final);
        if (code) return code;
        value_close(value, home, job->value_size);
    }
    return 0;
}

static int scan_step(scan_job *job, size_t first, size_t blocks, bool writing) {
    job->first = first;
    job->writing = writing;
    uintptr_t key = block_key(&job->cut, (uintptr_t)job->scan + writing);
    return bobbin__for_keyed(job->pool, blocks, scan_blocks, job, &job->options, key);
}

static void scan_combine_sums(const scan_job *job, size_t blocks) {
    for (size_t i = 0; i < blocks; i++) {
        char *sum = job->sums + i * job->value_size;
        if (job->first + i == 0) {
            copy_value(job->total, sum, job->value_size);
        } else {
            job->combine(job->arg, job->total, sum);
            copy_value(sum, job->total, job->value_size);
        }
    }
}

static int scan_rounds(void *arg) {
    scan_job *job = arg;
    size_t blocks = 0;
    for (size_t first = 0; first + 1 < job->cut.blocks; first += blocks) {
        blocks = MIN_OF(job->round, job->cut.blocks - 1 - first);
        int code = scan_step(job, first, blocks, false);
        if (code) return code;
        scan_combine_sums(job, blocks);
        code = scan_step(job, first + 1, blocks, true);
        if (code) return code;
    }
    copy_value(job->total, job->sums + (blocks - 1) * job->value_size, job->value_size);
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
    job->sums = scratch + job->value_size;
    /* Inside a loop of one item the steps are accepted work, which a drain lets finish. */
    int code = bobbin_for(job->pool, job->cut.count != 0, scan_all, job, &job->options);
    if (!code && job->cut.count != 0) copy_value(job->value, job->total, job->value_size);
    return code;
}

int bobbin_scan(bobbin_pool *pool, size_t count, void *value, size_t value_size,
                int (*scan)(void *arg, size_t begin, size_t end, void *value, bool final),
                void (*combine)(void *arg, void *left, const void *right), void *arg,
                const bobbin_loop_options *options) {
    if (!value || !value_size || !scan || !combine) return BOBBIN_INVALID;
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
    if (!array_fits(job.round + 1, value_size)) return BOBBIN_INVALID;
    return bobbin__with_scratch((job.round + 1) * value_size, scan_with_scratch, &job);
}
