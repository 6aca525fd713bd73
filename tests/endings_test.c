/* Every way that a task can end, crossed with every way of hearing of it, before the end and after it. */
#include "task_support.h"

typedef struct scene scene;

typedef struct {
    const char *name;
    void (*arrange)(scene *); /* before the subject is submitted */
    bobbin_fn *body;          /* NULL if the subject must not run */
    void (*trigger)(scene *);
    int code;
} ending;

typedef struct {
    const char *name;
    void (*submit)(scene *);
    void (*listen)(scene *);
    int (*hear)(scene *);
} observer;

struct scene {
    const ending *how;
    bobbin_pool *pool;
    bobbin_task_options options;
    bobbin_task *subject, *input, *listener;
    plug inside, in_queue;
    latch submitted;
    bool discarded;
    atomic_int runs, cleanups, cleanup_code, reports, reported_code;
};

static int subject_task(void *arg) {
    scene *self = arg;
    CHECK(self->how->body);
    self->runs++;
    plug_task(&self->inside);
    return self->how->body(self);
}

static void subject_cleanup(void *arg, int code) {
    scene *self = arg;
    self->cleanup_code = code;
    self->cleanups++;
}

static void note_report(void *user, const char *name, bobbin_fn *fn, void *arg, int code) {
    scene *self = user;
    (void)name;
    if (fn != subject_task) return;
    CHECK(arg == self);
    CHECK_EQ(self->cleanups, 1);
    self->reported_code = code;
    self->reports++;
}

/* ---- Endings ---- */

static void as_is(scene *self) {
    (void)self;
}

static void delayed(scene *self) {
    self->options.delay_ns = HOUR_NS;
}

static void periodic(scene *self) {
    self->options.period_ns = HOUR_NS;
}

static void dependent(scene *self) {
    self->input = new_promise(self->pool);
    self->options.after = &self->input;
    self->options.after_count = 1;
}

static void queued(scene *self) {
    self->options.queue = QUEUE(self->pool, .capacity = 1, .overflow = BOBBIN_DROP_OLDEST);
    plug_queue(self->options.queue, &self->in_queue);
}

static void queued_briefly(scene *self) {
    queued(self);
    self->options.timeout_ns = BOBBIN_MS(1);
}

static void manual(scene *self) {
    self->options.queue = QUEUE(self->pool, .manual = true);
}

static int obey_cancel_task(void *unused) {
    (void)unused;
    return bobbin_cancelled() ? BOBBIN_CANCELLED : 0;
}

static int failing_child_task(void *unused) {
    POST(NULL, fail_task, unused, .child = true);
    return 0;
}

#ifndef _WIN32
static int exit_thread_task(void *unused) {
    pthread_exit(unused);
}
#endif

static void let_run(scene *self) {
    plug_pull(&self->inside);
}

static void run_by_hand(scene *self) {
    let_run(self);
    CHECK_EQ(bobbin_queue_run(self->options.queue, 1), 1);
}

static void cancel_unrun(scene *self) {
    CHECK(bobbin_cancel(self->subject));
}

static void cancel_running(scene *self) {
    latch_wait(&self->inside.started);
    CHECK(!bobbin_cancel(self->subject));
    let_run(self);
}

static void fail_input(scene *self) {
    CHECK_OK(bobbin_resolve(self->input, FAILURE));
}

static void abandon_input(scene *self) {
    bobbin_release(self->input);
    self->input = NULL;
}

static void push_out(scene *self) {
    POST(self->pool, succeed_task, NULL, .queue = self->options.queue);
}

static void destroy_queue(scene *self) {
    bobbin_queue_destroy(self->options.queue);
    self->options.queue = NULL;
}

static void drain(scene *self) {
    CHECK_OK(bobbin_pool_shutdown(self->pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
}

static void discard(scene *self) {
    if (self->how->body) latch_wait(&self->inside.started);
    self->discarded = true;
    CHECK_EQ(bobbin_pool_shutdown(self->pool, BOBBIN_DISCARD, 0), BOBBIN_TIMEOUT);
    let_run(self);
    plug_pull(&self->in_queue);
    drain(self);
}

static const ending endings[] = {
    {"succeeds", as_is, succeed_task, let_run, 0},
    {"fails", as_is, fail_task, let_run, FAILURE},
    {"fails in a manual queue", manual, fail_task, run_by_hand, FAILURE},
    {"fails while periodic", periodic, fail_task, let_run, FAILURE},
    {"has a child that fails", as_is, failing_child_task, let_run, FAILURE},
    {"has an input that fails", dependent, NULL, fail_input, FAILURE},
    {"has an input that is abandoned", dependent, NULL, abandon_input, BOBBIN_ABORTED},
    {"has an input that a drain closes", dependent, NULL, drain, BOBBIN_CLOSED},
    {"is cancelled in a queue", queued, NULL, cancel_unrun, BOBBIN_CANCELLED},
    {"is cancelled in a manual queue", manual, NULL, cancel_unrun, BOBBIN_CANCELLED},
    {"is cancelled while delayed", delayed, NULL, cancel_unrun, BOBBIN_CANCELLED},
    {"is cancelled while dependent", dependent, NULL, cancel_unrun, BOBBIN_CANCELLED},
    {"is cancelled while running", as_is, obey_cancel_task, cancel_running, BOBBIN_CANCELLED},
    {"is cancelled while periodic", periodic, succeed_task, cancel_running, BOBBIN_CANCELLED},
    {"times out", queued_briefly, NULL, as_is, BOBBIN_TIMEOUT},
    {"is dropped", queued, NULL, push_out, BOBBIN_DROPPED},
    {"loses its manual queue", manual, NULL, destroy_queue, BOBBIN_CANCELLED},
    {"is not due at a drain", delayed, NULL, drain, BOBBIN_CANCELLED},
    {"is discarded in a queue", queued, NULL, discard, BOBBIN_CANCELLED},
    {"is discarded while running", as_is, obey_cancel_task, discard, BOBBIN_CANCELLED},
#ifndef _WIN32
    {"ends its thread", as_is, exit_thread_task, let_run, BOBBIN_ABORTED},
#endif
};

/* ---- Observers ---- */

static void directly(scene *self) {
    self->subject = submit_with(self->pool, subject_task, self, self->options);
}

static void in_group(scene *self) {
    self->options.group = new_group(self->pool, 0);
    directly(self);
}

static int parent_task(void *arg) {
    scene *self = arg;
    self->options.child = true;
    directly(self);
    latch_count_down(&self->submitted);
    return 0;
}

static void as_child(scene *self) {
    self->listener = SUBMIT(self->pool, parent_task, self, 0);
    latch_wait(&self->submitted);
}

static int cleanup_code_task(void *arg) {
    scene *self = arg;
    CHECK_EQ(self->cleanups, 1);
    return self->cleanup_code;
}

/* Does not run the subject, which may end the thread. */
static int waiter_task(void *arg) {
    scene *self = arg;
    if (self->how->body && !self->options.queue) latch_wait(&self->inside.started);
    latch_count_down(&self->submitted);
    return bobbin_wait(self->subject);
}

static void add_waiter(scene *self) {
    self->listener = SUBMIT(self->pool, waiter_task, self, 0);
    latch_wait(&self->submitted);
}

static void add_dependant(scene *self) {
    self->listener = SUBMIT(self->pool, cleanup_code_task, self, AFTER(self->subject));
}

static void add_handler(scene *self) {
    self->listener = SUBMIT(self->pool, cleanup_code_task, self, AFTER(self->subject), .always = true);
}

static void add_gatherer(scene *self) {
    self->listener = SUBMIT(self->pool, NULL, NULL, AFTER(self->subject));
}

static int by_wait(scene *self) {
    return bobbin_wait(self->subject);
}

static int by_ready(scene *self) {
    CHECK(bobbin_ready(self->subject, BOBBIN_FOREVER));
    CHECK_EQ(self->cleanups, 1);
    CHECK_EQ(bobbin_started(self->subject), self->how->body != NULL);
    return by_wait(self);
}

static int by_wait_any(scene *self) {
    CHECK_OK(bobbin_wait_any(&self->subject, 1, BOBBIN_FOREVER, NULL));
    CHECK_EQ(self->cleanups, 1);
    return by_wait(self);
}

static int by_group(scene *self) {
    return wait_and_destroy(self->options.group);
}

static int by_listener(scene *self) {
    return bobbin_wait(self->listener);
}

static int by_handler(scene *self) {
    int code = by_listener(self);
    CHECK_EQ(bobbin_started(self->listener), !self->discarded);
    return code;
}

static int by_on_error(scene *self) {
    bobbin_release(self->subject);
    self->subject = NULL;
    EVENTUALLY(self->cleanups);
    /* Whoever was told that a cancel ended the task has heard of it already. */
    if (!self->how->code || self->how->trigger == cancel_unrun) return self->cleanup_code;
    EVENTUALLY(self->reports);
    self->reports--;
    return self->reported_code;
}

static const observer observers[] = {
    {"bobbin_wait", directly, as_is, by_wait},
    {"bobbin_ready", directly, as_is, by_ready},
    {"bobbin_wait_any", directly, as_is, by_wait_any},
    {"a waiting task", directly, add_waiter, by_listener},
    {"its group", in_group, as_is, by_group},
    {"its parent", as_child, as_is, by_listener},
    {"a dependant", directly, add_dependant, by_listener},
    {"a dependant that always runs", directly, add_handler, by_handler},
    {"a gatherer", directly, add_gatherer, by_listener},
    {"on_error", directly, as_is, by_on_error},
};

/* ---- The cross ---- */

static void check_counts(bobbin_stats stats, int code) {
    CHECK_EQ(stats.queued, 0);
    CHECK_EQ(stats.submitted, stats.completed + stats.failed + stats.cancelled + stats.dropped);
    CHECK_EQ(stats.cancelled > 0, code == BOBBIN_CANCELLED);
    CHECK_EQ(stats.dropped > 0, code == BOBBIN_DROPPED);
    CHECK_EQ(stats.failed > 0, code && code != BOBBIN_CANCELLED && code != BOBBIN_DROPPED);
}

static void play(const ending *how, const observer *who, bool listens_late) {
    fprintf(stderr, "a task %s, heard %s by %s\n", how->name, listens_late ? "late" : "early", who->name);
    scene self = {
        .how = how, .options.cleanup = subject_cleanup, .inside = PLUG, .in_queue = PLUG, .submitted = LATCH(1)};
    self.pool = POOL(.cpus = 4, .on_error = note_report, .user = &self);
    how->arrange(&self);
    who->submit(&self);
    if (!listens_late) who->listen(&self);
    how->trigger(&self);
    if (listens_late) {
        CHECK(bobbin_ready(self.subject, BOBBIN_FOREVER));
        who->listen(&self);
    }
    CHECK_EQ(who->hear(&self), how->code);
    CHECK_EQ(cleanup_code_task(&self), how->code);

    plug_pull(&self.in_queue);
    drain(&self);
    check_counts(stats_of(self.pool), how->code);
    bobbin_release(self.subject);
    bobbin_release(self.listener);
    bobbin_release(self.input);
    bobbin_queue_destroy(self.options.queue);
    bobbin_pool_destroy(self.pool);
    CHECK_EQ(self.runs, how->body != NULL);
    CHECK_EQ(self.cleanups, 1);
    CHECK_EQ(self.reports, 0);
}

TEST(every_observer_hears_every_ending_as_it_happens) {
    for (int i = 0; i < LENGTH(endings); i++)
        for (int j = 0; j < LENGTH(observers); j++) play(&endings[i], &observers[j], false);
}

TEST(every_observer_hears_every_ending_afterwards) {
    for (int i = 0; i < LENGTH(endings); i++) {
        bool closes_the_pool = endings[i].trigger == drain || endings[i].trigger == discard;
        for (int j = 0; j < LENGTH(observers); j++)
            if (!closes_the_pool || observers[j].listen == as_is) play(&endings[i], &observers[j], true);
    }
}
