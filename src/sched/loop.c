/* A loop is a tree of forks, one leaf for each slot, whose leaves claim ranges until none is left.
 *
 * The indices are cut into parts, each with a cursor. A thread starts at the part that is its own by its number, so the
 * same data meets the same core from loop to loop, and then helps with the others. Ranges shrink as a part runs out, so
 * skewed work balances.
 *
 * A loop that was tiny when last measured is one part, and its fork is hidden: the caller pays for a push and a pop. It
 * still takes a small range first, so that if the loop has turned long, most of it is there when help arrives. */
#include "sched/arm.h"
#include "sched/cancel.h"
#include "sched/worker.h"

enum {
    LOOP_MOST_PARTS = 32,
    LOOP_TINY_NS = 2000, /* less than it costs to hand a range to another core and hear back */
    LOOP_LEAST_RANGE_NS = 2000,
    LOOP_MOST_RANGE_NS = 100000, /* bounds how late a failure or a cancel is noticed */
    LOOP_TRUSTED_CALLS = 31,
    LOOP_FIRST_SHARE = 8,
    LOOP_ALIGNMENT = 16, /* ranges of many cheap items end on whole vectors and cache lines */
};

typedef struct {
    OWN_LINE atomic_word next;
    size_t end;
} loop_part;

typedef struct {
    loop_scope scope;
    bobbin_range_fn *body;
    void *arg;
    size_t count, grain;
    size_t least, most; /* the range sizes to start from; `most` is 0 if the loop is too short to be worth timing */
    unsigned slots, part_count;
    seat *home;
    loop_memory *to_measure;
    bool tiny;
    loop_part parts[LOOP_MOST_PARTS];
} loop;

typedef struct {
    loop *whole;
    unsigned first, end;
} loop_slots;

static ALWAYS_INLINE size_t loop_aligned(size_t size) {
    return size >= 4 * LOOP_ALIGNMENT ? size / LOOP_ALIGNMENT * LOOP_ALIGNMENT : size;
}

static bool loop_is_stopped(loop *self, const context *where) {
    if (LIKELY(!bobbin__context_is_cancelled(where))) return false;
    failure_record(&self->scope.scope.code, BOBBIN_CANCELLED);
    return true;
}

static NOINLINE void loop_fail(loop *self, const context *where, int code) {
    failure_record(&self->scope.scope.code, code);
    scope_cancel(&self->scope.scope);
    if (!pool_is_forked(where->pool)) bobbin__handlers_fire(where->origin ? where->origin->where.pool : where->pool);
}

/* Claims about `size` items from `begin`, and runs them. Returns how many: 0 if another claimed first. */
static ALWAYS_INLINE size_t loop_run_range(loop *self, loop_part *part, size_t begin, size_t size, unsigned slot) {
    size_t left = part->end - begin;
    size = MAX_OF(loop_aligned(size), self->grain);
    if (size >= left || left - size < self->grain) size = left;
    uintptr_t expected = begin;
    if (!CAS(&part->next, &expected, begin + size, relaxed, relaxed)) return 0;
    int code = self->body(self->arg, begin, begin + size, slot);
    if (UNLIKELY(code)) loop_fail(self, &bobbin__self.frame->where, code);
    return size;
}

static size_t loop_run_tiny(loop *self) {
    const context *where = &bobbin__self.frame->where;
    loop_part *part = &self->parts[0];
    size_t size = self->count / LOOP_FIRST_SHARE;
    size_t done = 0;
    while (done != self->count && !loop_is_stopped(self, where)) {
        size_t ran = loop_run_range(self, part, done, size, 0);
        done += ran;
        if (!ran || (self->slots > 1 && !LOAD(&self->home->forks_hidden, relaxed) && !deque_size(&self->home->forks)))
            break;
        size = self->count > LOOP_FIRST_SHARE ? self->count / 2 : 1;
    }
    return done;
}

static size_t loop_run_parts(loop *self, unsigned slot) {
    const context *where = &bobbin__self.frame->where;
    worker *runner = bobbin__self.worker;
    unsigned parts = self->part_count;
    unsigned index = slot && parts > 1 ? 1 + (runner ? runner->index : slot) % (parts - 1) : 0;
    size_t shares = 2 * (size_t)((self->slots + parts - 1) / parts);
    size_t most = self->most;
    size_t done = 0;
    uint64_t last_ns = most ? bobbin__os_now_ns() : 0;
    for (unsigned visited = 0; visited < parts;) {
        loop_part *part = &self->parts[index];
        size_t begin = LOAD(&part->next, relaxed);
        if (begin == part->end) {
            visited++;
            index = index + 1 < parts ? index + 1 : 0;
            continue;
        }
        if (loop_is_stopped(self, where)) break;
        size_t size = MAX_OF((part->end - begin) / shares, self->least);
        size = loop_run_range(self, part, begin, most ? MIN_OF(size, most) : size, slot);
        done += size;
        if (!most || !size) continue;
        uint64_t now = bobbin__os_now_ns();
        if (now - last_ns > LOOP_MOST_RANGE_NS)
            most = size / 2 + 1;
        else if (now - last_ns < LOOP_MOST_RANGE_NS / 4 && most < SIZE_MAX / 4)
            most = MAX_OF(most, 4 * MIN_OF(size, most));
        last_ns = now;
    }
    return done;
}

static int loop_lead(void *arg) {
    loop *self = arg;
    uint64_t began_ns = self->to_measure ? bobbin__os_now_ns() : 0;
    size_t done = self->tiny ? loop_run_tiny(self) : 0;
    if (done != self->count) done += loop_run_parts(self, 0);
    if (self->to_measure && done) {
        uint64_t took_ns = bobbin__os_now_ns() - began_ns;
        self->to_measure->item_ns = (float)(took_ns + 1) / (float)done;
        self->to_measure->trusted_calls = self->tiny ? LOOP_TRUSTED_CALLS : took_ns < LOOP_MOST_RANGE_NS ? 3 : 0;
    }
    return 0;
}

static bool loop_has_work(loop *self) {
    for (unsigned i = self->part_count; i--;)
        if (LOAD(&self->parts[i].next, relaxed) != self->parts[i].end) return !scope_code(&self->scope.scope);
    return false;
}

static int loop_help(void *arg) {
    loop_slots *slots = arg;
    loop *self = slots->whole;
    if (slots->first == slots->end || !loop_has_work(self)) return 0;
    seat *home = slots->end - slots->first > 1 ? seat_if_any(bobbin__self.frame->where.pool) : NULL;
    if (!home) {
        loop_run_parts(self, slots->first);
        return 0;
    }
    unsigned middle = slots->first + (slots->end - slots->first) / 2;
    loop_slots halves[2] = {{self, slots->first, middle}, {self, middle, slots->end}};
    fork_plan plan;
    fork_prepare(&plan, home, FORK_OPEN, NULL);
    plan.a = plan.b.fn = loop_help;
    plan.a_arg = &halves[0];
    plan.b.arg = &halves[1];
    return bobbin__fork(&plan);
}

static size_t loop_items_in(float ns, float item_ns, size_t count) {
    return ns >= item_ns * (float)count ? count : (size_t)(ns / item_ns) + 1;
}

/* Sets how the loop is cut up, from what was measured of its body. */
static ALWAYS_INLINE void loop_plan(loop *self, loop_memory *memory, uintptr_t key) {
    if (memory && memory->key != key) *memory = (loop_memory){.key = key};
    float item_ns = memory ? memory->item_ns : 0;
    float whole_ns = item_ns * (float)self->count;
    self->to_measure = memory && memory->trusted_calls-- == 0 ? memory : NULL;
    if (self->to_measure) memory->trusted_calls = 0;
    self->tiny = item_ns > 0 && whole_ns < LOOP_TINY_NS;
    self->least = self->most = 1;
    self->part_count = self->tiny ? 1 : MIN_OF(self->slots, LOOP_MOST_PARTS);
    if (!self->tiny && item_ns > 0) {
        self->least = loop_items_in(LOOP_LEAST_RANGE_NS, item_ns, self->count);
        self->most = whole_ns < LOOP_MOST_RANGE_NS ? 0 : self->least;
    }
    size_t share = self->part_count > 1 ? self->count / self->part_count : 0;
    if (loop_aligned(share) >= self->grain) share = loop_aligned(share);
    for (unsigned i = 0; i < self->part_count; i++) {
        STORE(&self->parts[i].next, i * share, relaxed);
        self->parts[i].end = i + 1 < self->part_count ? (i + 1) * share : self->count;
    }
}

int bobbin__loop(bobbin_pool *pool, size_t count, bobbin_range_fn *body, void *arg, size_t grain, unsigned slots,
                 uintptr_t key) {
    loop self;
    self.body = body;
    self.arg = arg;
    self.count = count;
    self.grain = grain;
    size_t most_ranges = grain > 1 ? MAX_OF(count / grain, 1) : count;
    /* With no memory for a seat, the loop still runs, on the caller. */
    self.slots = seat_take(pool, &self.home) ? 1 : (unsigned)MIN_OF(slots, most_ranges);
    loop_memory *memory =
        self.home ? &self.home->loops[(uint64_t)key * 0x9e3779b97f4a7c15U >> 32 & (LOOP_MEMORIES - 1)] : NULL;
    loop_plan(&self, memory, key);

    frame own;
    frame_push_inherited(&own, pool);
    scope_init(&self.scope.scope, 0);
    self.scope.outer = own.where.loop;
    own.where.loop = &self.scope;

    loop_slots helpers = {&self, 1, self.slots};
    fork_plan plan;
    fork_prepare(&plan, self.home, self.slots == 1 ? FORK_SERIAL : self.tiny ? FORK_HIDDEN : FORK_OPEN, &own);
    plan.a = loop_lead;
    plan.a_arg = &self;
    plan.b.fn = loop_help;
    plan.b.arg = &helpers;
    int code = bobbin__fork(&plan);
    if (UNLIKELY(plan.stolen && self.tiny && memory)) memory->trusted_calls = 0;
    return code ? code : scope_code(&self.scope.scope);
}
