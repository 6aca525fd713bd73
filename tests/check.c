/* The main function of every suite: runs the case named on the command line, or all of them. */
#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CASES = 256 };

static struct {
    const char *name;
    void (*run)(void);
} cases[MOST_CASES];
static int case_count;

void check_register(const char *name, void (*run)(void)) {
    CHECK_THAT(case_count, <, MOST_CASES);
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

void check_fail(const char *file, int line, const char *text, long long left, long long right) {
    fprintf(stderr, "%s:%d: failed: %s (left %lld, right %lld)\n", file, line, text, left, right);
    abort();
}

int main(int argc, char **argv) {
    int ran = 0;
    for (int i = 0; i < case_count; i++) {
        if (argc > 1 && strcmp(argv[1], cases[i].name) != 0) continue;
        cases[i].run();
        ran++;
    }
    CHECK_THAT(ran, >, 0);
    return 0;
}
