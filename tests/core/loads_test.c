/* Whole loads on a simulated machine: the pool must grow for those that sleep, and for no others. */
#include "machine.h"
#include "support.h"

static const unsigned core_counts[] = {2, 16, 64};
#define EACH_MACHINE(cores) for (const unsigned *(cores) = core_counts; (cores) < core_counts + 3; (cores)++)

static uint64_t fixed_pool_ns(load work, unsigned threads) {
    return (work.compute_ns + work.sleep_ns) * ((work.tasks + threads - 1) / threads);
}

/* The most threads that a load may take if more threads do not help it: one step above the first. */
static unsigned convoy_threads(unsigned cores) {
    return cores + CEILING_STEP * bobbin__ceiling_limit(&(ceiling){0}, cores);
}

TEST(sleepers_finish_twenty_times_sooner_than_on_a_fixed_pool) {
    for (unsigned uneven = 0; uneven < 2; uneven++) {
        load sleepers = {.tasks = 1000, .sleep_ns = BOBBIN_MS(10), .is_uneven = uneven};
        CHECK_THAT(machine_run(&(machine){.cores = 2}, sleepers), <, fixed_pool_ns(sleepers, 2) / 20);
    }
}

static void check_growth(machine *self, load sleepers) {
    uint64_t took_ns = machine_run(self, sleepers);
    CHECK_THAT(self->thread_count, >, 2 * convoy_threads(self->cores));
    CHECK_THAT(took_ns, <, fixed_pool_ns(sleepers, convoy_threads(self->cores)) / 2);
}

TEST(short_sleepers_get_threads_on_any_number_of_cores) {
    load sleepers = {.tasks = 20000, .sleep_ns = BOBBIN_MS(2), .is_uneven = true};
    EACH_MACHINE(cores) check_growth(&(machine){.cores = *cores}, sleepers);
}

TEST(long_sleepers_get_threads_on_any_number_of_cores) {
    load sleepers = {.tasks = 2000, .sleep_ns = BOBBIN_MS(100), .is_uneven = true};
    EACH_MACHINE(cores) check_growth(&(machine){.cores = *cores}, sleepers);
}

TEST(sleepers_get_threads_beside_a_task_that_computes) {
    load sleepers = {.tasks = 2000, .sleep_ns = BOBBIN_MS(100), .is_uneven = true};
    EACH_MACHINE(cores) check_growth(&(machine){.cores = *cores, .has_hog = true}, sleepers);
}

TEST(tasks_that_all_sleep_at_once_get_threads_beside_a_task_that_computes) {
    load sleepers = {.tasks = 100, .sleep_ns = BOBBIN_MS(2000)};
    CHECK_THAT(machine_run(&(machine){.cores = 2, .has_hog = true}, sleepers), <, 2 * sleepers.sleep_ns);
}

TEST(sleepers_get_threads_when_the_kernel_hides_who_sleeps) {
    load sleepers = {.tasks = 1000, .sleep_ns = BOBBIN_MS(100), .is_uneven = true};
    CHECK_THAT(machine_run(&(machine){.cores = 2, .hides_states = true}, sleepers), <, fixed_pool_ns(sleepers, 2) / 10);
}

TEST(tasks_that_compute_and_sleep_fill_the_cores_and_growth_then_stops) {
    load mixed = {.tasks = 2000, .compute_ns = BOBBIN_MS(1), .sleep_ns = BOBBIN_MS(9), .is_uneven = true};
    unsigned enough_threads = 2 * 10;
    machine self = {.cores = 2};
    CHECK_THAT(machine_run(&self, mixed), <, fixed_pool_ns(mixed, enough_threads) * 5 / 4);
    CHECK_THAT(self.thread_count, <=, CEILING_STEP * enough_threads);
}

TEST(a_mutex_convoy_gets_few_threads) {
    static const load convoys[] = {{.tasks = 5000, .compute_ns = 2 * MACHINE_STEP_NS, .holds_mutex = true},
                                   {.tasks = 200, .compute_ns = 5 * MACHINE_TICK_NS, .holds_mutex = true}};
    EACH_MACHINE(cores) {
        for (unsigned mix = 0; mix < 4; mix++) {
            machine self = {.cores = *cores, .throttled_percent = mix / 2 * 50};
            machine_run(&self, convoys[mix % 2]);
            CHECK_THAT(self.thread_count, <=, convoy_threads(*cores));
        }
    }
}

TEST(a_backlog_that_computes_gets_no_thread_even_when_throttled) {
    EACH_MACHINE(cores) {
        load backlog = {.tasks = 50 * *cores, .compute_ns = BOBBIN_MS(5)};
        machine machines[] = {{.cores = *cores},
                              {.cores = *cores, .throttled_percent = 80},
                              {.cores = *cores, .throttled_percent = 80, .spares_monitor = true},
                              {.cores = *cores, .throttled_percent = 80, .hides_states = true}};
        for (unsigned i = 0; i < 4; i++) {
            machine_run(&machines[i], backlog);
            CHECK_EQ(machines[i].thread_count, *cores);
        }
    }
}

TEST(pulses_of_a_convoy_do_not_ratchet_the_threads_up) {
    EACH_MACHINE(cores) {
        machine self = {.cores = *cores};
        for (unsigned pulse = 0; pulse < 30; pulse++) {
            machine_run(&self, (load){.tasks = 300, .compute_ns = 2 * MACHINE_STEP_NS, .holds_mutex = true});
            self.now_ns += BOBBIN_MS(200);
        }
        CHECK_THAT(self.thread_count, <=, convoy_threads(*cores));
    }
}

TEST(pulses_of_sleepers_stay_quick_between_other_loads) {
    load sleepers = {.tasks = 1000, .sleep_ns = BOBBIN_MS(10)};
    EACH_MACHINE(cores) {
        machine self = {.cores = *cores};
        uint64_t first_ns = machine_run(&self, sleepers);
        for (unsigned pulse = 0; pulse < 10; pulse++) {
            machine_run(&self, (load){.tasks = 100, .compute_ns = BOBBIN_MS(1)});
            self.now_ns += BOBBIN_MS(200);
            CHECK_THAT(machine_run(&self, sleepers), <=, first_ns + sleepers.sleep_ns);
        }
    }
}
