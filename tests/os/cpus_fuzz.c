/* Fuzzes the reading of BOBBIN_CPUS, against strtoull. */
#include "check.h"
#include "core/settings.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char spaces[] = " \t\r\n";
    char *text = strndup((const char *)data, size);
    CHECK(text);
    const char *start = text + strspn(text, spaces);
    char *end;
    unsigned long long number = strtoull(start, &end, 10);
    bool is_number = strchr("+0123456789", *start) && end[strspn(end, spaces)] == '\0';
    bool is_valid = *start == '\0' || (is_number && number >= 1 && number <= BOBBIN_THREAD_LIMIT);

    const unsigned untouched = BOBBIN_THREAD_LIMIT + 1;
    unsigned cpus = untouched;
    CHECK_EQ(bobbin__parse_cpus(text, &cpus), is_valid ? 0 : BOBBIN_INVALID);
    CHECK_EQ(cpus, is_valid ? number : untouched);
    free(text);
    return 0;
}
