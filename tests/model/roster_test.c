/* The roster by itself, with a first table of one entry. */
#include "model.h"
#include "sync/lock.h"
#include "sync/roster.h"

enum { SOURCES = 5 };

typedef struct {
    roster_entry entry;
    atomic_flag8 has_work;
    bool is_made;
} source;

typedef struct {
    roster roster;
    lock guard;
    source sources[SOURCES], *busy;
    unsigned made;
} listing;

static bool source_has_work(roster_entry *entry) {
    return LOAD(&CONTAINER_OF(entry, source, entry)->has_work, seq_cst);
}

static void enlist(listing *self, source *each) {
    lock_take(&self->guard);
    bobbin__roster_enlist(&self->roster, &each->entry);
    lock_drop(&self->guard);
}

static source *add_source(listing *self) {
    source *added = &self->sources[self->made++];
    added->is_made = true;
    lock_take(&self->guard);
    REQUIRE(bobbin__roster_reserve(&self->roster));
    lock_drop(&self->guard);
    enlist(self, added);
    return added;
}

static void prune(void *arg) {
    listing *self = arg;
    lock_take(&self->guard);
    bobbin__roster_prune(&self->roster, source_has_work);
    lock_drop(&self->guard);
}

static void meet_the_busy_source(void *arg) {
    listing *self = arg;
    bool met = false;
    for (uint32_t index = roster_count(&self->roster); index--;) {
        source *each = CONTAINER_OF(roster_at(&self->roster, index), source, entry);
        REQUIRE(each && each->is_made);
        met |= each == self->busy;
    }
    REQUIRE(met);
}

static void come_and_go(void *arg) {
    listing *self = arg;
    while (self->made < SOURCES) {
        if (model_choose(2)) prune(self);
        STORE(&add_source(self)->has_work, model_choose(2), relaxed);
    }
    prune(self);
}

static void walk_beside_changes(void) {
    listing self = {0};
    for (unsigned idle = model_choose(3); idle--;) add_source(&self);
    self.busy = add_source(&self);
    STORE(&self.busy->has_work, true, relaxed);
    if (model_choose(2)) add_source(&self);
    TOGETHER(&self, come_and_go, meet_the_busy_source, meet_the_busy_source);
    bobbin__roster_free(&self.roster);
}

TEST(roster_reader_meets_an_entry_that_moves_as_the_table_grows) {
    model_check(walk_beside_changes, 20000);
}

static void publish_work(void *arg) {
    listing *self = arg;
    STORE(&self->busy->has_work, true, seq_cst);
    if (!roster_is_listed(&self->busy->entry)) enlist(self, self->busy);
}

static void prune_beside_publication(void) {
    listing self = {0};
    self.busy = add_source(&self);
    TOGETHER(&self, publish_work, prune, prune);
    meet_the_busy_source(&self);
    REQUIRE(roster_count(&self.roster) == 1 && roster_is_listed(&self.busy->entry));
    bobbin__roster_free(&self.roster);
}

TEST(roster_keeps_a_source_that_gets_work_during_a_prune) {
    model_check(prune_beside_publication, 5000);
}
