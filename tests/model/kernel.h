/* What the modelled kernel knows. */
#ifndef BOBBIN_TESTS_MODEL_KERNEL_H
#define BOBBIN_TESTS_MODEL_KERNEL_H

#include "model.h"

/* Time passes in leaps, so that a spin of some microseconds ends within a few looks at the clock. */
enum { MODEL_USUAL_LEAP_NS = 30000 };
extern uint64_t model_now_ns, model_leap_ns;
extern bool model_is_asleep[MODEL_THREADS + 1];

#endif
