/* Writes the user's text between quotes, so that it stays text whatever bytes it holds. */
#ifndef BOBBIN_BASE_TEXT_H
#define BOBBIN_BASE_TEXT_H

#include <stdbool.h>
#include <stdio.h>

typedef enum {
    QUOTE_JSON,      /* escapes every control character, so it also suits a terminal */
    QUOTE_PROMETHEUS /* has an escape only for the line feed; other control characters stand as they are */
} quote_style;

/* Stops at a zero or after `most` bytes. Each byte that is not part of valid UTF-8 becomes U+FFFD. */
void bobbin__write_quoted(FILE *stream, const char *text, size_t most, quote_style style);

static inline bool stream_failed(FILE *stream) {
    return fflush(stream) != 0 || ferror(stream);
}

#endif
