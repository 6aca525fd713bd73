#include "blosc2_work.h"
#include "settings.h"

/* Blosc stores blocks in the order that they finish, so only the size and the contents of a chunk can be compared. */
static int32_t round_trip(uint8_t filter) {
    chunk self = chunk_open(1000000, 5, filter);
    chunk_pack(&self);
    chunk_unpack(&self);
    chunk_close(&self);
    return self.packed_size;
}

static void check_filter(bobbin_pool *pool, uint8_t filter) {
    blosc2_set_threads_callback(NULL, NULL);
    int32_t own_size = round_trip(filter);
    bobbin_blosc2_use(pool);
    CHECK_EQ(round_trip(filter), own_size);
}

static void check_filters(bobbin_pool *pool) {
    check_filter(pool, BLOSC_NOFILTER);
    check_filter(pool, BLOSC_DELTA);
}

TEST(same_results_as_its_own_threads) {
    in_each_setting(check_filters);
}

TEST(runs_on_the_pool) {
    bobbin_pool *pool = POOL(.cpus = 3);
    CHECK_EQ(bobbin_blosc2_use(pool), 3);
    while (stats_of(pool).peak_threads == 0) round_trip(BLOSC_NOFILTER);
    bobbin_pool_destroy(pool);
}
