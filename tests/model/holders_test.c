/* A task's references and dependants: whoever lets go last frees it, and each dependant hears of its end once. */
#include "core/dependants.h"
#include "core/state.h"
#include "model.h"

enum { EARLIER = 2, LATER = 2 };

typedef struct {
    scope scope;
    atomic_u32 handles;
    dependants dependants;
    int child_result;
} task;

typedef struct {
    edge edges[EARLIER];
    atomic_u32 pending;
    int runs;
} successor;

typedef struct {
    task *earlier[EARLIER];
    int results[EARLIER];
    successor later[LATER];
    int finished, attached;
} graph;

/* Ready, with a reference for a worker and one for its handles. */
static task *new_task(uint32_t handles) {
    task *self = MODEL_NEW(task);
    scope_init(&self->scope, SCOPE_OPEN | TASK_READY | 2 * TASK_REFERENCE | (model_choose(2) ? TASK_FOLLOWED : 0));
    STORE(&self->handles, handles, relaxed);
    return self;
}

static void release(task *self) {
    if (state_release(&self->scope)) model_free(self);
}

static void release_handle(task *self) {
    if (count_down_to_last(&self->handles, 1)) release(self);
}

static void count_down(graph *self, successor *later, uint32_t count) {
    if (!count_down_to_last(&later->pending, count)) return;
    for (unsigned i = 0; i < EARLIER; i++) REQUIRE(self->results[i] == 1);
    later->runs++;
}

static void finish(graph *whole, task *self) {
    uint64_t before = state_finish(&self->scope);
    if (before & TASK_FOLLOWED)
        for (edge *each = dependants_seal(&self->dependants, state_has_one_holder(before)); each; each = each->next)
            count_down(whole, each->dependant, 1);
    if (state_finish_keeps(before)) release(self);
}

static void run(void *arg) {
    graph *self = arg;
    int index = model_tally(&self->finished, 1) - 1;
    REQUIRE(state_claim(&self->earlier[index]->scope, true) & TASK_STARTED);
    self->results[index] = 1;
    REQUIRE(state_return(&self->earlier[index]->scope));
    finish(self, self->earlier[index]);
}

static void attach(void *arg) {
    graph *self = arg;
    successor *later = &self->later[model_tally(&self->attached, 1) - 1];
    STORE(&later->pending, EARLIER, relaxed);
    uint32_t finished = 0;
    for (unsigned i = 0; i < EARLIER; i++) {
        task *before = self->earlier[i];
        later->edges[i].dependant = later;
        bool linked = state_follow(&before->scope) && dependants_add(&before->dependants, &later->edges[i]);
        if (!linked) REQUIRE(self->results[i] == 1);
        finished += !linked;
        release_handle(before);
    }
    if (finished) count_down(self, later, finished);
}

static void attach_beside_finish(void) {
    graph self = {.earlier = {new_task(LATER), new_task(LATER)}};
    TOGETHER(&self, run, run, attach, attach);
    for (unsigned i = 0; i < LATER; i++) REQUIRE(self.later[i].runs == 1);
}

TEST(dependant_runs_once_and_sees_every_predecessor) {
    model_check(attach_beside_finish, 20000);
}

static void finish_parent(task *self) {
    REQUIRE(self->child_result == 1);
    finish(NULL, self);
}

static void end_child(void *arg) {
    task *parent = arg;
    parent->child_result = 1;
    if (scope_left_last(scope_leave(&parent->scope, 1), 1)) finish_parent(parent);
}

static void run_parent(void *arg) {
    task *self = arg;
    REQUIRE(state_claim(&self->scope, true) & TASK_STARTED);
    scope_enter(&self->scope);
    model_thread *child = model_start(end_child, self);
    if (state_return(&self->scope)) finish_parent(self);
    model_join(child);
}

static void look_and_let_go(void *arg) {
    task *self = arg;
    for (unsigned delay = model_choose(8); delay--;) model_yield();
    if (scope_is_done(&self->scope)) REQUIRE(self->child_result == 1);
    state_retain(&self->scope);
    release_handle(self);
    release(self);
}

static void parent_beside_its_handle(void) {
    TOGETHER(new_task(1), run_parent, look_and_let_go);
}

TEST(parent_finishes_after_its_child_and_is_freed_once) {
    model_check(parent_beside_its_handle, 5000);
}
