/* The sleep protocol of crew.h and roster.h, driven by the smallest scheduler that follows their rules. */
#include "model.h"
#include "sync/crew.h"
#include "sync/deque.h"
#include "sync/parker.h"
#include "sync/roster.h"

enum { WORKERS = 2, DESKS = WORKERS + 2, JOBS = 3 };

typedef struct {
    deque jobs;
    roster_entry entry;
    struct office *office;
    parker parker;
    atomic_flag8 is_idle;
} desk;

typedef struct office {
    desk desks[DESKS]; /* the workers' come first */
    heap memory;
    roster roster;
    crew crew;
    lock guard;
    bool is_closing;
    unsigned hog; /* the job that keeps its worker until all the others have ended */
    int runs[JOBS];
    atomic_u32 ended_for_hog, ended; /* the same count, with one waiter on each */
} office;

static bool desk_has_work(roster_entry *entry) {
    return deque_size(&CONTAINER_OF(entry, desk, entry)->jobs) != 0;
}

static desk *find_work(office *self) {
    for (uint32_t index = roster_count(&self->roster); index--;) {
        roster_entry *entry = roster_at(&self->roster, index);
        if (desk_has_work(entry)) return CONTAINER_OF(entry, desk, entry);
    }
    return NULL;
}

static void summon(desk *worker) {
    crew_start_search(&worker->office->crew);
    STORE(&worker->is_idle, false, release);
    parker_unpark(&worker->parker);
}

static void rebalance_and_unlock(office *self) {
    if (crew_reconsider(&self->crew) && find_work(self)) {
        desk *worker = self->desks;
        while (worker < self->desks + WORKERS && !LOAD(&worker->is_idle, relaxed)) worker++;
        if (worker < self->desks + WORKERS)
            summon(worker);
        else
            crew_saturate(&self->crew);
    }
    lock_drop(&self->guard);
}

static void rebalance(office *self) {
    lock_take(&self->guard);
    rebalance_and_unlock(self);
}

static void enlist(desk *home) {
    lock_take(&home->office->guard);
    bobbin__roster_enlist(&home->office->roster, &home->entry);
    lock_drop(&home->office->guard);
}

static void announce(desk *home) {
    if (!roster_is_listed(&home->entry)) enlist(home);
    if (crew_needs_rebalance(&home->office->crew)) rebalance(home->office);
}

static void submit(desk *home, unsigned number, unsigned descendants) {
    REQUIRE(deque_push(&home->jobs, (job){number, (void *)(uintptr_t)descendants}, &home->office->memory));
    announce(home);
}

static bool take(desk *home, desk *victim, job *out) {
    if (deque_steal(&home->jobs, out)) return true;
    uint32_t count =
        bobbin__deque_take_batch(&victim->jobs, 1 + model_choose(2), out, &home->jobs, &home->office->memory);
    if (count > 1) announce(home);
    return count != 0;
}

/* Relaxed, so that it lends the protocol no order. */
static void await_count(atomic_u32 *word, uint32_t count) {
    for (uint32_t seen; (seen = LOAD(word, relaxed)) < count;) bobbin__os_futex_wait(word, seen, OS_NEVER);
}

static void raise_count(atomic_u32 *word) {
    FETCH_ADD(word, 1, relaxed);
    bobbin__os_futex_wake(word);
}

static void run_job(desk *home, job item) {
    office *self = home->office;
    if (item.arg) submit(home, (unsigned)item.what + 1, (unsigned)(uintptr_t)item.arg - 1);
    if (item.what == self->hog) await_count(&self->ended_for_hog, JOBS - 1);
    self->runs[item.what]++;
    raise_count(&self->ended_for_hog);
    raise_count(&self->ended);
}

/* False if the worker should end instead. */
static bool go_idle(desk *home) {
    office *self = home->office;
    lock_take(&self->guard);
    bool stays = !self->is_closing;
    if (!model_choose(4)) bobbin__roster_prune(&self->roster, desk_has_work);
    crew_stop_search(&self->crew);
    STORE(&home->is_idle, stays, relaxed);
    rebalance_and_unlock(self);
    return stays;
}

static void work(void *arg) {
    desk *home = arg;
    office *self = home->office;
    do {
        while (LOAD(&home->is_idle, acquire)) parker_sleep(&home->parker, OS_NEVER);
        /* A searcher may give up at any time, as it does when there are too many. */
        for (desk *victim; model_choose(4) && (victim = find_work(self));) {
            bool was_last = crew_stop_search(&self->crew);
            job item;
            bool has_job = take(home, victim, &item);
            if (was_last && find_work(self)) rebalance(self);
            if (has_job) run_job(home, item);
            crew_start_search(&self->crew);
        }
    } while (go_idle(home));
}

static bool is_quiet(office *self) {
    lock_take(&self->guard);
    uint64_t word = crew_read(&self->crew);
    unsigned without_a_job = crew_searchers(word);
    for (unsigned i = 0; i < WORKERS; i++) without_a_job += LOAD(&self->desks[i].is_idle, relaxed);
    bool quiet = without_a_job == WORKERS && !find_work(self) && crew_read(&self->crew) == word;
    lock_drop(&self->guard);
    return quiet;
}

static void heap_ended(heap *memory) {
    (void)memory;
}

static void run_office(void (*use)(office *)) {
    office *self = MODEL_NEW(office);
    bobbin__heap_init(&self->memory, heap_ended);
    self->hog = model_choose(JOBS + 1);
    for (desk *each = self->desks; each < self->desks + DESKS; each++) {
        each->office = self;
        STORE(&each->is_idle, true, relaxed);
        bobbin__deque_init(&each->jobs);
        REQUIRE(bobbin__roster_reserve(&self->roster));
        if (model_choose(2)) enlist(each);
    }
    model_thread *workers[WORKERS];
    for (unsigned i = 0; i < WORKERS; i++) workers[i] = model_start(work, &self->desks[i]);
    use(self);
    lock_take(&self->guard);
    self->is_closing = true;
    for (unsigned i = 0; i < WORKERS; i++)
        if (LOAD(&self->desks[i].is_idle, relaxed)) summon(&self->desks[i]);
    lock_drop(&self->guard);
    for (unsigned i = 0; i < WORKERS; i++) model_join(workers[i]);
    for (unsigned i = 0; i < JOBS; i++) REQUIRE(self->runs[i] == 1);
    for (unsigned i = 0; i < DESKS; i++) bobbin__deque_clear(&self->desks[i].jobs);
    bobbin__roster_free(&self->roster);
    model_free(self);
}

static void submit_last(void *arg) {
    submit(&((office *)arg)->desks[DESKS - 1], JOBS - 1, 0);
}

/* A stranded job shows as a deadlock. */
static void submit_and_await(office *self) {
    model_thread *helper = model_choose(2) ? model_start(submit_last, self) : NULL;
    for (unsigned i = 0; i < JOBS - (helper != NULL); i++) {
        submit(&self->desks[WORKERS], i, 0);
        if (i < self->hog && model_choose(2)) await_count(&self->ended, i + 1);
    }
    await_count(&self->ended, JOBS);
    if (helper) model_join(helper);
}

static void office_with_submitters(void) {
    run_office(submit_and_await);
}

TEST(sleepers_strand_no_job_even_behind_a_blocked_one) {
    model_check(office_with_submitters, 20000);
}

static void submit_and_poll(office *self) {
    submit(&self->desks[WORKERS], 0, JOBS - 1);
    while (!is_quiet(self)) model_yield();
    for (unsigned i = 0; i < JOBS; i++) REQUIRE(self->runs[i] == 1);
}

static void office_with_onlooker(void) {
    run_office(submit_and_poll);
}

TEST(quiet_means_that_every_job_and_its_descendants_ended) {
    model_check(office_with_onlooker, 5000);
}

/* One thread sets a flag and reads the crew; another changes the crew and reads the flag. One must see the other. */
typedef struct {
    crew crew;
    atomic_flag8 flag;
    int outcomes;
} lookout;

static void start_search(void *arg) {
    lookout *self = arg;
    crew_start_search(&self->crew);
    model_tally(&self->outcomes, LOAD(&self->flag, seq_cst));
}

static void look_for_a_searcher(void *arg) {
    lookout *self = arg;
    STORE(&self->flag, true, seq_cst);
    model_tally(&self->outcomes, (int)crew_searchers(crew_read(&self->crew)));
}

static void search_beside_a_waiter(void) {
    lookout self = {0};
    TOGETHER(&self, start_search, look_for_a_searcher);
    REQUIRE(self.outcomes);
}

TEST(starting_a_search_is_a_fence) {
    model_check(search_beside_a_waiter, 2000);
}

static void clear_saturation(void *arg) {
    lookout *self = arg;
    REQUIRE(crew_reconsider(&self->crew));
    model_tally(&self->outcomes, LOAD(&self->flag, seq_cst));
}

static void queue_and_read_the_crew(void *arg) {
    lookout *self = arg;
    STORE(&self->flag, true, seq_cst);
    model_tally(&self->outcomes, crew_needs_rebalance(&self->crew));
}

static void reconsider_beside_a_submitter(void) {
    lookout self = {0};
    crew_saturate(&self.crew);
    TOGETHER(&self, clear_saturation, queue_and_read_the_crew);
    REQUIRE(self.outcomes);
}

TEST(clearing_saturation_is_a_fence) {
    model_check(reconsider_beside_a_submitter, 2000);
}
