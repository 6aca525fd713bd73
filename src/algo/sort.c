/* A merge sort in passes. The array is cut into pieces of one length, a power of two. First each piece is sorted by
 * itself. Then each pass merges pairs of runs from one buffer into the other, and each piece of its output is made
 * by itself, from the stretches of the two runs that a binary search gives it. So every step is a flat parallel loop.
 *
 * Invariant: a pass never writes to what it reads. However it ends (cancelled, or by a comparator that exits its
 * thread), its input still holds every element once, and only has to be copied home. */
#include "algo/merge.h"
#include "algo/scratch.h"
#include "api/caller.h"
#include "base/compiler.h"
#include "bobbin.h"
#include "os/os.h"

#include <string.h>

#define SORT_SHORTEST_PIECE 256
#define SORT_LONGEST_PIECE 65536 /* bounds the time between looks at cancellation */
#define SORT_PIECES_PER_CPU 16
#define SORT_LARGEST_MOVED 128 /* larger elements are sorted by address, and then moved once */
#define SORT_FIRST_LOOK 16     /* neighbours compared before a whole loop looks for presorted input */
#define SORT_MIXED 1           /* the code that ends that loop */

/* Elements that passes move back and forth between two buffers. */
typedef struct {
    const ordering *order;
    size_t count;
    char *home;
    char *from, *to; /* `from` holds every element */
} sort_buffers;

typedef struct {
    bobbin_pool *pool;
    sort_buffers all;
    size_t length, pieces;
    size_t width;    /* of the runs that this pass merges */
    size_t *splits;  /* for each piece: how much of its pair's left run goes before it */
    bool descending; /* the first two elements were */
    int code;
} sort_job;

static void buffers_swap(sort_buffers *self) {
    char *filled = self->to;
    self->to = self->from;
    self->from = filled;
}

static void buffers_go_home(void *arg) {
    const sort_buffers *self = arg;
    if (self->from != self->home) memcpy(self->home, self->from, self->count * self->order->size);
}

/* Runs `body` over `count` items, whose cost is learnt for this comparator and this length of piece. */
static int sort_loop(sort_job *job, size_t count, bobbin_range_fn *body) {
    uintptr_t key = ((uintptr_t)job->all.order->compare + job->length) * 31 + (uintptr_t)body;
    return bobbin__for_keyed(job->pool, count, body, job, NULL, key);
}

/* ---- Sorting each piece ---- */

static void sort_serially(void *arg) {
    sort_buffers *self = arg;
    for (size_t width = 1; width < self->count; width *= 2) {
        bobbin__merge_pairs(self->order, self->to, self->from, self->count, width);
        buffers_swap(self);
    }
}

static int sort_pieces(void *arg, size_t begin, size_t end, unsigned slot) {
    const sort_job *job = arg;
    (void)slot;
    for (size_t first = begin * job->length; begin < end; begin++, first += job->length) {
        if (bobbin_cancelled()) return BOBBIN_CANCELLED;
        size_t offset = first * job->all.order->size;
        char *home = job->all.home + offset;
        sort_buffers piece = {job->all.order, MIN_OF(job->length, job->all.count - first), home, home,
                              job->all.to + offset};
        bobbin__os_guard(sort_serially, buffers_go_home, &piece);
        buffers_go_home(&piece);
    }
    return 0;
}

/* ---- Merging ---- */

/* The pair of runs that a piece of output comes from. Lengths are in elements. */
typedef struct {
    const char *left, *right;
    size_t left_count, right_count;
    size_t before; /* the pair's output that precedes the piece */
} run_pair;

static run_pair pair_of_piece(const sort_job *job, size_t piece) {
    size_t before = piece * job->length & (2 * job->width - 1);
    size_t first = piece * job->length - before;
    size_t left_count = MIN_OF(job->width, job->all.count - first);
    size_t right_count = MIN_OF(job->width, job->all.count - first - left_count);
    const char *left = job->all.from + first * job->all.order->size;
    return (run_pair){left, left + left_count * job->all.order->size, left_count, right_count, before};
}

static int find_splits(void *arg, size_t begin, size_t end, unsigned slot) {
    const sort_job *job = arg;
    const ordering *order = job->all.order;
    (void)slot;
    for (size_t piece = begin; piece < end; piece++) {
        run_pair pair = pair_of_piece(job, piece);
        size_t low = pair.before - MIN_OF(pair.before, pair.right_count);
        size_t high = MIN_OF(pair.before, pair.left_count);
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            const char *rival = pair.right + (pair.before - middle - 1) * order->size;
            if (out_of_order(order, pair.left + middle * order->size, rival)) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        job->splits[piece] = low;
    }
    return 0;
}

/* With an inconsistent comparator the searches may disagree, and give two pieces the same element. */
static void reconcile_splits(const sort_job *job) {
    for (size_t piece = 1; piece < job->pieces; piece++) {
        if (pair_of_piece(job, piece).before == 0) continue;
        size_t previous = job->splits[piece - 1];
        job->splits[piece] = MIN_OF(MAX_OF(job->splits[piece], previous), previous + job->length);
    }
}

static int merge_pieces(void *arg, size_t begin, size_t end, unsigned slot) {
    const sort_job *job = arg;
    size_t size = job->all.order->size;
    (void)slot;
    for (size_t piece = begin; piece < end; piece++) {
        if (bobbin_cancelled()) return BOBBIN_CANCELLED;
        run_pair pair = pair_of_piece(job, piece);
        size_t total = pair.left_count + pair.right_count;
        size_t through = MIN_OF(pair.before + job->length, total);
        size_t split = job->splits[piece];
        size_t next_split = through == total ? pair.left_count : job->splits[piece + 1];
        sorted_run left = {pair.left + split * size, pair.left + next_split * size};
        sorted_run right = {pair.right + (pair.before - split) * size, pair.right + (through - next_split) * size};
        bobbin__merge(job->all.order, job->all.to + piece * job->length * size, left, right);
    }
    return 0;
}

static int copy_pieces(void *arg, size_t begin, size_t end, unsigned slot) {
    const sort_job *job = arg;
    size_t offset = begin * job->length * job->all.order->size;
    size_t limit = MIN_OF(end * job->length, job->all.count) * job->all.order->size;
    (void)slot;
    memcpy(job->all.to + offset, job->all.from + offset, limit - offset);
    return 0;
}

static int sort_pass(sort_job *job, bobbin_range_fn *fill) {
    int code = sort_loop(job, job->pieces, fill);
    if (!code) buffers_swap(&job->all);
    return code;
}

static void sort_in_passes(void *arg) {
    sort_job *job = arg;
    int code = sort_loop(job, job->pieces, sort_pieces);
    for (job->width = job->length; !code && job->width < job->all.count; job->width *= 2) {
        code = sort_loop(job, job->pieces, find_splits);
        if (code) break;
        reconcile_splits(job);
        code = sort_pass(job, merge_pieces);
    }
    if (!code && job->all.from != job->all.home) code = sort_pass(job, copy_pieces);
    job->code = code;
}

static void sort_go_home(void *arg) {
    sort_job *job = arg;
    buffers_go_home(&job->all);
}

static size_t splits_bytes(const sort_job *job) {
    return (job->pieces * sizeof(size_t) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

static int sort_with_scratch(void *arg, char *scratch) {
    sort_job *job = arg;
    job->splits = (size_t *)(void *)scratch;
    job->all.to = scratch + splits_bytes(job);
    bobbin__os_guard(sort_in_passes, sort_go_home, job);
    sort_go_home(job);
    return job->code;
}

static int sort_by_value(sort_job *job) {
    size_t wanted = (size_t)SORT_PIECES_PER_CPU * bobbin__pool_cpus(job->pool);
    size_t length = SORT_SHORTEST_PIECE;
    while (length < SORT_LONGEST_PIECE && job->all.count / (2 * length) >= wanted) length *= 2;
    job->length = length;
    job->pieces = (job->all.count - 1) / length + 1;
    return bobbin__with_scratch(splits_bytes(job) + job->all.count * job->all.order->size, sort_with_scratch, job);
}

/* ---- Large elements ---- */

static int compare_by_address(const void *left, const void *right, void *arg) {
    const ordering *order = arg;
    return order->compare(*(char *const *)left, *(char *const *)right, order->arg);
}

/* Moves the element at sources[i] to position i, one cycle at a time. */
static void move_into_place(const sort_buffers *all, char **sources, char *spare) {
    size_t size = all->order->size;
    for (size_t start = 0; start < all->count; start++) {
        char *first = all->home + start * size;
        if (sources[start] == first) continue;
        memcpy(spare, first, size);
        for (char *hole = first, *source = NULL; source != first; hole = source) {
            char **entry = &sources[(size_t)(hole - all->home) / size];
            source = *entry;
            *entry = hole;
            memcpy(hole, source == first ? spare : source, size);
        }
    }
}

static int sort_by_address(void *arg, char *scratch) {
    const sort_job *job = arg;
    size_t count = job->all.count;
    ordering elements = *job->all.order;
    char **addresses = (char **)(void *)scratch;
    for (size_t i = 0; i < count; i++) addresses[i] = job->all.home + i * elements.size;
    ordering order = {sizeof(char *), compare_by_address, &elements};
    sort_job inner = {.pool = job->pool, .all = {&order, count, scratch, scratch, NULL}};
    int code = sort_by_value(&inner);
    if (!code) move_into_place(&job->all, addresses, (char *)(addresses + count));
    return code;
}

/* ---- Presorted input ---- */

static int check_direction(void *arg, size_t begin, size_t end, unsigned slot) {
    const sort_job *job = arg;
    const ordering order = *job->all.order;
    const char *element = job->all.home + begin * order.size;
    (void)slot;
    for (; begin < end; begin++, element += order.size)
        if (out_of_order(&order, element, element + order.size) != job->descending) return SORT_MIXED;
    return 0;
}

static ALWAYS_INLINE void swap_bytes(char *left, char *right, size_t size) {
    uint64_t spare;
    memcpy(&spare, left, size);
    memcpy(left, right, size);
    memcpy(right, &spare, size);
}

static int reverse_elements(void *arg, size_t begin, size_t end, unsigned slot) {
    const sort_job *job = arg;
    size_t size = job->all.order->size;
    char *left = job->all.home + begin * size;
    char *right = job->all.home + (job->all.count - begin) * size;
    (void)slot;
    for (; begin < end; begin++, left += size) {
        right -= size;
        size_t at = 0;
        for (; at + 8 <= size; at += 8) swap_bytes(left + at, right + at, 8);
        for (; at < size; at++) swap_bytes(left + at, right + at, 1);
    }
    return 0;
}

/* Deals with input that ascends, or strictly descends, from end to end. Returns SORT_MIXED for any other. */
static int sort_if_monotonic(sort_job *job) {
    size_t neighbours = job->all.count - 1;
    job->descending = out_of_order(job->all.order, job->all.home, job->all.home + job->all.order->size);
    int code = check_direction(job, 1, MIN_OF(neighbours, SORT_FIRST_LOOK), 0);
    if (!code && neighbours > SORT_FIRST_LOOK) code = sort_loop(job, neighbours, check_direction);
    if (!code && job->descending) code = sort_loop(job, job->all.count / 2, reverse_elements);
    return code;
}

static int sort_all(void *arg, size_t begin, size_t end, unsigned slot) {
    sort_job *job = arg;
    size_t size = job->all.order->size;
    (void)begin, (void)end, (void)slot;
    int code = sort_if_monotonic(job);
    if (code != SORT_MIXED) return code;
    if (size <= SORT_LARGEST_MOVED) return sort_by_value(job);
    return bobbin__with_scratch(job->all.count * sizeof(char *) + size, sort_by_address, job);
}

int bobbin_sort(bobbin_pool *pool, void *base, size_t count, size_t size,
                int (*compare)(const void *, const void *, void *arg), void *arg) {
    if ((!base && count != 0) || !size || !compare || !array_fits(count, size)) return BOBBIN_INVALID;
    int code = bobbin__caller_pool(&pool);
    if (code) return code;
    ordering order = {size, compare, arg};
    sort_job job = {.pool = pool, .all = {&order, count, base, base, NULL}};
    /* Inside a loop of one item the passes are accepted work, which a drain lets finish. */
    return bobbin_for(pool, count > 1, sort_all, &job, NULL);
}
