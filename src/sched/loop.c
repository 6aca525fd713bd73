/* A loop is a tree of forks, one leaf for each slot, whose leaves claim ranges until none is left.
 *
 * The indices are cut into parts, each with a cursor. A thread starts at the part that is its own by its number, so the
 * same data meets the same core from loop to loop, and then helps with the others. Ranges shrink as a part runs out, so
 * skewed work balances. In a loop of microseconds, moving data between cores would cost more than it gains; there each
 * part is one range, and the caller's is longer by the time that help has lately taken to come and go.
 *
 * A loop that was tiny when last measured is one part, and its fork is hidden: the caller pays for a push and a pop. It
 * still takes only its share at first, so that if the loop has turned long, the rest is there when help arrives. */
#include "sched/arm.h"
#include "sched/cancel.h"
#include "sched/worker.h"

enum {
    LOOP_MOST_PARTS = 32,
    LOOP_TINY_NS = 2000, /* less than it costs to hand a range to another core and hear back */
    LOOP_LEAST_RANGE_NS = 8000,
    LOOP_MOST_RANGE_NS = 100000, /* bounds how late a failure or a cancel is noticed */
    LOOP_MOST_HEAD_START_NS = 3000,
    LOOP_HEAD_START_STEP_NS = 40,
    LOOP_TRUSTED_CALLS = 15,
    LOOP_TRUSTED_TINY_CALLS = 63,
    LOOP_ALIGNMENT = 16, /* ranges of many cheap items end on whole vectors and cache lines */
};

typedef struct {
    OWN_LINE atomic_word next;
    size_t end;
} loop_part;

typedef struct {
    struct loop *whole;
    unsigned first, end;
} loop_slots;

typedef struct loop {
    fork_plan fork;
    loop_slots helpers;
    loop_scope scope;
    bobbin_range_fn *body;
    void *arg;
    size_t grain;
    size_t least, most; /* the range sizes to start from; `most` is 0 if the loop is too short to be worth timing */
    unsigned slots, part_count;
    bool tiny, one_range_each;

    /* The caller's alone. */
    OWN_LINE size_t count;
    size_t first_range;
    uint64_t began_ns;
    loop_memory *to_measure;
    loop_part parts[LOOP_MOST_PARTS];
} loop;

static ALWAYS_INLINE size_t loop_aligned(size_t size) {
    return size >= (size_t)4 * LOOP_ALIGNMENT ? size / LOOP_ALIGNMENT * LOOP_ALIGNMENT : size;
}

/* A forked child stops too, since its parent runs the rest. */
static ALWAYS_INLINE bool loop_is_stopped(loop *self, const context *where) {
    uint32_t attention = pool_attention(where->pool) & (ATTEND_DISCARD | ATTEND_FORKED);
    bool stands_alone = !self->scope.outer && !where->origin;
    if (LIKELY(!attention &&
               !(stands_alone ? scope_is_cancelled(&self->scope.scope) : bobbin__context_is_cancelled(where))))
        return false;
    failure_record(&self->scope.scope.code, attention & ATTEND_FORKED ? BOBBIN_CLOSED : BOBBIN_CANCELLED);
    return true;
}

bobbin_pool *bobbin__context_root_pool(const context *where) {
    if (where->origin) return where->origin->where.pool;
    loop_scope *outermost = where->loop;
    while (outermost && outermost->outer) outermost = outermost->outer;
    return outermost ? CONTAINER_OF(outermost, loop, scope)->fork.own_frame->where.pool : where->pool;
}

NOINLINE void bobbin__loop_fail(const context *where, int code) {
    failure_record(&where->loop->scope.code, code);
    scope_cancel(&where->loop->scope);
    if (!pool_is_forked(where->pool)) bobbin__handlers_fire(bobbin__context_root_pool(where));
}

static ALWAYS_INLINE void loop_call(loop *self, const context *where, size_t begin, size_t end, unsigned slot) {
    int code = self->body(self->arg, begin, end, slot);
    if (UNLIKELY(code)) bobbin__loop_fail(where, code);
}

/* Rounds a range of about `size` items, out of `left`, so that neither it nor the rest is below the grain. */
static ALWAYS_INLINE size_t loop_fit(const loop *self, size_t size, size_t left) {
    if (size < left) size = MAX_OF(loop_aligned(size), self->grain);
    return size >= left || left - size < self->grain ? left : size;
}

/* Claims about `size` items from `begin`, and runs them. Returns how many: 0 if another claimed first. */
static ALWAYS_INLINE size_t loop_run_range(loop *self, const context *where, loop_part *part, size_t begin, size_t size,
                                           unsigned slot) {
    size = loop_fit(self, size, part->end - begin);
    uintptr_t expected = begin;
    if (!CAS(&part->next, &expected, begin + size, relaxed, relaxed)) return 0;
    loop_call(self, where, begin, begin + size, slot);
    return size;
}

/* Returns the largest range to take next, given how long the last one took. */
static size_t loop_pace(size_t most, size_t size, uint64_t *last_ns) {
    uint64_t took_ns = bobbin__os_now_ns() - *last_ns;
    *last_ns += took_ns;
    if (took_ns > LOOP_MOST_RANGE_NS) return size / 2 + 1;
    return took_ns < LOOP_MOST_RANGE_NS / 4 && most < SIZE_MAX / 4 ? MAX_OF(most, 4 * MIN_OF(size, most)) : most;
}

/* Goes round the parts from `lowest` up, starting at `index`. Returns how many items it ran. */
static size_t loop_run_parts(loop *self, const context *where, unsigned slot, unsigned index, unsigned lowest) {
    unsigned parts = self->part_count;
    size_t shares = self->slots <= parts ? 2 : 2 * (size_t)((self->slots + parts - 1) / parts);
    size_t most = self->most;
    size_t done = 0;
    uint64_t last_ns = most ? bobbin__os_now_ns() : 0;
    for (unsigned unvisited = parts - lowest; unvisited;) {
        loop_part *part = &self->parts[index];
        size_t begin = LOAD(&part->next, relaxed);
        if (begin == part->end) {
            unvisited--;
            index = index + 1 < parts ? index + 1 : lowest;
            continue;
        }
        if (loop_is_stopped(self, where)) break;
        size_t size = MAX_OF((part->end - begin) / shares, self->least);
        size = loop_run_range(self, where, part, begin, most ? MIN_OF(size, most) : size, slot);
        done += size;
        if (most && size) most = loop_pace(most, size, &last_ns);
    }
    return done;
}

static ALWAYS_INLINE bool loop_is_tiny(const loop *self, float item_ns) {
    return item_ns > 0 && item_ns * (float)self->count < LOOP_TINY_NS;
}

static void loop_remember(loop *self, size_t done) {
    if (!self->to_measure || !done) return;
    uint64_t now = bobbin__os_now_ns();
    uint64_t took_ns = now - MIN_OF(self->began_ns, now); /* a discount may be more than the whole */
    float item_ns = self->to_measure->item_ns = (float)(took_ns + 1) / (float)done;
    /* A tiny loop that seems to have grown may only have been interrupted. */
    unsigned if_tiny = loop_is_tiny(self, item_ns) ? LOOP_TRUSTED_TINY_CALLS : 0;
    self->to_measure->trusted_calls = self->tiny ? if_tiny : self->most ? 0 : LOOP_TRUSTED_CALLS;
}

void bobbin__loop_discount(uint64_t ns) {
    frame *own = bobbin__self.frame;
    loop *self = CONTAINER_OF(own->where.loop, loop, scope);
    if (own == self->fork.own_frame && self->to_measure) self->began_ns += ns;
}

/* The caller's share of a loop in which each part is one range. */
static void loop_lead_short(loop *self, const context *where) {
    if (loop_is_stopped(self, where)) return;
    size_t done = loop_run_range(self, where, &self->parts[0], 0, SIZE_MAX, 0);
    __builtin_prefetch(&self->fork.b.scope);
    __builtin_prefetch(&self->fork.home->forks.head);
    __builtin_prefetch(&self->parts[1]);
    loop_remember(self, done);
    if (self->to_measure) {
        float step_ns = scope_is_done(&self->fork.b.scope) ? -LOOP_HEAD_START_STEP_NS : LOOP_HEAD_START_STEP_NS;
        float head_start_ns = self->to_measure->head_start_ns + step_ns;
        self->to_measure->head_start_ns = MIN_OF(MAX_OF(head_start_ns, 0), LOOP_MOST_HEAD_START_NS);
    }
    loop_run_parts(self, where, 0, 1, 1);
}

static int loop_lead(void *arg) {
    loop *self = arg;
    const context *where = &bobbin__self.frame->where;
    if (self->to_measure) self->began_ns = bobbin__os_now_ns();
    if (self->one_range_each && self->fork.offered) {
        loop_lead_short(self, where);
        return 0;
    }
    loop_remember(self, loop_run_parts(self, where, 0, 0, 0));
    return 0;
}

static bool loop_has_work(loop *self) {
    for (unsigned i = self->part_count; i-- > self->one_range_each;)
        if (LOAD(&self->parts[i].next, relaxed) != self->parts[i].end) return !scope_code(&self->scope.scope);
    return false;
}

static void loop_take_slot(loop *self, unsigned slot) {
    worker *runner = bobbin__self.worker;
    unsigned others = self->part_count - 1;
    unsigned index = others > 1 ? 1 + (runner ? runner->index : slot) % others : others;
    if (runner) runner->last_fork.cursor = &self->parts[index];
    loop_run_parts(self, &bobbin__self.frame->where, slot, index, self->one_range_each);
}

static int loop_help(void *arg) {
    loop_slots *slots = arg;
    loop *self = slots->whole;
    if (slots->first == slots->end || !loop_has_work(self)) return 0;
    bobbin_pool *pool = self->fork.b.where.pool;
    if (UNLIKELY(pool_is_forked(pool))) return BOBBIN_CLOSED; /* and the thread has no frame */
    seat *home = slots->end - slots->first > 1 ? seat_if_any(pool) : NULL;
    if (!home) {
        loop_take_slot(self, slots->first);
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

/* The caller's share of a tiny loop, which it claimed before the fork. */
static int loop_lead_tiny(void *arg) {
    loop *self = arg;
    const context *where = &self->fork.own_frame->where;
    if (UNLIKELY(self->to_measure)) self->began_ns = bobbin__os_now_ns();
    if (!loop_is_stopped(self, where)) loop_call(self, where, 0, self->first_range, 0);
    /* A loop that has turned long is always stolen, so it must be measured here too, or it would stay tiny for good. */
    if (UNLIKELY(self->fork.offered && !deque_size(&self->fork.home->forks)))
        loop_remember(self, self->first_range + loop_run_parts(self, where, 0, 0, 0));
    return 0;
}

/* If this arm comes back to the caller, nobody else has seen the loop, and the rest needs no claim. */
static int loop_finish_tiny(void *arg) {
    loop *self = arg;
    if (UNLIKELY(bobbin__self.frame != self->fork.own_frame)) return loop_help(&self->helpers);
    const context *where = &self->fork.own_frame->where;
    if (self->first_range != self->count && !loop_is_stopped(self, where))
        loop_call(self, where, self->first_range, self->count, 0);
    if (UNLIKELY(self->to_measure)) loop_remember(self, self->count);
    return 0;
}

static size_t loop_items_in(float ns, float item_ns, size_t count) {
    return ns >= item_ns * (float)count ? count : (size_t)(ns / item_ns);
}

/* The caller's part comes first, and is the longer by the head start and by what does not divide. */
static void loop_cut(loop *self, size_t head_start) {
    size_t share = (self->count - head_start) / self->part_count;
    size_t end = self->count;
    for (unsigned i = self->part_count; i--;) {
        size_t begin = i ? end - share : 0;
        if (begin && self->grain == 1 && share >= (size_t)64 * LOOP_ALIGNMENT) begin = loop_aligned(begin);
        STORE(&self->parts[i].next, begin, relaxed);
        self->parts[i].end = end;
        end = begin;
    }
}

static NOINLINE void loop_plan_parts(loop *self, float item_ns, float head_start_ns) {
    float whole_ns = item_ns * (float)self->count;
    size_t head_start = 0;
    self->part_count = MIN_OF(self->slots, LOOP_MOST_PARTS);
    if (item_ns > 0) {
        self->least = MAX_OF(loop_items_in(LOOP_LEAST_RANGE_NS, item_ns, self->count), 1);
        /* Slots that share a part must each find a range there, in case the items have turned long. */
        bool parts_are_shared = self->slots > self->part_count;
        if (parts_are_shared) self->least = MIN_OF(self->least, self->count / self->slots);
        self->most = whole_ns < LOOP_MOST_RANGE_NS && !parts_are_shared ? 0 : self->least;
        self->one_range_each = !self->most && self->slots > 1 && self->count / self->slots <= self->least;
    }
    if (self->one_range_each) {
        size_t spare = self->count - self->part_count * self->grain;
        head_start = loop_items_in(MIN_OF(head_start_ns, whole_ns / 2), item_ns, spare);
        for (size_t i = 0; i < ARM_NEIGHBOUR_LINES; i++) prefetch_for_write((char *)self + i * CACHE_LINE);
        prefetch_for_write(&self->parts[1]);
        prefetch_for_write(&self->fork.home->forks.tail);
        __builtin_prefetch(&self->fork.home->pool->crew);
    }
    loop_cut(self, head_start);
}

static ALWAYS_INLINE loop_memory *loop_memory_at(seat *home, uint64_t number) {
    return &home->loops[number * 0x9e3779b97f4a7c15U >> 32 & (LOOP_MEMORIES - 1)];
}

/* A new body takes its own place, and moves the holder to a random one. Otherwise two loops that want the same place,
 * and run in turn, would never be remembered. */
static NOINLINE loop_memory *loop_recall_slowly(seat *home, uintptr_t key) {
    for (unsigned i = 0; i < LOOP_MEMORIES; i++)
        if (home->loops[i].key == key) return &home->loops[i];
    loop_memory *place = loop_memory_at(home, key);
    if (place->key) *loop_memory_at(home, bobbin__os_now_ns()) = *place;
    *place = (loop_memory){.key = key};
    return place;
}

static ALWAYS_INLINE loop_memory *loop_recall(seat *home, uintptr_t key) {
    loop_memory *place = loop_memory_at(home, key);
    return LIKELY(place->key == key) ? place : loop_recall_slowly(home, key);
}

/* Sets how the loop is cut up, from what was measured of its body. */
static ALWAYS_INLINE void loop_plan(loop *self, loop_memory *memory) {
    float item_ns = memory ? memory->item_ns : 0;
    self->to_measure = memory && !memory->trusted_calls ? memory : NULL;
    if (memory && memory->trusted_calls) memory->trusted_calls--;
    self->tiny = loop_is_tiny(self, item_ns);
    self->one_range_each = false;
    self->least = self->most = self->part_count = 1;
    self->fork.a = self->tiny ? loop_lead_tiny : loop_lead;
    self->fork.b.fn = self->tiny ? loop_finish_tiny : loop_help;
    self->fork.b.arg = self->tiny ? (void *)self : &self->helpers;
    if (self->tiny) {
        self->first_range = loop_fit(self, self->count / self->slots, self->count);
        STORE(&self->parts[0].next, self->first_range, relaxed);
        self->parts[0].end = self->count;
    } else {
        loop_plan_parts(self, item_ns, memory ? memory->head_start_ns : 0);
    }
}

int bobbin__loop(bobbin_pool *pool, size_t count, bobbin_range_fn *body, void *arg, size_t grain, unsigned slots,
                 uintptr_t key) {
    loop self;
    frame own;
    seat *home = NULL;
    size_t most_ranges = grain > 1 ? count / grain : count;
    /* With no memory for a seat, the loop still runs, on the caller. */
    self.slots = seat_take(pool, &home) || most_ranges < 2 || slots < 2 ? 1 : (unsigned)MIN_OF(slots, most_ranges);
    self.body = body;
    self.arg = arg;
    self.count = count;
    self.grain = grain;
    self.fork.home = home;
    loop_memory *memory = home ? loop_recall(home, key) : NULL;
    loop_plan(&self, memory);

    frame_push_inherited(&own, pool);
    scope_init(&self.scope.scope, 0);
    self.scope.outer = own.where.loop;
    own.where.loop = &self.scope;

    self.helpers = (loop_slots){&self, 1, self.slots};
    fork_prepare(&self.fork, home, self.slots == 1 ? FORK_SERIAL : self.tiny ? FORK_HIDDEN : FORK_OPEN, &own);
    self.fork.a_arg = &self;
    int code = bobbin__fork(&self.fork);
    if (self.tiny && UNLIKELY(fork_was_noticed(&self.fork)) && memory) memory->trusted_calls = 0;
    return code ? code : scope_code(&self.scope.scope);
}
