#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "../../support/cases.h"

static char *unterminated(const char *text) {
    return memcpy(malloc(strlen(text)), text, strlen(text));
}

static void exact_sizes(void) {
    char *text = malloc(6);
    assert(stpcpy(text, "ab") == text + 2);
    strcat(text, "c");
    strncat(text, unterminated("de"), 2);
    assert(strcmp(text, "abcde") == 0 && strcasecmp(text, "ABCDE") == 0);
    assert(strrchr(text, 0) == text + 5 && !strchr(text, 'z') && !strstr(text, "ef"));
    assert(strspn(text, "ba") == 2 && strcspn(text, "z") == 5);
    strncpy(text, unterminated("uvwxyz"), 6);
    assert(strnlen(text, 6) == 6 && strcmp(strndup(text, 6), "uvwxyz") == 0);
}

static void reading_stops_with_the_answer(void) {
    char *text = unterminated("12 x");
    assert(strncmp(text, "12 y and more", 100) < 0 && strncasecmp(text, "12 X", 4) == 0);
    assert(strchr(text, 'x') == text + 3 && strpbrk(text, "yx") == text + 3);
    assert(atoi(text) == 12);
}

static void tokens(void) {
    char *text = strdup(",a,,bc"), *saved;
    assert(*strtok_r(text, ",", &saved) == 'a' && strcmp(strtok_r(NULL, ",", &saved), "bc") == 0);
    assert(!strtok_r(NULL, ",", &saved));
    saved = strdup("a,b");
    assert(*strsep(&saved, ",") == 'a' && *strsep(&saved, ",") == 'b' && !strsep(&saved, ","));
    assert(*strtok(strdup("a b"), " ") == 'a' && *strtok(NULL, " ") == 'b');
}

static void numbers_and_errno(void) {
    char *text = strdup("99999999999999999999 1.5"), *end;
    errno = 0;
    strtol(text, &end, 10);
    assert(errno == ERANGE && end == text + 20);
    assert(strtod(end, &end) == 1.5 && *end == 0 && errno == ERANGE);
}

static void missing_terminator(void) {
    assert(strlen(unterminated("abc")) != 1); //~ ERROR: out-of-bounds read
}

static void no_room_for_the_terminator(void) {
    strcpy(malloc(3), "abc"); //~ ERROR: out-of-bounds write
}

static void append_past_the_end(void) {
    strcat(strdup("abc"), "d"); //~ ERROR: out-of-bounds write
}

static void padding_past_the_end(void) {
    strncpy(malloc(4), "a", 5); //~ ERROR: out-of-bounds write
}

static void compare_freed(void) {
    char *text = strdup("abc");
    free(text);
    assert(strcmp("abc", text) != 1000); //~ ERROR: use after free
}

static void length_of_null(void) {
    char *volatile text = NULL;
    assert(strlen(text) != 1); //~ ERROR: null
}

static void token_in_a_literal(void) {
    strtok((char *)"a b", " "); //~ ERROR: read-only memory
}

static void later_token_has_provenance(void) {
    char *text = strdup("a b"), *saved;
    strtok_r(text, " ", &saved);
    char *second = strtok_r(NULL, " ", &saved);
    free(text);
    *second = 0; //~ ERROR: use after free
}

static void end_of_number_has_provenance(void) {
    char *text = strdup("12x"), *end;
    strtoul(text, &end, 10);
    free(text);
    *end = 0; //~ ERROR: use after free
}

CASES(exact_sizes, reading_stops_with_the_answer, tokens, numbers_and_errno, missing_terminator,
      no_room_for_the_terminator, append_past_the_end, padding_past_the_end, compare_freed,
      length_of_null, token_in_a_literal, later_token_has_provenance, end_of_number_has_provenance)
