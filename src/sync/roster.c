#include "sync/roster.h"

#include <stdlib.h>

#ifndef ROSTER_FIRST_SIZE
#define ROSTER_FIRST_SIZE 8
#endif

bool bobbin__roster_reserve(roster *self) {
    roster_table *old = LOAD(&self->table, relaxed);
    if (!old || self->reserved == old->size) {
        uint32_t size = old ? 2 * old->size : ROSTER_FIRST_SIZE;
        roster_table *table = calloc(1, sizeof(roster_table) + size * sizeof(ATOMIC(roster_entry *)));
        if (!table) return false;
        table->size = size;
        table->older = old;
        /* Stale entries too: a reader's count may be older than this table. */
        for (uint32_t i = 0; old && i < old->size; i++)
            STORE(&table->entries[i], LOAD(&old->entries[i], relaxed), relaxed);
        STORE(&self->table, table, release);
    }
    self->reserved++;
    return true;
}

void bobbin__roster_enlist(roster *self, roster_entry *entry) {
    if (LOAD(&entry->listed, relaxed)) return;
    uint32_t count = LOAD(&self->count, relaxed);
    STORE(&LOAD(&self->table, relaxed)->entries[count], entry, release);
    /* Stands in for the push as the submitter's fence in crew.h, since only now can the work be found. */
    STORE(&self->count, count + 1, seq_cst);
    STORE(&entry->listed, true, relaxed);
}

void bobbin__roster_prune(roster *self, bool (*has_work)(roster_entry *)) {
    roster_table *table = LOAD(&self->table, relaxed);
    uint32_t count = LOAD(&self->count, relaxed);
    for (uint32_t index = count; index--;) {
        roster_entry *entry = LOAD(&table->entries[index], relaxed);
        if (has_work(entry)) continue;
        STORE(&entry->listed, false, seq_cst);
        if (has_work(entry)) {
            STORE(&entry->listed, true, relaxed);
            continue;
        }
        count--;
        STORE(&table->entries[index], LOAD(&table->entries[count], relaxed), release);
        /* A reader that sees the lower count, or the last place reused, also sees the move. */
        STORE(&self->count, count, release);
    }
}

void bobbin__roster_free(roster *self) {
    for (roster_table *table = LOAD(&self->table, relaxed), *older; table; table = older) {
        older = table->older;
        free(table);
    }
}
