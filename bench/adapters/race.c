#include "race.h"

#include "support.h"

#include <stdlib.h>

#define LAPS 15
#define LAP_NS BOBBIN_MS(30)

void check_fail(const char *file, int line, const char *text, long long left, long long right) {
    fprintf(stderr, "%s:%d: wrong result: %s (%lld, %lld)\n", file, line, text, left, right);
    exit(EXIT_FAILURE);
}

double time_calls(void (*call)(void *), void *arg) {
    call(arg);
    uint64_t start = now_ns();
    uint64_t elapsed = 0;
    unsigned calls = 0;
    for (; elapsed < LAP_NS; elapsed = now_ns() - start, calls++) call(arg);
    return (double)elapsed / calls;
}

static int compare_times(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

void race(const char *name, lap_fn *lap, void *arg) {
    double times[2][LAPS];
    for (int i = 0; i < LAPS; i++)
        for (int turn = i; turn < i + 2; turn++) times[turn % 2][i] = lap(arg, turn % 2);
    for (int side = 0; side < 2; side++) qsort(times[side], LAPS, sizeof(double), compare_times);
    double own = times[0][LAPS / 2];
    double pool = times[1][LAPS / 2];
    printf("%-28s bobbin %10.1f us   own threads %10.1f us   %5.2fx\n", name, pool / 1000, own / 1000, own / pool);
}
