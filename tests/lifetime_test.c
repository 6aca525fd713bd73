/* How long handles, copies, groups and queues live. */
#include "task_support.h"

typedef struct {
    atomic_int constructed, cleaned, destroyed;
} life;

/* Points into itself, so a copy made byte by byte would be wrong. */
typedef struct resident {
    struct resident *self;
    life *events;
} resident;

static void construct_resident(void *copy, void *events) {
    *(resident *)copy = (resident){copy, events};
    ((life *)events)->constructed++;
}

static life *events_of(void *copy) {
    CHECK(((resident *)copy)->self == copy);
    return ((resident *)copy)->events;
}

static int resident_task(void *copy) {
    return events_of(copy)->cleaned;
}

static void clean_resident(void *copy, int code) {
    (void)code;
    events_of(copy)->cleaned++;
}

static void destroy_resident(void *copy) {
    CHECK_EQ(events_of(copy)->cleaned, 1);
    events_of(copy)->destroyed++;
}

#define RESIDENT                                                                                                       \
    .copy = sizeof(resident), .construct = construct_resident, .cleanup = clean_resident, .destroy = destroy_resident

TEST(a_copy_lives_from_the_submit_to_the_last_release) {
    for (int cancelled = 0; cancelled < 2; cancelled++) {
        bobbin_pool *pool = POOL(0);
        life events = {0};
        bobbin_task *task = SUBMIT(pool, resident_task, &events, RESIDENT, .delay_ns = cancelled * HOUR_NS);
        CHECK_EQ(events.constructed, 1);
        CHECK(bobbin_retain(task) == task);
        if (cancelled) CHECK(bobbin_cancel(task));
        CHECK_EQ(wait_and_release(task), cancelled ? BOBBIN_CANCELLED : 0);
        bobbin_pool_destroy(pool);
        CHECK_EQ(events_of(bobbin_task_data(task))->destroyed, 0);
        bobbin_release(task);
        CHECK_EQ(events.destroyed, 1);
    }
}

TEST(a_released_task_goes_on_and_then_lets_go_of_its_copy) {
    bobbin_pool *pool = POOL(0);
    life events = {0};
    bobbin_task *gate = new_promise(pool);
    bobbin_release(SUBMIT(pool, resident_task, &events, RESIDENT, AFTER(gate)));
    CHECK_EQ(events.cleaned, 0);
    resolve_and_release(gate, 0);
    EVENTUALLY(events.destroyed == 1);
    settle(pool);
    CHECK_EQ(stats_of(pool).completed, 1);
    bobbin_pool_destroy(pool);
}

TEST(nothing_of_a_refused_task_is_called) {
    bobbin_pool *pool = POOL(.max_threads = 1, .capacity = 1, .overflow = BOBBIN_REJECT);
    life events = {0};
    bobbin_task_options options = {RESIDENT};
    plug busy = PLUG;
    plug_in(pool, &busy);
    POST(pool, succeed_task, NULL, 0);
    CHECK_EQ(bobbin_submit(pool, forbidden_task, &events, &options, NULL), BOBBIN_FULL);
    plug_pull(&busy);
    CHECK_OK(bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_FOREVER));
    CHECK_EQ(bobbin_submit(pool, forbidden_task, &events, &options, NULL), BOBBIN_CLOSED);
    bobbin_pool_destroy(pool);
    CHECK_EQ(events.constructed + events.cleaned + events.destroyed, 0);
}

TEST(handles_groups_and_queues_outlive_their_pool) {
    bobbin_pool *pool = POOL(0);
    bobbin_group *group = new_group(pool, 0);
    bobbin_queue *queue = QUEUE(pool, 0);
    bobbin_task *task = SUBMIT(pool, fail_task, NULL, .group = group, .queue = queue);
    bobbin_task *promise = new_promise(pool);
    bobbin_pool_destroy(pool);

    bobbin_pool *next = POOL(0);
    CHECK_EQ(RUN(next, forbidden_task, NULL, AFTER(task)), FAILURE);
    CHECK_EQ(RUN(next, await_handle_task, promise, 0), BOBBIN_CLOSED);
    bobbin_pool_destroy(next);
    CHECK(!bobbin_cancel(task));
    CHECK_OK(bobbin_wait_any(&task, 1, 0, NULL));
    CHECK_EQ(bobbin_resolve(promise, 0), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_group_post(group, forbidden_task, NULL), BOBBIN_CLOSED);
    CHECK_EQ(bobbin_submit(NULL, forbidden_task, NULL, &(bobbin_task_options){.queue = queue}, NULL), BOBBIN_CLOSED);
    CHECK_EQ(wait_and_destroy(group), FAILURE);
    bobbin_queue_destroy(queue);
    CHECK_EQ(wait_and_release(promise), BOBBIN_CLOSED);
    CHECK_EQ(wait_and_release(task), FAILURE);
}

TEST(a_dependant_outlives_its_pool_and_its_input_ends_later) {
    bobbin_pool *pool = POOL(0), *other = POOL(0);
    life events = {0};
    bobbin_task *foreign = new_promise(other);
    bobbin_task *dependant = SUBMIT(pool, forbidden_task, &events, RESIDENT, AFTER(foreign));
    CHECK(bobbin_cancel(dependant));
    bobbin_pool_destroy(pool);
    CHECK_EQ(wait_and_release(dependant), BOBBIN_CANCELLED);
    resolve_and_release(foreign, 0);
    bobbin_pool_destroy(other);
    CHECK_EQ(events.destroyed, 1);
}

enum { BATCH = 500 };

typedef struct {
    bobbin_pool *pool;
    bobbin_task *tasks[BATCH];
} batch;

static void *submit_batch(void *arg) {
    batch *self = arg;
    for (int i = 0; i < BATCH; i++) self->tasks[i] = SUBMIT(self->pool, succeed_task, &i, .copy = sizeof i);
    return NULL;
}

static void *release_batch(void *arg) {
    batch *self = arg;
    for (int i = 0; i < BATCH; i++) {
        CHECK_EQ(*(int *)bobbin_task_data(self->tasks[i]), i);
        CHECK_OK(wait_and_release(self->tasks[i]));
    }
    return NULL;
}

TEST(handles_outlive_the_thread_that_made_them) {
    bobbin_pool *pool = POOL(0);
    batch batches[2] = {{.pool = pool}, {.pool = pool}};
    submit_batch(&batches[1]);
    for (int round = 0; round < 50; round++) {
        pthread_t submitter = start_thread(submit_batch, &batches[round % 2]);
        pthread_t releaser = start_thread(release_batch, &batches[1 - round % 2]);
        join_thread(submitter);
        join_thread(releaser);
    }
    bobbin_pool_destroy(pool);
    release_batch(&batches[1]);
}

static int churn_handle_task(void *task) {
    for (int i = 0; i < 20000; i++) bobbin_release(bobbin_retain(task));
    bobbin_release(task);
    return 0;
}

TEST(handles_are_counted_exactly_across_threads) {
    bobbin_pool *pool = POOL(.cpus = 4);
    life events = {0};
    bobbin_task *task = SUBMIT(pool, resident_task, &events, RESIDENT);
    for (int i = 0; i < 100000; i++) bobbin_retain(task);
    for (int i = 0; i < 4; i++) post(pool, churn_handle_task, bobbin_retain(task));
    for (int i = 0; i < 100000; i++) bobbin_release(task);
    bobbin_pool_destroy(pool);
    CHECK_EQ(events.destroyed, 0);
    bobbin_release(task);
    CHECK_EQ(events.destroyed, 1);
}

/* The worker is still finishing the task when the waiter frees everything that the task touched. */
TEST(everything_can_be_freed_as_soon_as_the_wait_returns) {
    for (int round = 0; round < SCALED(300); round++) {
        bobbin_pool *pool = POOL(0);
        for (int i = 0; i < 10; i++) {
            bobbin_group *group = new_group(pool, 0);
            bobbin_queue *queue = QUEUE(pool, 0);
            CHECK_OK(RUN(pool, succeed_task, NULL, .group = group, .queue = queue, .timeout_ns = HOUR_NS));
            bobbin_queue_destroy(queue);
            bobbin_group_destroy(group);
        }
        bobbin_pool_destroy(pool);
    }
}
