#include "lines.h"

#include "base/compiler.h"
#include "check.h"
#include "cores.h"

#include <string.h>

/* Cores beyond this many share marks, which blurs only the cost of their accesses and the number of writers. */
enum { MARKS = 72, MOST_LINES = 1 << 15 };

typedef struct {
    uintptr_t number;
    unsigned last_writer, writers, transfers;
    bool has_written[MARKS], has_copy[MARKS];
} line;

static line lines[MOST_LINES];
static unsigned line_count;
static traffic counts;

static line *line_at(const void *address) {
    uintptr_t number = (uintptr_t)address / CACHE_LINE;
    size_t index = (size_t)(number * 0x9e3779b97f4a7c15U >> 32) % MOST_LINES;
    while (lines[index].number && lines[index].number != number) index = (index + 1) % MOST_LINES;
    if (!lines[index].number) CHECK_THAT(++line_count, <, MOST_LINES);
    lines[index].number = number;
    return &lines[index];
}

static void note_write(line *self, unsigned writer) {
    if (self->writers && self->last_writer != writer) {
        self->transfers++;
        counts.transfers++;
    }
    self->last_writer = writer;
    self->writers += !self->has_written[writer % MARKS];
    self->has_written[writer % MARKS] = true;
    memset(self->has_copy, 0, sizeof self->has_copy);
    if (self->transfers < counts.busiest_transfers) return;
    counts.busiest_transfers = self->transfers;
    counts.busiest_writers = self->writers;
}

void *lines_touch(void *address, bool writes) {
    if (!core_is_simulated()) return address;
    unsigned core = core_index();
    line *touched = line_at(address);
    bool misses = touched->writers && (writes ? touched->last_writer != core : !touched->has_copy[core % MARKS]);
    if (writes) note_write(touched, core);
    counts.loads += !writes && core;
    touched->has_copy[core % MARKS] = true;
    core_spend(misses ? MISS_NS : HIT_NS);
    return address;
}

traffic lines_take_counts(void) {
    traffic taken = counts;
    counts = (traffic){0};
    line_count = 0;
    memset(lines, 0, sizeof lines);
    return taken;
}
