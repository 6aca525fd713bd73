/* Seeded names made of awkward pieces, each with what a reader must get back. */
#ifndef BOBBIN_TESTS_OBSERVE_NAMES_H
#define BOBBIN_TESTS_OBSERVE_NAMES_H

#include "inspect_support.h"

enum { NAME_MOST_PIECES = 12 /* so that a dump shows the whole name */ };

typedef struct {
    char given[NAME_MOST_PIECES * 5 + 1], read_back[NAME_MOST_PIECES * 12 + 1];
} random_name;

static inline random_name name_from_seed(uint64_t seed) {
    /* None begins with a continuation byte, so no two join into one character. */
    static const struct {
        const char *given, *read_back;
    } pieces[] = {
        {"\"", NULL},
        {"\\", NULL},
        {"\n", NULL},
        {"\r", NULL},
        {"\t", NULL},
        {"n", NULL},
        {"%s", NULL},
        {"%n", NULL},
        {"} 1", NULL},
        {",", NULL},
        {"#", NULL},
        {"\x01", NULL},
        {"\x1b[2J", NULL},
        {"\x7f", NULL},
        {"\xc2\x9b", NULL},
        {"\xc2\xa3", NULL},
        {"\xc3\xa9", NULL},
        {"\xe0\xa0\x80", NULL},
        {"\xed\x9f\xbf", NULL},
        {"\xf0\x90\x80\x80", NULL},
        {"\xf4\x8f\xbf\xbf", NULL},
        {"\xff", REPLACEMENT},
        {"\xc3", REPLACEMENT},
        {"x\x80", "x" REPLACEMENT},
        {"\xc0\xa2", REPLACEMENT REPLACEMENT},
        {"\xe2\x82", REPLACEMENT REPLACEMENT},
        {"\xe0\x9f\xbf", REPLACEMENT REPLACEMENT REPLACEMENT},
        {"\xed\xa0\x80", REPLACEMENT REPLACEMENT REPLACEMENT},
        {"\xf0\x8f\xbf\xbf", REPLACEMENT REPLACEMENT REPLACEMENT REPLACEMENT},
        {"\xf4\x90\x80\x80", REPLACEMENT REPLACEMENT REPLACEMENT REPLACEMENT},
    };
    random_name name = {{0}, {0}};
    char *given = name.given;
    char *read_back = name.read_back;
    for (uint64_t left = 1 + random_next(&seed) % NAME_MOST_PIECES; left; left--) {
        uint64_t i = random_next(&seed) % LENGTH(pieces);
        given = stpcpy(given, pieces[i].given);
        read_back = stpcpy(read_back, pieces[i].read_back ? pieces[i].read_back : pieces[i].given);
    }
    return name;
}

#endif
