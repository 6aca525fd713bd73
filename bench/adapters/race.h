#ifndef BOBBIN_BENCH_ADAPTERS_RACE_H
#define BOBBIN_BENCH_ADAPTERS_RACE_H

#include <stdbool.h>

/* Times a library on the shared pool or on its own threads, in nanoseconds for each call. */
typedef double lap_fn(void *arg, bool on_pool);

/* Runs laps of both kinds in turn, and prints their medians. */
void race(const char *name, lap_fn *lap, void *arg);

/* Repeats `call` for a while, after one call to warm up, and returns the nanoseconds that each took. */
double time_calls(void (*call)(void *), void *arg);

#endif
