#include "fftw_work.h"
#include "settings.h"

static void check_transforms(bobbin_pool *pool) {
    static const int shapes[][2] = {{1, 32768}, {1, 10007}, {96, 250}};
    for (int i = 0; i < 3; i++) {
        CHECK_OK(bobbin_fftw_use(pool));
        fftw_plan_with_nthreads(6);
        transform self = transform_make(shapes[i][0], shapes[i][1]);
        transform_check(&self);
        transform_free(&self);
    }
}

TEST(same_bits_as_its_own_threads) {
    in_each_setting(check_transforms);
    fftw_cleanup_threads();
}

TEST(plans_for_the_pool_and_runs_on_it) {
    bobbin_pool *pool = POOL(.cpus = 3);
    CHECK_OK(bobbin_fftw_use(pool));
    CHECK_EQ(fftw_planner_nthreads(), 3);
    transform self = transform_make(256, 256);
    while (stats_of(pool).peak_threads == 0) fftw_execute(self.plan);
    transform_free(&self);
    fftw_cleanup_threads();
    bobbin_pool_destroy(pool);
}
