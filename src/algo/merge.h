/* The serial parts of the sort. A run is a sorted stretch of elements.
 *
 * Each of these only reads `from`, and writes every element to `to` exactly once, whatever `compare` answers. */
#ifndef BOBBIN_ALGO_MERGE_H
#define BOBBIN_ALGO_MERGE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t size; /* of an element */
    int (*compare)(const void *, const void *, void *arg);
    void *arg;
} ordering;

typedef struct {
    const char *begin, *end;
} sorted_run;

/* Must `right` go before `left`? Equal elements keep their order because this is the only question ever asked. */
static inline bool out_of_order(const ordering *order, const char *left, const char *right) {
    return order->compare(left, right, order->arg) > 0;
}

void bobbin__merge(const ordering *order, char *to, sorted_run left, sorted_run right);

/* Takes `count` elements in runs of `width`, of which the last may be short, and merges the runs in pairs. */
void bobbin__merge_pairs(const ordering *order, char *to, const char *from, size_t count, size_t width);

#endif
