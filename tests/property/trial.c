/* Tries programs, and says how to repeat one that fails. */
#include "program.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static char advice[80];

static void give_advice(int number) {
    signal(number, SIG_DFL);
    if (write(STDERR_FILENO, advice, strlen(advice)) < 0) _exit(1);
    raise(number);
}

uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    if (!text || !*text) return otherwise;
    errno = 0;
    uint64_t value = strtoull(text, NULL, 10);
    if (!errno && !text[strspn(text, "0123456789")]) return value;
    fprintf(stderr, "%s must be a whole number, not \"%s\"\n", name, text);
    exit(2);
}

uint64_t first_seed(void) {
    uint64_t noise = now_ns();
    uint64_t seed = setting("PROPERTY_SEED", random_next(&noise) >> 16);
    fprintf(stderr, "PROPERTY_SEED=%" PRIu64 "\n", seed);
    return seed;
}

void try_program(uint64_t seed, unsigned cpus, bobbin_pool *resident) {
    static program trial;
    snprintf(advice, sizeof advice, "to start with this program, set PROPERTY_SEED=%" PRIu64 "\n", seed);
    signal(SIGABRT, give_advice);
    generate_program(&trial, seed, cpus);
    run_program(&trial, resident);
    check_against_model(&trial);
}

void try_programs(uint64_t seed, uint64_t count, unsigned cpus) {
    count = setting("PROPERTY_PROGRAMS", count);
    for (uint64_t i = 0; i < count; i++) try_program(seed + i, cpus, NULL);
}
