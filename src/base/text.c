#include "base/text.h"

/* The length of the character at `text`, or 0 if it is malformed, overlong, a surrogate or past U+10FFFF. */
static size_t text_character_bytes(const unsigned char *text, size_t most) {
    unsigned lead = text[0];
    if (lead < 0x80) return 1;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || length > most) return 0;
    if (text[1] < (lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80)) return 0;
    if (text[1] > (lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf)) return 0;
    for (size_t i = 2; i < length; i++)
        if ((text[i] & 0xc0) != 0x80) return 0;
    return length;
}

void bobbin__write_quoted(FILE *stream, const char *text, size_t most, quote_style style) {
    const unsigned char *at = (const unsigned char *)text;
    fputc('"', stream);
    while (most && *at) {
        size_t length = text_character_bytes(at, most);
        bool is_control = length == 1 ? *at < ' ' || *at == 0x7f : length == 2 && at[0] == 0xc2 && at[1] < 0xa0;
        if (!length)
            fputs("\xef\xbf\xbd", stream);
        else if (*at == '"' || *at == '\\' || *at == '\n')
            fprintf(stream, "\\%c", *at == '\n' ? 'n' : *at);
        else if (is_control && style == QUOTE_JSON)
            fprintf(stream, "\\u%04x", at[length - 1]);
        else
            fwrite(at, 1, length, stream);
        length += !length;
        at += length;
        most -= length;
    }
    fputc('"', stream);
}
