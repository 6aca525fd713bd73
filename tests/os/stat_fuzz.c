/* Fuzzes the reading of a thread's state: any text is safe, and no name can change the answer. */
#include "check.h"
#include "os/linux.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    CHECK(text);
    if (bobbin__os_parse_state(text) == OS_STATE_RUNNABLE) CHECK(strstr(text, ") R"));

    char line[128];
    snprintf(line, sizeof line, "4242 (%.64s) S 1 4242 4242 0 -1", text);
    CHECK_EQ(bobbin__os_parse_state(line), OS_STATE_ASLEEP);
    free(text);
    return 0;
}
