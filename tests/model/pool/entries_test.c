/* The ways in that take neither a visit nor a lock. Any hook would close them, so these tasks have no cleanup. */
#include "stage.h"

enum { MANY_RUNS = 2 * RUNS };

static void drain(void *arg) {
    REQUIRE(bobbin_pool_shutdown(((stage *)arg)->pool, BOBBIN_DRAIN, BOBBIN_FOREVER) == 0);
}

/* For a pool with nothing left to do. A submit that started over, or was refused late, must not be counted for that. */
static void require_counts(stage *self, unsigned accepted, unsigned refused) {
    bobbin_stats stats;
    REQUIRE(bobbin_pool_stats(self->pool, &stats) == 0);
    REQUIRE(stats.submitted == accepted && stats.rejected == refused && stats.queued == 0);
    REQUIRE(stats.completed + stats.failed + stats.cancelled + stats.dropped == accepted);
}

/* ---- A dependant whose last predecessor finishes during the submit ---- */

typedef struct {
    stage *stage;
    bobbin_task *before[2], *handle;
    int ending, code;
    bool wants_handle;
    int reports, reports_of_dependant; /* tallies */
} chase;

static void tally_failure(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    chase *self = user;
    (void)name, (void)fn;
    if (code == FAILURE) model_tally(&self->reports, 1);
    if (arg == self->stage->parts) model_tally(&self->reports_of_dependant, 1);
}

static void follow(void *arg) {
    chase *self = arg;
    bobbin_task_options options = {.after = self->before, .after_count = 1 + model_choose(2)};
    process_maybe_skip_samples(self->stage->pool);
    bobbin_task **out = self->wants_handle ? &self->handle : NULL;
    self->code = bobbin_submit(self->stage->pool, run, self->stage->parts, &options, out);
}

static void dependant_beside_a_shutdown(void) {
    chase self = {.ending = model_choose(2) ? FAILURE : 0, .wants_handle = model_choose(2)};
    self.stage = stage_open((bobbin_pool_options){.on_error = tally_failure, .user = &self});
    part *dependant = self.stage->parts;
    for (unsigned i = 0; i < 2; i++) REQUIRE(bobbin_promise(self.stage->pool, NULL, &self.before[i]) == 0);
    os_thread *follower = thread_start(follow, &self);
    dawdle();
    REQUIRE(bobbin_resolve(self.before[1], 0) == 0 && bobbin_resolve(self.before[0], self.ending) == 0);
    drain(self.stage);
    int runs_at_the_end = dependant->runs;
    bobbin__os_thread_join(follower);

    bool is_accepted = !self.code;
    REQUIRE(is_accepted || (self.code == BOBBIN_CLOSED && !self.handle && !self.reports_of_dependant));
    REQUIRE(runs_at_the_end == (is_accepted && !self.ending));
    require_counts(self.stage, is_accepted, !is_accepted);
    if (self.handle) REQUIRE(bobbin_ready(self.handle, 0));
    bobbin_release(self.handle);
    for (unsigned i = 0; i < 2; i++) bobbin_release(self.before[i]);
    REQUIRE(self.reports == (self.ending != 0));
    stage_close(self.stage);
}

TEST(an_overtaken_dependant_ends_or_is_refused_and_its_failure_is_heard_once) {
    process_check(dependant_beside_a_shutdown, MANY_RUNS);
}

/* ---- A lease that is revoked between the look at it and the push ---- */

static void hand_over(part *self) {
    bobbin_pool *pool = self->stage->pool;
    process_maybe_skip_samples(pool);
    int code = model_choose(2) ? bobbin_post(pool, run, self) : bobbin_submit(pool, run, self, NULL, &self->handle);
    REQUIRE(!code || ((code == BOBBIN_FULL || code == BOBBIN_CLOSED) && !self->handle));
    self->is_accepted = !code;
}

static void hand_over_the_last(void *arg) {
    hand_over(&((stage *)arg)->parts[TASKS - 1]);
}

/* The first task takes a lease of both places, and the second counts on the one that is left. */
static void lease_beside_a_revocation(void) {
    bobbin_overflow overflow = model_choose(2) ? BOBBIN_BLOCK : BOBBIN_REJECT;
    stage *self = stage_open((bobbin_pool_options){.capacity = 2, .overflow = overflow});
    bool has_rival = model_choose(2);
    hand_over(&self->parts[0]);
    os_thread *revoker = thread_start(has_rival ? hand_over_the_last : drain, self);
    dawdle();
    hand_over(&self->parts[1]);
    bobbin__os_thread_join(revoker);
    if (has_rival) {
        REQUIRE(bobbin_pool_wait(self->pool, BOBBIN_FOREVER) == 0);
        if (overflow == BOBBIN_BLOCK) require_all_ran(self);
    }

    unsigned accepted = 0;
    for (part *each = self->parts; each < self->parts + TASKS; each++) {
        REQUIRE(each->runs == each->is_accepted);
        accepted += each->is_accepted;
        if (each->is_accepted) clean_up(each, 0);
    }
    require_counts(self, accepted, 2 + has_rival - accepted);
    /* A place that had leaked would keep this from ever returning. */
    stage_close(self);
}

TEST(a_push_whose_lease_is_revoked_starts_over) {
    process_check(lease_beside_a_revocation, MANY_RUNS);
}
