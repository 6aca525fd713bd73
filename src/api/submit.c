/* A submit checks, allocates and is admitted before anything can see the task; then it cannot fail. A bare task and a
 * plain dependant are admitted by the step that shows them, and are taken back if that step does not. */
#include "api/default_pool.h"
#include "sched/admit.h"
#include "sched/cancel.h"
#include "sched/queue.h"
#include "sched/report.h"
#include "sched/staff.h"
#include "sched/timers.h"
#include "sched/trace.h"

#include <string.h>

enum { SAMPLE_EVERY_NS = 1000000, SAMPLE_MOST_SHIFT = 10, SUBMIT_AGAIN = 1 };

typedef struct {
    bobbin_pool *pool;
    seat *home;
    const bobbin_task_options *options;
    bobbin_task *parent;
    unsigned shape;
    size_t unfinished; /* predecessors */
    uint64_t tail;     /* for ENTRY_ON_PUSH */
} submission;

/* Samples every task while they come slowly, and one in up to 1,024 while they come fast. Returns the sample's weight.
 */
static NOINLINE uint64_t submit_plan_sample(seat *home) {
    uint64_t weight = home->sample_shift + 1;
    uint64_t now = bobbin__os_now_ns();
    uint64_t span_ns = now - home->sampled_ns;
    if (span_ns < SAMPLE_EVERY_NS && home->sample_shift < SAMPLE_MOST_SHIFT) home->sample_shift++;
    if (span_ns > (uint64_t)4 * SAMPLE_EVERY_NS) home->sample_shift /= 2;
    home->sampled_ns = now;
    home->until_sample = (1 << home->sample_shift) - 1;
    return weight;
}

/* ---- Checking ---- */

static ALWAYS_INLINE bool submit_is_valid(bobbin_fn *fn, const bobbin_task_options *options) {
    if ((unsigned)options->lane > BOBBIN_LANE_IO || !overflow_is_valid(options->overflow)) return false;
    if (options->priority < PRIORITY_LOWEST || options->priority > PRIORITY_HIGHEST) return false;
    if (options->copy > BOBBIN_SIZE_LIMIT || ((options->construct || options->destroy) && !options->copy)) return false;

    if (!options->after) return fn && !options->after_count;
    if (!options->after_count || options->after_count > BOBBIN_COUNT_LIMIT) return false;
    for (size_t i = 0; i < options->after_count; i++)
        if (!options->after[i]) return false;
    return fn || !options->period_ns;
}

static ALWAYS_INLINE int submit_find_pool(submission *self) {
    const bobbin_task_options *options = self->options;
    if (!self->pool && options->group) self->pool = options->group->pool;
    if (!self->pool && options->queue) self->pool = options->queue->pool;
    if (!self->pool && options->child && !bobbin__self.frame) return BOBBIN_INVALID;
    int code = pool_or_default(&self->pool);
    if (UNLIKELY(code)) return code;
    if ((options->group && options->group->pool != self->pool) ||
        (options->queue && options->queue->pool != self->pool))
        return BOBBIN_INVALID;
    code = seat_take(self->pool, &self->home);
    if (code || !options->child) return code;
    bobbin_task *parent = NULL;
    code = bobbin__running_parent(self->pool, &parent);
    self->parent = parent;
    return code;
}

static ALWAYS_INLINE int submit_find_shape(submission *self) {
    const bobbin_task_options *options = self->options;
    unsigned shape = self->shape;
    if (options->name || options->cleanup || options->destroy) shape |= HAS_HOOKS;
    if (options->group) shape |= HAS_GROUP;
    if (options->child) shape |= HAS_PARENT;
    if (options->queue) shape |= HAS_TURN;
    if (options->delay_ns || options->period_ns) shape |= options->period_ns ? HAS_DUE | IS_PERIODIC : HAS_DUE;
    if (options->timeout_ns && options->timeout_ns != BOBBIN_FOREVER) shape |= HAS_DEADLINE;
    if (options->after) shape |= options->always ? HAS_AFTER | RUNS_ALWAYS : HAS_AFTER;
    for (size_t i = 0; options->after && i < options->after_count; i++) {
        bobbin_task *before = options->after[i];
        if (scope_is_done(&before->scope)) continue;
        self->unfinished++;
        if (LIKELY(task_pool(before) == self->pool)) continue;
        if (pool_is_forked(task_pool(before))) return BOBBIN_CLOSED;
        shape |= HAS_OPEN_END;
    }
    self->shape = shape;
    return 0;
}

/* ---- Admission ---- */

typedef enum { ENTRY_OWN, ENTRY_FOLLOWING, ENTRY_ON_PUSH, ENTRY_ADMITTED, ENTRY_VISITING, ENTRY_RUN_HERE } submit_entry;

static ALWAYS_INLINE int submit_visit(bobbin_pool *pool) {
    pool_visit_begin(pool);
    if (LIKELY(pool_is_open(pool))) return 0;
    pool_visit_end(pool);
    return BOBBIN_CLOSED;
}

/* A plain dependant needs no visit, since no shutdown gets past its unfinished predecessors. If they all finish during
 * the submit, nothing else has seen the task, and it can still be refused. */
static ALWAYS_INLINE bool submit_only_follows(const submission *self) {
    return self->unfinished && (self->shape | HAD_HANDLE) == (HAS_AFTER | HAD_HANDLE) && !self->options->construct;
}

/* A bare task takes its place as it is pushed. If the lease is gone by then, nothing has seen it, and it starts over.
 */
static ALWAYS_INLINE bool submit_may_enter_on_push(submission *self) {
    const bobbin_task_options *options = self->options;
    if (self->shape & ~HAD_HANDLE || options->copy || options->lane || options->priority) return false;
    self->tail = LOAD(&self->home->line.tail, relaxed);
    return seat_has_place_at_hand(self->home, self->tail);
}

static ALWAYS_INLINE int submit_enter_pool(submission *self, submit_entry *entry) {
    bobbin_queue *queue = self->options->queue;
    *entry = ENTRY_OWN;
    if (self->home->is_worker) return pool_attention(self->pool) & ATTEND_DISCARD ? BOBBIN_CLOSED : 0;
    *entry = ENTRY_FOLLOWING;
    if (submit_only_follows(self)) return pool_is_open(self->pool) ? 0 : BOBBIN_CLOSED;
    *entry = ENTRY_ON_PUSH;
    if (submit_may_enter_on_push(self)) return 0;
    *entry = ENTRY_VISITING;
    if (!self->unfinished && !(self->shape & HAS_DUE) && !(queue && queue->options.manual)) {
        *entry = ENTRY_ADMITTED;
        gate_begin_arrival(&self->home->account);
        if (LIKELY(gate_try_enter(&self->home->account))) return 0;
        int code = bobbin__admit_to_pool(self->home, queue, self->options->overflow);
        if (code) gate_end_arrival(&self->home->account);
        if (code != ADMIT_RUN_HERE) return code;
        *entry = ENTRY_RUN_HERE;
    }
    return submit_visit(self->pool);
}

static ALWAYS_INLINE int submit_enter(submission *self, submit_entry *entry) {
    bobbin_queue *queue = self->options->queue;
    if (!queue) return submit_enter_pool(self, entry);
    queue_retain(queue);
    int code = queue->options.capacity ? bobbin__admit_to_queue(self->home, queue, self->options->overflow) : 0;
    if (!code) {
        code = submit_enter_pool(self, entry);
        if (code && queue->options.capacity) queue_free_place(queue);
    }
    if (code) bobbin__queue_release(queue);
    return code;
}

/* ---- Filling the record in ---- */

static ALWAYS_INLINE bool submit_is_held(const submission *self) {
    return self->unfinished || self->shape & (HAS_DUE | HAS_TURN);
}

static ALWAYS_INLINE uint64_t submit_first_state(const submission *self, submit_entry entry) {
    const bobbin_queue *queue = self->options->queue;
    uint64_t state = submit_is_held(self) || self->shape & HAS_DEADLINE ? 0 : TASK_READY;
    if (entry == ENTRY_ADMITTED || entry == ENTRY_ON_PUSH) state |= TASK_ADMITTED;
    if (queue) state |= queue->options.capacity ? TASK_QUEUED | TASK_BOUNDED : TASK_QUEUED;
    if (self->shape & HAS_TIES) state |= TASK_OBSERVED;
    /* A graph's node is likely to get dependants, and this spares the first of them a step. */
    if (self->shape & HAS_AFTER) state |= TASK_FOLLOWED;
    return state;
}

static ALWAYS_INLINE void submit_tie(submission *self, bobbin_task *task) {
    const bobbin_task_options *options = self->options;
    worker *runner = worker_of(self->home);
    if (options->group) {
        *TASK_TIE(task, HAS_GROUP) = (task_tie){.owner = &options->group->scope, .task = task};
        if (runner && runner->owed && runner->owes == options->group)
            runner->owed--;
        else
            scope_enter(&options->group->scope);
    }
    if (options->child) {
        *TASK_TIE(task, HAS_PARENT) = (task_tie){.owner = &self->parent->scope, .task = task};
        scope_enter(&self->parent->scope);
        rank inherited = self->parent->rank;
        task->rank = rank_of(options->lane ? options->lane : rank_lane(inherited),
                             options->priority ? options->priority : rank_priority(inherited));
    }
    /* Looking now, with the owners' counts in this core's cache, spares whoever starts the task from fetching them. */
    (void)bobbin__task_is_cancelled(task);
    if (!runner) return;
    frame *submitter = bobbin__self.frame;
    uint32_t tail = deque_tail(&self->home->stack);
    if (!(submitter->used & FRAME_HAS_KIN) || (int32_t)(tail - submitter->kin_from) < 0) submitter->kin_from = tail;
    submitter->used |= FRAME_HAS_KIN;
}

static ALWAYS_INLINE void submit_fill(submission *self, bobbin_task *task, void *arg, uint64_t sample) {
    const bobbin_task_options *options = self->options;
    unsigned shape = self->shape;
    task->rank = rank_of(options->lane, options->priority);
    task->arg = arg;
    if (options->copy) {
        task->arg = (char *)TASK_EDGES(task) + task_edge_bytes(self->unfinished);
        if (options->construct)
            options->construct(task->arg, arg);
        else if (arg)
            memcpy(task->arg, arg, options->copy);
        else
            memset(task->arg, 0, options->copy);
    }
    if (shape & HAS_HOOKS) *TASK_HOOKS(task) = (task_hooks){options->name, options->cleanup, options->destroy, sample};
    if (shape & HAS_TIES) submit_tie(self, task);
    if (shape & HAS_OPEN_END) *TASK_TIE(task, HAS_OPEN_END) = (task_tie){.task = task};
    if (shape & HAS_TURN) *TASK_TURN(task) = (task_turn){.queue = options->queue, .task = task};
    uint64_t now = shape & (HAS_DUE | HAS_DEADLINE) ? bobbin__os_now_ns() : 0;
    if (shape & HAS_DUE)
        *TASK_ALARM(task, HAS_DUE) =
            (task_alarm){{.due_ns = time_after(now, options->delay_ns)}, task, options->period_ns};
    if (shape & HAS_DEADLINE)
        *TASK_ALARM(task, HAS_DEADLINE) = (task_alarm){{.due_ns = time_after(now, options->timeout_ns)}, task, 0};
}

/* Hangs the task on its predecessors. Returns true if none is left to wait for; otherwise the last of them takes over
 * the caller's reference. Edges were allotted only for those found unfinished, and a finished one stays so. */
static ALWAYS_INLINE bool submit_link(submission *self, bobbin_task *task) {
    const bobbin_task_options *options = self->options;
    task_after *after = TASK_AFTER(task);
    edge *edges = TASK_EDGES(task);
    uint32_t linked = 0;
    /* Finished ones are counted too, so that the count cannot reach zero while this has anything left to do. */
    uint32_t count = (uint32_t)options->after_count;
    STORE(&after->pending, count, relaxed);
    STORE(&after->code, 0, relaxed);
    for (uint32_t i = 0; i < count; i++) {
        bobbin_task *before = options->after[i];
        if (state_follow(&before->scope)) {
            edges[linked].dependant = task;
            if (dependants_add(&before->dependants, &edges[linked])) {
                linked++;
                continue;
            }
        }
        failure_record(&after->code, task_observe(before));
    }
    return linked != count && count_down_to_last(&after->pending, count - linked);
}

static NOINLINE void submit_take_back(seat *home, bobbin_task *task) {
    seat_uncount_submit(home);
    task_free(task, home);
}

/* For ENTRY_ON_PUSH. */
static ALWAYS_INLINE int submit_push(submission *self, bobbin_task *task) {
    if (UNLIKELY(!seat_enter_and_push(self->home, self->tail, job_of_task(task)))) {
        submit_take_back(self->home, task);
        return SUBMIT_AGAIN;
    }
    seat_announce(self->home);
    return 0;
}

/* For ENTRY_FOLLOWING, when no predecessor is left. */
static NOINLINE int submit_overtaken(seat *home, bobbin_task *task) {
    bobbin_pool *pool = home->pool;
    if (!submit_visit(pool)) {
        bobbin__task_advance(task);
        pool_visit_end(pool);
        return 0;
    }
    /* A predecessor's failure was marked as heard. The argument is the caller's again, so on_error does not get it. */
    int failure = task_inherited_failure(task);
    submit_take_back(home, task);
    if (failure) bobbin__report(pool, pool->name, NULL, NULL, failure);
    return admit_refuse(home, BOBBIN_CLOSED);
}

static ALWAYS_INLINE void submit_launch(submission *self, bobbin_task *task, submit_entry entry) {
    unsigned shape = self->shape;
    bool held = submit_is_held(self);
    if (shape & HAS_OPEN_END || (shape & HAS_TIES && held)) bobbin__watch(task);
    if (shape & HAS_DEADLINE) {
        task_retain(task);
        bobbin__timer_set(task, HAS_DEADLINE);
    }
    if (shape & HAS_AFTER && !submit_link(self, task)) return;
    if (UNLIKELY(entry == ENTRY_RUN_HERE)) {
        uint64_t before = state_seize(&task->scope, false);
        if (before)
            bobbin__run_nested(self->pool, (pick){job_of_task(task), PICK_CLAIMED, before}, true);
        else
            bobbin__task_release(task);
    } else if (held || shape & HAS_DEADLINE) {
        bobbin__task_advance(task);
    } else {
        if (UNLIKELY(shape & HAS_HOOKS)) task_start_sample(task);
        if (LIKELY(rank_is_usual(task->rank)))
            bobbin__task_enqueue(self->pool, self->home, task, entry == ENTRY_ADMITTED);
        else
            bobbin__ranked_add(self->pool, task);
    }
}

/* Inlined into each caller, so that one with constant options pays only for those. */
static ALWAYS_INLINE int submit(bobbin_pool *pool, bobbin_fn *fn, void *arg, const bobbin_task_options *options,
                                bobbin_task **out) {
    submission self = {.pool = pool, .options = options, .shape = out ? HAD_HANDLE : 0};
    int code = submit_is_valid(fn, options) ? submit_find_pool(&self) : BOBBIN_INVALID;
    if (LIKELY(!code)) code = submit_find_shape(&self);
    if (UNLIKELY(code)) return code;
    seat *home = self.home;
    uint64_t sample = UNLIKELY(--home->until_sample < 0) ? submit_plan_sample(home) : 0;
    if (UNLIKELY(sample)) self.shape |= HAS_HOOKS;
    bobbin_task *task = task_new(self.pool, home, self.shape, task_edge_bytes(self.unfinished) + options->copy);
    if (UNLIKELY(!task)) return BOBBIN_NO_MEMORY;
    submit_entry entry = ENTRY_OWN;
    code = submit_enter(&self, &entry);
    if (UNLIKELY(code)) {
        task_free(task, home);
        return admit_refuse(home, code);
    }

    BUMP(&home->counts[COUNT_SUBMITTED], 1);
    task_open(task, self.shape, submit_first_state(&self, entry));
    task->fn = fn;
    submit_fill(&self, task, arg, sample);
    if (out) *out = task;
    TRACE(self.pool, TRACE_SUBMIT, task, 0, NULL);
    if (entry == ENTRY_FOLLOWING) return submit_link(&self, task) ? submit_overtaken(home, task) : 0;
    if (entry == ENTRY_ON_PUSH) return submit_push(&self, task);
    submit_launch(&self, task, entry);
    if (entry == ENTRY_ADMITTED) gate_end_arrival(&home->account);
    if (entry >= ENTRY_VISITING && !pool_is_forked(self.pool)) pool_visit_end(self.pool);
    return 0;
}

/* ---- Copies of submit() for the commonest options ---- */

/* `only` equals `given`, and the compiler knows which of its fields are zero. */
static ALWAYS_INLINE int submit_as(bobbin_pool *pool, bobbin_fn *fn, void *arg, const bobbin_task_options *given,
                                   const bobbin_task_options *only, bobbin_task **out) {
    int code = submit(pool, fn, arg, only, out);
    if (UNLIKELY(code == SUBMIT_AGAIN)) return bobbin_submit(pool, fn, arg, given, out);
    if (UNLIKELY(code) && out) *out = NULL;
    return code;
}

static NOINLINE int submit_plain(bobbin_pool *pool, bobbin_fn *fn, void *arg, bobbin_task **out) {
    static const bobbin_task_options defaults;
    return submit_as(pool, fn, arg, NULL, &defaults, out);
}

static NOINLINE int submit_dependant(bobbin_pool *pool, bobbin_fn *fn, void *arg, const bobbin_task_options *options,
                                     bobbin_task **out) {
    const bobbin_task_options only = {
        .after = options->after, .after_count = options->after_count, .always = options->always};
    return submit_as(pool, fn, arg, options, &only, out);
}

static NOINLINE int submit_ready(bobbin_pool *pool, bobbin_fn *fn, void *arg, const bobbin_task_options *options,
                                 bobbin_task **out) {
    const bobbin_task_options only = {.copy = options->copy,
                                      .construct = options->construct,
                                      .destroy = options->destroy,
                                      .cleanup = options->cleanup,
                                      .group = options->group,
                                      .child = options->child};
    return submit_as(pool, fn, arg, options, &only, out);
}

/* As in a chain of continuations. */
static ALWAYS_INLINE bool submit_replaces_predecessor(const bobbin_task_options *options, bobbin_task **out) {
    return out && (uintptr_t)out - (uintptr_t)options->after < options->after_count * sizeof(bobbin_task *);
}

static NOINLINE int submit_any(bobbin_pool *pool, bobbin_fn *fn, void *arg, const bobbin_task_options *options,
                               bobbin_task **out) {
    bobbin_task *handle = NULL;
    bool replaces = submit_replaces_predecessor(options, out);
    int code = RESERVED_IS_ZERO(options) ? submit_as(pool, fn, arg, options, options, replaces ? &handle : out)
                                         : BOBBIN_INVALID;
    if (replaces || (code && out)) *out = handle;
    return code;
}

/* Fields are joined with `|`, which takes half the instructions of a branch for each. */
int bobbin_submit(bobbin_pool *pool, bobbin_fn *fn, void *arg, const bobbin_task_options *options, bobbin_task **out) {
    if (!options) return submit_plain(pool, fn, arg, out);
    uint64_t unusual = (uintptr_t)options->name | (uintptr_t)options->queue | options->delay_ns | options->period_ns |
                       options->timeout_ns | (unsigned)options->lane | (unsigned)options->priority |
                       (unsigned)options->overflow;
    if (unusual || !RESERVED_IS_ZERO(options)) return submit_any(pool, fn, arg, options, out);
    if (!options->after && !options->after_count) return submit_ready(pool, fn, arg, options, out);
    uintptr_t carried = options->copy | (uintptr_t)options->construct | (uintptr_t)options->destroy |
                        (uintptr_t)options->cleanup | (uintptr_t)options->group | options->child;
    if (carried || submit_replaces_predecessor(options, out)) return submit_any(pool, fn, arg, options, out);
    return submit_dependant(pool, fn, arg, options, out);
}

int bobbin_group_post(bobbin_group *group, bobbin_fn *fn, void *arg) {
    if (UNLIKELY(!group)) return BOBBIN_INVALID;
    const bobbin_task_options options = {.group = group};
    return submit(group->pool, fn, arg, &options, NULL);
}
