/* The random programs, on a build that pauses at random before its atomic steps. PROPERTY_SEED seeds both. */
#include "chaos_atomics.h"
#include "program.h"

static void try_in_chaos(unsigned workers) {
    uint64_t seed = first_seed();
    chaos_seed(seed);
    try_programs(seed, 20, workers);
    CHECK_THAT(chaos_pauses(), >, 0);
}

TEST(one_worker) {
    try_in_chaos(1);
}

TEST(two_workers) {
    try_in_chaos(2);
}

TEST(eight_workers) {
    try_in_chaos(8);
}

TEST(sixty_four_workers) {
    try_in_chaos(64);
}
