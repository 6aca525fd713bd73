/* Fits a thread's name into what the platform allows. The suffix tells threads apart, so it is cut last. */
#include "base/compiler.h"
#include "os/platform.h"

#include <stdio.h>
#include <string.h>

void bobbin__os_fit_name(char *out, size_t size, const char *name, const char *suffix) {
    size_t reserved = strlen(suffix) + sizeof "-";
    size_t room = size > reserved ? size - reserved : 0;
    size_t length = MIN_OF(strlen(name), room);
    while (length > 0 && ((unsigned char)name[length] & 0xc0) == 0x80) length--;
    if (snprintf(out, size, "%.*s-%s", (int)length, name, suffix) < 0) out[0] = '\0';
}
