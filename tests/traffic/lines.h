/* Who last wrote each cache line. Only atomic accesses are seen. */
#ifndef BOBBIN_TESTS_TRAFFIC_LINES_H
#define BOBBIN_TESTS_TRAFFIC_LINES_H

#include <stdbool.h>

typedef struct {
    unsigned long transfers; /* writes to a line that another thread wrote last */
    unsigned long busiest_transfers;
    unsigned busiest_writers;
    unsigned long loads; /* by all but the main thread */
} traffic;

/* Counts an access, spends its time, and returns `address`. */
void *lines_touch(void *address, bool writes);
/* The counts since the last call. */
traffic lines_take_counts(void);

#endif
