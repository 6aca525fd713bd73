/* A pool and three tasks, for running the whole library under the model checker through its public calls. Workers never
 * expire unless a case says so, so a stranded task or a lost wake-up is a deadlock. */
#ifndef BOBBIN_TESTS_MODEL_STAGE_H
#define BOBBIN_TESTS_MODEL_STAGE_H

#include "process.h"

enum { TASKS = 3, FAILURE = 7, RUNS = 1000 };

typedef struct {
    struct stage *stage;
    int runs, cleanups, code; /* plain, so whoever reads them must have been told in order */
    bool is_accepted;
    bobbin_task *handle;
} part;

typedef struct stage {
    bobbin_pool *pool;
    bobbin_task *promise;
    bobbin_task_options options;
    part parts[TASKS];
    int shared;
    atomic_u32 ran;
} stage;

static inline void ignore_error(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    (void)user, (void)name, (void)fn, (void)arg, (void)code;
}

static inline stage *stage_open(bobbin_pool_options options) {
    stage *self = MODEL_NEW(stage);
    for (unsigned i = 0; i < TASKS; i++) self->parts[i].stage = self;
    if (!options.cpus) options.cpus = 1 + model_choose(2);
    if (!options.max_threads) options.max_threads = 2;
    if (!options.keep_alive_ns) options.keep_alive_ns = BOBBIN_FOREVER;
    if (!options.on_error) options.on_error = ignore_error;
    REQUIRE(bobbin_pool_create(&options, &self->pool) == 0);
    process_maybe_skip_samples(self->pool);
    return self;
}

/* Handles outlive the pool. Each task that was accepted with a cleanup has had it once, and ran if its code says so. */
static inline void stage_close(stage *self) {
    bobbin_pool_destroy(self->pool);
    for (part *each = self->parts; each < self->parts + TASKS; each++) {
        REQUIRE(each->cleanups == each->is_accepted && each->runs <= 1);
        if (each->is_accepted && !each->code) REQUIRE(each->runs == 1);
        if (each->handle) REQUIRE(bobbin_wait(each->handle) == each->code);
        bobbin_release(each->handle);
    }
    model_free(self);
}

static inline void require_all_ran(const stage *self) {
    for (unsigned i = 0; i < TASKS; i++) REQUIRE(self->parts[i].runs == 1);
}

/* Relaxed, and unknown to the pool. One thread at a time may wait. */
static inline void await_runs(stage *self, uint32_t count) {
    for (uint32_t seen; (seen = LOAD(&self->ran, relaxed)) < count;) bobbin__os_futex_wait(&self->ran, seen, OS_NEVER);
}

static inline int run(void *arg) {
    part *self = arg;
    self->runs++;
    FETCH_ADD(&self->stage->ran, 1, relaxed);
    bobbin__os_futex_wake(&self->stage->ran);
    return 0;
}

static inline int fail(void *arg) {
    run(arg);
    return FAILURE;
}

static inline void clean_up(void *arg, int code) {
    part *self = arg;
    REQUIRE(self->runs <= 1);
    self->cleanups++;
    self->code = code;
}

static inline int submit(part *self, bobbin_fn *fn, bobbin_task_options options) {
    options.cleanup = clean_up;
    int code = bobbin_submit(self->stage->pool, fn, self, &options, &self->handle);
    self->is_accepted = !code;
    return code;
}

static inline void post(part *self, bobbin_fn *fn) {
    process_maybe_skip_samples(self->stage->pool);
    REQUIRE(bobbin_post(self->stage->pool, fn, self) == 0);
}

static inline bobbin_task_options any_rank(void) {
    return (bobbin_task_options){.lane = (bobbin_lane)model_choose(4), .priority = (int)model_choose(2)};
}

static inline void dawdle(void) {
    for (unsigned steps = model_choose(4) * model_choose(30); steps--;) model_yield();
}

static inline void cancel_one(void *arg) {
    part *victim = &((stage *)arg)->parts[model_choose(2)];
    dawdle();
    bobbin_cancel(victim->handle);
}

#endif
