/* Tasks that are finished by hand. */
#include "task_support.h"

TEST(the_first_resolution_wins) {
    bobbin_pool *pool = POOL(0);
    int data;
    bobbin_task *promise;
    CHECK_OK(bobbin_promise(pool, &data, &promise));
    CHECK(bobbin_task_data(promise) == &data);
    CHECK(!bobbin_ready(promise, MOMENT));
    CHECK_OK(bobbin_resolve(promise, FAILURE));
    CHECK_EQ(bobbin_resolve(promise, 0), BOBBIN_CLOSED);
    bobbin_cancel(promise);
    CHECK_EQ(wait_and_release(promise), FAILURE);
    bobbin_pool_destroy(pool);
}

static int try_to_resolve_task(void *promise) {
    return bobbin_resolve(promise, OTHER_FAILURE);
}

TEST(one_of_two_racing_resolutions_wins) {
    bobbin_pool *pool = POOL(.cpus = 2);
    for (int round = 0; round < 3000; round++) {
        bobbin_task *promise = new_promise(pool);
        bobbin_task *rival = SUBMIT(pool, try_to_resolve_task, promise, 0);
        for (int spin = round % 500; spin > 0 && !bobbin_started(rival);) spin--;
        bool won = bobbin_resolve(promise, FAILURE) == 0;
        CHECK_EQ(wait_and_release(rival), won ? BOBBIN_CLOSED : 0);
        CHECK_EQ(wait_and_release(promise), won ? FAILURE : OTHER_FAILURE);
    }
    bobbin_pool_destroy(pool);
}

TEST(of_a_cancel_and_a_resolve_only_one_wins) {
    bobbin_pool *pool = POOL(.min_threads = 1);
    for (int i = 0; i < SCALED(2000); i++) {
        bobbin_task *promise = new_promise(pool);
        bobbin_task *rival = SUBMIT(pool, try_to_resolve_task, promise, 0);
        for (int spins = 0; spins < 10000 && !bobbin_started(rival); spins++) continue;
        bool cancelled = bobbin_cancel(promise);
        CHECK_EQ(wait_and_release(rival), cancelled ? BOBBIN_CLOSED : 0);
        CHECK_EQ(bobbin_cancel(promise), cancelled);
        CHECK_EQ(wait_and_release(promise), cancelled ? BOBBIN_CANCELLED : OTHER_FAILURE);
    }
    bobbin_pool_destroy(pool);
}

TEST(a_cancelled_promise_cannot_be_resolved) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *promise = new_promise(pool);
    CHECK(bobbin_cancel(promise));
    CHECK_EQ(bobbin_resolve(promise, 0), BOBBIN_CLOSED);
    CHECK_EQ(wait_and_release(promise), BOBBIN_CANCELLED);
    bobbin_pool_destroy(pool);
}

TEST(releasing_the_last_handle_aborts_it) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *promise = bobbin_retain(new_promise(pool));
    bobbin_task *dependant = SUBMIT(pool, forbidden_task, NULL, AFTER(promise));
    bobbin_release(promise);
    CHECK(!bobbin_ready(dependant, MOMENT));
    bobbin_release(promise);
    CHECK_EQ(wait_and_release(dependant), BOBBIN_ABORTED);
    bobbin_pool_destroy(pool);
}

static pthread_mutex_t resolver_lock = PTHREAD_MUTEX_INITIALIZER;

static int take_lock_task(void *unused) {
    (void)unused;
    pthread_mutex_lock(&resolver_lock);
    return pthread_mutex_unlock(&resolver_lock);
}

static void take_lock_cleanup(void *unused, int code) {
    (void)code;
    CHECK_OK(take_lock_task(unused));
}

static int resolve_under_lock_task(void *code) {
    bobbin_task *promise = new_promise(NULL);
    bobbin_task *dependant = SUBMIT(NULL, take_lock_task, NULL, AFTER(promise), .cleanup = take_lock_cleanup);
    pthread_mutex_lock(&resolver_lock);
    resolve_and_release(promise, *(int *)code);
    pthread_mutex_unlock(&resolver_lock);
    return wait_and_release(dependant);
}

TEST(nothing_of_a_dependant_runs_inside_resolve) {
    bobbin_pool *pool = POOL(.max_threads = 1);
    for (int code = 0; code <= FAILURE; code += FAILURE) {
        CHECK_EQ(resolve_under_lock_task(&code), code);
        CHECK_EQ(RUN(pool, resolve_under_lock_task, &code, 0), code);
    }
    bobbin_pool_destroy(pool);
}

static int relay_task(void *pair) {
    bobbin_task **promises = pair;
    return bobbin_resolve(promises[1], bobbin_wait(promises[0]));
}

/* More links than the default limit on threads, which gives way when every worker waits. */
TEST(a_shuffled_chain_of_waits_finishes) {
    enum { LINKS = SCALED(600) };
    static bobbin_task *promises[LINKS + 1];
    size_t order[LINKS] = {0};
    uint64_t seed = 1;
    bobbin_pool *pool = POOL(.cpus = 2, .stack_size = (size_t)256 << 10);
    for (size_t i = 0; i <= LINKS; i++) promises[i] = new_promise(pool);
    for (size_t i = 0; i < LINKS; i++) {
        size_t other = random_next(&seed) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (size_t i = 0; i < LINKS; i++) post(pool, relay_task, &promises[order[i]]);
    EVENTUALLY(stats_of(pool).blocked == LINKS);
    CHECK_OK(bobbin_resolve(promises[0], FAILURE));
    CHECK_EQ(bobbin_wait(promises[LINKS]), FAILURE);
    bobbin_pool_destroy(pool);
    for (size_t i = 0; i <= LINKS; i++) CHECK_EQ(wait_and_release(promises[i]), FAILURE);
}

TEST(waiters_never_pass_max_threads_and_the_stall_is_reported_once) {
    error_log errors = {0};
    bobbin_pool *pool = POOL(LOGGING_TO(&errors), .cpus = 2, .max_threads = 8);
    bobbin_task *promise = new_promise(pool);
    bobbin_group *group = new_group(pool, 0);
    for (int i = 0; i < 100; i++) CHECK_OK(bobbin_group_post(group, await_handle_task, promise));
    EVENTUALLY(errors.count > 0);
    CHECK_EQ(errors.last_code, BOBBIN_STALLED);
    CHECK(!bobbin_group_ready(group, 4 * MOMENT));
    CHECK_OK(bobbin_resolve(promise, 0));
    CHECK_OK(wait_and_destroy(group));
    CHECK_EQ(stats_of(pool).peak_threads, 8);
    bobbin_release(promise);
    bobbin_pool_destroy(pool);
    CHECK_EQ(errors.count, 1);
}

TEST(an_open_promise_is_not_work) {
    bobbin_pool *pool = POOL(0);
    bobbin_task *promise = new_promise(pool);
    settle(pool);
    resolve_and_release(promise, 0);
    bobbin_stats stats = stats_of(pool);
    CHECK_EQ(stats.submitted + stats.completed + stats.queued, 0);
    bobbin_pool_destroy(pool);
}
