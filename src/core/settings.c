#include "core/settings.h"

#include "base/compiler.h"

#include <string.h>

enum { DEFAULT_CAPACITY = 1 << 20, DEFAULT_BATCH_PERCENT = 30, DEFAULT_MAX_THREADS = 512, THREADS_PER_CPU = 4 };
#define DEFAULT_KEEP_ALIVE_NS BOBBIN_MS(20000)
#define DEFAULT_STACK_SIZE ((size_t)(sizeof(void *) >= 8 ? 8 : 1) << 20)

int bobbin__parse_cpus(const char *text, unsigned *out) {
    static const char spaces[] = " \t\r\n";
    unsigned cpus = 0;
    text += strspn(text, spaces);
    if (*text) {
        text += *text == '+';
        for (; *text >= '0' && *text <= '9' && cpus <= BOBBIN_THREAD_LIMIT; text++)
            cpus = cpus * 10 + (unsigned)(*text - '0');
        if (text[strspn(text, spaces)] || cpus == 0 || cpus > BOBBIN_THREAD_LIMIT) return BOBBIN_INVALID;
    }
    *out = cpus;
    return 0;
}

int bobbin__settle_options(bobbin_pool_options *options) {
    if (!overflow_is_valid(options->overflow) || options->batch_percent > 100) return BOBBIN_INVALID;
    if (options->stack_size > BOBBIN_SIZE_LIMIT || !RESERVED_IS_ZERO(options)) return BOBBIN_INVALID;
    if (!options->name) options->name = "bobbin";
    if (!options->keep_alive_ns) options->keep_alive_ns = DEFAULT_KEEP_ALIVE_NS;
    if (!options->capacity) options->capacity = DEFAULT_CAPACITY;
    if (!options->overflow) options->overflow = BOBBIN_BLOCK;
    if (!options->batch_percent) options->batch_percent = DEFAULT_BATCH_PERCENT;
    if (!options->stack_size) options->stack_size = DEFAULT_STACK_SIZE;
    return 0;
}

int bobbin__settle_size(pool_size *size, machine_size machine, size_t stack_size) {
    if (MAX_OF(size->cpus, MAX_OF(size->min_threads, size->max_threads)) > BOBBIN_THREAD_LIMIT) return BOBBIN_INVALID;
    size->max_is_firm = size->max_threads != 0;
    if (size->max_is_firm && size->min_threads > size->max_threads) return BOBBIN_INVALID;
    if (!size->cpus) size->cpus = MIN_OF(machine.cpus, BOBBIN_THREAD_LIMIT);
    if (!size->max_is_firm) {
        /* Stacks get a quarter of the address space at most: libc may reserve as much again for each thread. */
        uint64_t most = MIN_OF(machine.address_space / 4 / stack_size, BOBBIN_THREAD_LIMIT);
        most = MIN_OF(most, MAX_OF(DEFAULT_MAX_THREADS, THREADS_PER_CPU * size->cpus));
        size->max_threads = MAX_OF((unsigned)most, MAX_OF(size->cpus, size->min_threads));
    }
    size->cpus = MIN_OF(size->cpus, size->max_threads);
    return 0;
}
