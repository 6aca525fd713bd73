/* Turns the user's pool options into settings: checked, and with every default filled in. */
#ifndef BOBBIN_CORE_SETTINGS_H
#define BOBBIN_CORE_SETTINGS_H

#include "bobbin.h"

typedef struct {
    unsigned cpus, min_threads, max_threads;
    bool max_is_firm; /* the user set it; otherwise a pool whose workers all wait may pass it */
} pool_size;

/* What the defaults depend on. */
typedef struct {
    unsigned cpus;
    uint64_t address_space;
} machine_size;

/* Reads a value of BOBBIN_CPUS. A blank one gives 0, meaning unset. Returns 0 or BOBBIN_INVALID. */
int bobbin__parse_cpus(const char *text, unsigned *out);
/* Checks and fills in all but the three sizes. Returns 0 or BOBBIN_INVALID. */
int bobbin__settle_options(bobbin_pool_options *options);
/* Checks and fills in the three sizes. Returns 0 or BOBBIN_INVALID. */
int bobbin__settle_size(pool_size *size, machine_size machine, size_t stack_size);

/* Refusing anything else there is what lets a later release give those fields a meaning. */
#define RESERVED_IS_ZERO(options) words_are_zero((options)->reserved, sizeof(options)->reserved / sizeof(uint64_t))

static inline bool words_are_zero(const uint64_t *words, size_t count) {
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++) any |= words[i];
    return !any;
}

static inline bool overflow_is_valid(bobbin_overflow overflow) {
    return (unsigned)overflow <= BOBBIN_DROP_OLDEST;
}

#endif
