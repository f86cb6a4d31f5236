#include "../../support/cases.h"

#include <assert.h>
#include <stdlib.h>

static volatile size_t four = 4;

static void bytes(void) {
    char text[16] = "overlapping";
    memcpy(text + 1, text, four); //~ ERROR: overlap by 3 bytes
}

static void constant_size(void) {
    char *text = calloc(16, 1);
    memcpy(text, text + 7, 8); //~ ERROR: overlap by 1 byte
}

static void string(void) {
    char text[16] = "  trimmed";
    strcpy(text, text + 2); //~ ERROR: overlap
}

static void appended_to_itself(void) {
    char text[16] = "twice";
    strcat(text, text); //~ ERROR: overlap
}

struct pair {
    long parts[4];
};

static void copies_that_are_allowed(void) {
    char text[16] = "abcd";
    memcpy(text + 4, text, four);
    memmove(text + 1, text, 8);
    strncat(text, text, 2);
    assert(strcmp(text, "aabcdabcdaa") == 0);
    struct pair pair = {{1}}, *volatile same = &pair;
    pair = *same;
    assert(pair.parts[0] == 1);
}

CASES(bytes,
      constant_size,
      string,
      appended_to_itself,
      copies_that_are_allowed)
