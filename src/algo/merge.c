/* With a comparator behind a pointer, a plain merge spends its time on mispredicted branches and on waiting for each
 * answer before it can ask the next question. So answers here only feed arithmetic, and a merge works inwards from
 * both ends, which gives the processor two independent chains to overlap.
 *
 * As many steps as the shorter run has elements cannot leave either run, so they need no checks. Only an
 * inconsistent comparator can make the two ends take the same element; that shows afterwards, as cursors that have
 * crossed, and the elements are then copied as they were. */
#include "algo/merge.h"

#include "base/compiler.h"

#include <stdint.h>
#include <string.h>

/* From this many elements up, a merge first asks whether its runs overlap at all. */
#define MERGE_SHORTCUT_COUNT 32

typedef struct {
    sorted_run left, right; /* what is still to be taken */
    char *front, *back;     /* the room still to be filled */
} merge_cursors;

/* Compilers turn the conditional operator into a branch here. `mask` is all ones or zero. */
static ALWAYS_INLINE const char *merge_choose(uintptr_t mask, const char *if_ones, const char *if_zero) {
    return (const char *)((uintptr_t)if_zero ^ (((uintptr_t)if_zero ^ (uintptr_t)if_ones) & mask));
}

static ALWAYS_INLINE void merge_front(const ordering *order, merge_cursors *at, size_t size) {
    size_t right = out_of_order(order, at->left.begin, at->right.begin);
    memcpy(at->front, merge_choose(-right, at->right.begin, at->left.begin), size);
    at->front += size;
    at->left.begin += size * (1 - right);
    at->right.begin += size * right;
}

static ALWAYS_INLINE void merge_back(const ordering *order, merge_cursors *at, size_t size) {
    size_t left = out_of_order(order, at->left.end - size, at->right.end - size);
    at->back -= size;
    memcpy(at->back, merge_choose(-left, at->left.end, at->right.end) - size, size);
    at->left.end -= size * left;
    at->right.end = at->right.end - size + size * left;
}

static ALWAYS_INLINE bool merge_crossed(const merge_cursors *at) {
    return at->left.begin > at->left.end || at->right.begin > at->right.end;
}

static size_t run_bytes(sorted_run run) {
    return (size_t)(run.end - run.begin);
}

static void copy_runs(char *to, sorted_run first, sorted_run second) {
    memcpy(to, first.begin, run_bytes(first));
    memcpy(to + run_bytes(first), second.begin, run_bytes(second));
}

static bool copy_if_apart(const ordering *order, char *to, sorted_run left, sorted_run right) {
    if (left.begin == left.end || right.begin == right.end ||
        !out_of_order(order, left.end - order->size, right.begin)) {
        copy_runs(to, left, right);
        return true;
    }
    if (!out_of_order(order, left.begin, right.end - order->size)) return false;
    copy_runs(to, right, left);
    return true;
}

static ALWAYS_INLINE void merge_sized(const ordering *order, char *to, sorted_run left, sorted_run right, size_t size) {
    merge_cursors at = {left, right, to, to + run_bytes(left) + run_bytes(right)};
    for (size_t safe; (safe = MIN_OF(run_bytes(at.left), run_bytes(at.right))) != 0;) {
        for (const char *stop = at.front + safe; at.front != stop;) {
            merge_front(order, &at, size);
            merge_back(order, &at, size);
        }
        if (UNLIKELY(merge_crossed(&at))) {
            copy_runs(to, left, right);
            return;
        }
    }
    copy_runs(at.front, at.left, at.right);
}

/* Two runs of the same length take a fixed number of steps, and leave one element that needs no question. */
static ALWAYS_INLINE void merge_equal_runs(const ordering *order, char *to, sorted_run left, sorted_run right,
                                           size_t size) {
    merge_cursors at = {left, right, to, to + 2 * run_bytes(left)};
    merge_front(order, &at, size);
    while (at.front + size != at.back) {
        merge_back(order, &at, size);
        merge_front(order, &at, size);
    }
    if (UNLIKELY(merge_crossed(&at))) {
        copy_runs(to, left, right);
    } else {
        memcpy(at.front, merge_choose(-(uintptr_t)(at.left.begin == at.left.end), at.right.begin, at.left.begin), size);
    }
}

static ALWAYS_INLINE void merge_full_pairs(const ordering *order, char *to, const char *from, size_t pairs,
                                           size_t width, size_t size) {
    size_t bytes = width * size;
    for (; pairs != 0; pairs--, from += 2 * bytes, to += 2 * bytes) {
        sorted_run left = {from, from + bytes};
        sorted_run right = {left.end, left.end + bytes};
        if (2 * width < MERGE_SHORTCUT_COUNT || !copy_if_apart(order, to, left, right))
            merge_equal_runs(order, to, left, right, size);
    }
}

/* Adds the element size as a last argument: a constant for the usual sizes, so that elements move in registers. */
#define CALL_WITH_SIZE(function, order, ...)                                                                           \
    ((order)->size == 8    ? function(order, __VA_ARGS__, 8)                                                           \
     : (order)->size == 4  ? function(order, __VA_ARGS__, 4)                                                           \
     : (order)->size == 16 ? function(order, __VA_ARGS__, 16)                                                          \
                           : function(order, __VA_ARGS__, (order)->size))

void bobbin__merge(const ordering *order, char *to, sorted_run left, sorted_run right) {
    if (!copy_if_apart(order, to, left, right)) CALL_WITH_SIZE(merge_sized, order, to, left, right);
}

void bobbin__merge_pairs(const ordering *order, char *to, const char *from, size_t count, size_t width) {
    size_t pairs = count / (2 * width);
    CALL_WITH_SIZE(merge_full_pairs, order, to, from, pairs, width);
    size_t done = pairs * 2 * width;
    if (done == count) return;
    sorted_run left = {from + done * order->size, from + MIN_OF(done + width, count) * order->size};
    bobbin__merge(order, to + done * order->size, left, (sorted_run){left.end, from + count * order->size});
}
