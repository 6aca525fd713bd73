/* A transform, for the test and the benchmark. */
#ifndef BOBBIN_TESTS_ADAPTERS_FFTW_WORK_H
#define BOBBIN_TESTS_ADAPTERS_FFTW_WORK_H

#include "algo_support.h"

#include <bobbin/fftw.h>

typedef struct {
    size_t bytes;
    fftw_complex *input, *output;
    fftw_plan plan;
} transform;

static inline transform transform_make(int rows, int columns) {
    size_t count = (size_t)rows * columns;
    transform self = {count * sizeof(fftw_complex), fftw_alloc_complex(count), fftw_alloc_complex(count), NULL};
    CHECK(self.input && self.output);
    self.plan = fftw_plan_dft_2d(rows, columns, self.input, self.output, FFTW_FORWARD, FFTW_ESTIMATE);
    CHECK(self.plan);
    for (size_t i = 0; i < 2 * count; i++) self.input[i / 2][i % 2] = rough_term(i);
    return self;
}

/* Runs the plan on the pool and on FFTW's own threads, and leaves FFTW with the latter. */
static inline void transform_check(const transform *self) {
    void *ours = zeroed(self->bytes, 1);
    memset(self->output, 0, self->bytes);
    fftw_execute(self->plan);
    memcpy(ours, self->output, self->bytes);
    memset(self->output, 0xff, self->bytes);
    fftw_threads_set_callback(NULL, NULL);
    fftw_execute(self->plan);
    CHECK_OK(memcmp(ours, (const void *)self->output, self->bytes));
    free(ours);
}

static inline void transform_free(const transform *self) {
    fftw_destroy_plan(self->plan);
    fftw_free(self->input);
    fftw_free(self->output);
}

#endif
