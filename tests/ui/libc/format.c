#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "../../support/cases.h"

static char *freed(void) {
    char *text = strdup("gone");
    free(text);
    return text;
}

static int format_into(char *to, size_t size, const char *format, ...) {
    va_list list;
    va_start(list, format);
    int length = vsnprintf(to, size, format, list); //~[freed_string_in_a_list] ERROR: use after free
    va_end(list);
    return length;
}

static void every_kind_of_argument(void) {
    char text[128], *three = memcpy(malloc(3), "abc", 3), *volatile null = NULL;
    signed char count;
    const char *expected = "1 2.0 3.0 abc ab   x 100% (null) 4 5 6 z";
    const char *format = "%d %.1f %.1Lf %.3s %.*s %*c 100%% %s %zu %lld %hhx%hhn %s";
    sprintf(text, format, 1, 2.0, 3.0L, three, 2, three, 3, 'x', null, 4ul, 5ll, 6, &count, "z");
    assert(strcmp(text, expected) == 0 && count == 38);
    format_into(text, sizeof text, format, 1, 2.0, 3.0L, three, 2, three, 3, 'x', null, 4ul, 5ll, 6,
                &count, "z");
    assert(strcmp(text, expected) == 0);
}

static void unread_pointers(void) {
    char text[64];
    snprintf(text, sizeof text, "%p %.0s", freed(), freed());
    snprintf(text, sizeof text, "%2$s %1$p", freed(), "numbered");
    assert(strncmp(text, "numbered 0x", 11) == 0);
}

static void only_printed_bytes_count(void) {
    assert(snprintf(malloc(3), 100, "%d", 12) == 2);
    assert(snprintf(malloc(3), 3, "%d", 12345) == 5 && snprintf(NULL, 0, "%d", 12345) == 5);
    char text[64];
    errno = ENOENT;
    sprintf(text, "%m");
    assert(strcmp(text, strerror(ENOENT)) == 0 && errno == ENOENT);
}

static void scanning(void) {
    char small, *word = malloc(3), *set = malloc(3), *allocated;
    float number;
    int read = sscanf("7 skip ab ]% 1.5 new", "%hhd %*s %s %[]%] %f %ms %d", &small, word, set,
                      &number, &allocated, (int *)freed());
    assert(read == 5 && small == 7 && number == 1.5f && strcmp(allocated, "new") == 0);
    free(allocated);
}

static void freed_string(void) {
    printf("%d %f %s\n", 1, 2.0, freed()); //~ ERROR: use after free
}

static void freed_string_on_the_stack(void) {
    printf("%d %d %d %d %d %Lf %s\n", 1, 2, 3, 4, 5, 6.0L, freed()); //~ ERROR: use after free
}

static void freed_string_in_a_list(void) {
    char text[64];
    format_into(text, sizeof text, "%d %d %d %Lf %s", 1, 2, 3, 4.0L, freed());
}

static void precision_past_the_end(void) {
    printf("%.*s\n", 4, (char *)memset(malloc(3), 'a', 3)); //~ ERROR: out-of-bounds read
}

static void count_into_too_little(void) {
    printf("%ln", (long *)malloc(4)); //~ ERROR: out-of-bounds write
}

static void print_past_the_end(void) {
    sprintf(malloc(4), "%d", 1234); //~ ERROR: out-of-bounds write
}

static void wrong_limit(void) {
    snprintf(malloc(4), 8, "%d", 1234); //~ ERROR: out-of-bounds write
}

static void allocated_string_has_bounds(void) {
    char *text;
    assert(asprintf(&text, "%d", 123) == 3);
    text[4] = 0; //~ ERROR: out-of-bounds write
}

static void scan_past_the_end(void) {
    int number;
    sscanf("1 abc", "%d %s", &number, (char *)malloc(3)); //~ ERROR: out-of-bounds write
}

CASES(every_kind_of_argument, unread_pointers, only_printed_bytes_count, scanning, freed_string,
      freed_string_on_the_stack, freed_string_in_a_list, precision_past_the_end,
      count_into_too_little, print_past_the_end, wrong_limit, allocated_string_has_bounds,
      scan_past_the_end)
