#include "adapters/fftw_work.h"
#include "race.h"

static void execute(void *plan) {
    fftw_execute(plan);
}

static double fftw_lap(void *plan, bool on_pool) {
    fftw_threads_set_callback(on_pool ? bobbin_fftw_loop : NULL, NULL);
    return time_calls(execute, plan);
}

static void race_transform(const char *name, int rows, int columns) {
    CHECK_OK(bobbin_fftw_use(NULL));
    transform self = transform_make(rows, columns);
    transform_check(&self);
    race(name, fftw_lap, self.plan);
    transform_free(&self);
}

int main(void) {
    race_transform("fftw, 4096", 1, 4096);
    race_transform("fftw, 65536", 1, 65536);
    race_transform("fftw, 1024 x 1024", 1024, 1024);
    return 0;
}
