/* Folds each block by itself, in parallel, and then combines the blocks' values from left to right. */
#include "algo/blocks.h"
#include "algo/scratch.h"
#include "api/caller.h"
#include "core/settings.h"

#define REDUCE_FEWEST_BLOCKS 16
#define REDUCE_MOST_BLOCKS 256
#define REDUCE_MOST_BLOCKS_WITH_GRAIN 4096

typedef struct {
    bobbin_pool *pool;
    unsigned slots;
    block_cut cut;
    void *value; /* the identity, until the very end */
    size_t value_size;
    int (*fold)(void *arg, size_t begin, size_t end, void *value);
    void (*combine)(void *arg, void *left, const void *right);
    void *arg;
    char *partials; /* a value for each block */
} reduce_job;

/* A quarter of the square root of `count`, within limits. Few items may be long ones, and need enough blocks to share
 * out; many may be cheap ones, and each block costs two calls. */
static size_t reduce_blocks_wanted(size_t count) {
    size_t blocks = REDUCE_FEWEST_BLOCKS;
    while (blocks < REDUCE_MOST_BLOCKS && 64 * blocks * blocks <= count) blocks *= 2;
    return blocks;
}

static int fold_blocks(void *arg, size_t begin, size_t end, unsigned slot) {
    const reduce_job job = *(reduce_job *)arg;
    private_value spare;
    (void)slot;
    for (size_t block = begin; block < end; block++) {
        if (block != begin && bobbin_cancelled()) return BOBBIN_CANCELLED;
        char *home = job.partials + block * job.value_size;
        void *value = value_open(&spare, home, job.value, job.value_size);
        int code = job.fold(job.arg, block_begin(&job.cut, block), block_end(&job.cut, block), value);
        if (code) return code;
        value_close(value, home, job.value_size);
    }
    return 0;
}

static int reduce_with_scratch(void *arg, char *partials) {
    reduce_job *job = arg;
    job->partials = partials;
    bobbin_loop_options options = {.slots = job->slots};
    uintptr_t key = block_key(&job->cut, (uintptr_t)job->fold);
    int code = bobbin__for_keyed(job->pool, job->cut.blocks, fold_blocks, job, &options, key);
    if (code || job->cut.blocks == 0) return code;
    for (size_t block = 1; block < job->cut.blocks; block++)
        job->combine(job->arg, partials, partials + block * job->value_size);
    copy_value(job->value, partials, job->value_size);
    return 0;
}

int bobbin_reduce(bobbin_pool *pool, size_t count, void *value, size_t value_size,
                  int (*fold)(void *arg, size_t begin, size_t end, void *value),
                  void (*combine)(void *arg, void *left, const void *right), void *arg,
                  const bobbin_loop_options *options) {
    if (options && !RESERVED_IS_ZERO(options)) return BOBBIN_INVALID;
    size_t grain = options ? options->grain : 0;
    block_cut cut = cut_into_blocks(count, grain ? REDUCE_MOST_BLOCKS_WITH_GRAIN : reduce_blocks_wanted(count), grain);
    if (!value || !value_size || !fold || !combine || !array_fits(cut.blocks + 1, value_size)) return BOBBIN_INVALID;
    reduce_job job = {pool, options ? options->slots : 0, cut, value, value_size, fold, combine, arg, NULL};
    return bobbin__with_scratch(cut.blocks * value_size, reduce_with_scratch, &job);
}
