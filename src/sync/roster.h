/* The sources that may have work, so that a search costs nothing for the many that have none.
 *
 * Invariant: a source with work is on the roster, or its owner is about to put it there.
 *
 *     owner                              pruner, under the lock
 *     1. publish work                    1. clear `listed`
 *     2. read `listed`                   2. look for work
 *     3. if clear, lock and enlist       3. if there is none, remove the entry; else set `listed` again
 *
 * All sequentially consistent, so one side sees the other's step 1.
 *
 * Readers take no lock. A removal fills its gap with the last entry, so entries only move down, and a reader that walks
 * down meets every entry that is there throughout. It may also meet one twice, or one that has left; so entries live as
 * long as the roster. Calls that change the roster need the caller's lock. */
#ifndef BOBBIN_SYNC_ROSTER_H
#define BOBBIN_SYNC_ROSTER_H

#include "base/atomics.h"

#include <stddef.h>

/* All zero is off the roster. */
typedef struct {
    atomic_flag8 listed;
} roster_entry;

typedef struct roster_table {
    uint32_t size;
    struct roster_table *older; /* kept, since a reader may still be using it */
    ATOMIC(roster_entry *) entries[];
} roster_table;

/* All zero is empty. */
typedef struct {
    atomic_u32 count;
    ATOMIC(roster_table *) table;
    uint32_t reserved;
} roster;

/* Makes room for one more source, so that enlisting cannot fail. */
bool bobbin__roster_reserve(roster *self);
void bobbin__roster_enlist(roster *self, roster_entry *entry);
void bobbin__roster_prune(roster *self, bool (*has_work)(roster_entry *));
void bobbin__roster_free(roster *self);

static inline bool roster_is_listed(roster_entry *entry) {
    return LOAD(&entry->listed, seq_cst);
}

static inline uint32_t roster_count(roster *self) {
    return LOAD(&self->count, seq_cst);
}

/* `index` is below a count that the caller has read. */
static inline roster_entry *roster_at(roster *self, uint32_t index) {
    /* These pair with the stores in roster.c, and publish the table and the source. */
    return LOAD(&LOAD(&self->table, acquire)->entries[index], acquire);
}

#endif
