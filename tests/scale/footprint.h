/* How large this process is, on Linux. */
#ifndef BOBBIN_TESTS_SCALE_FOOTPRINT_H
#define BOBBIN_TESTS_SCALE_FOOTPRINT_H

#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A number from /proc/self/status. */
static inline long process_status(const char *field) {
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    long value = -1;
    size_t length = strlen(field);
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, field, length) == 0 && line[length] == ':') value = strtol(line + length + 1, NULL, 10);
    fclose(status);
    CHECK_THAT(value, >=, 0);
    return value;
}

static inline long resident_kib(void) {
    return process_status("VmRSS");
}

#endif
