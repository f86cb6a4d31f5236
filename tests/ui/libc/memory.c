// The functions on counted bytes, called as functions and not as the compiler's built-ins.
//@ flags: -fno-builtin
#define _GNU_SOURCE
#include <assert.h>
#include <stdlib.h>
#include <strings.h>

#include "../../support/cases.h"

static char *filled(size_t size) { return memset(malloc(size), 'a', size); }

static void exact_sizes(void) {
    char *from = filled(5), *to = malloc(5);
    assert(memcpy(to, from, 5) == to && memcmp(to, from, 5) == 0);
    assert(mempcpy(to, from, 5) == to + 5);
    memmove(to + 1, to, 4);
    explicit_bzero(to, 5);
    assert(!memchr(from, 'b', 5) && memrchr(from, 'a', 5) == from + 4);
    assert(memmem(from, 5, "aaaaa", 5) == from);
}

static void searches_stop_at_what_they_find(void) {
    char *from = filled(4), to[4];
    from[3] = 'b';
    assert(memchr(from, 'b', 1000) == from + 3);
    assert(memccpy(to, from, 'b', 1000) == to + 4);
}

static void nothing_is_touched_at_size_zero(void) {
    char *freed = filled(4);
    free(freed);
    assert(memcmp(freed, freed, 0) == 0 && !memchr(freed, 'a', 0));
    memset(freed, 0, 0);
}

static void copy_past_the_end(void) {
    memcpy(malloc(7), filled(8), 8); //~ ERROR: out-of-bounds write
}

static void copy_from_past_the_end(void) {
    memmove(malloc(8), filled(7), 8); //~ ERROR: out-of-bounds read
}

static void fill_past_the_end(void) {
    char local[8];
    memset(local + 1, 0, 8); //~ ERROR: out-of-bounds write
}

static void compare_past_the_end(void) {
    assert(memcmp(filled(8), filled(7), 8) != 2); //~ ERROR: out-of-bounds read
}

static void search_past_the_end(void) {
    assert(!memchr(filled(7), 'b', 8)); //~ ERROR: out-of-bounds read
}

static void found_pointer_has_provenance(void) {
    char *block = filled(8), *found = memchr(block, 'a', 8);
    free(block);
    *found = 0; //~ ERROR: use after free
}

static void copied_pointer_keeps_provenance(void) {
    char *block = filled(8), *copy, misaligned[16];
    memcpy(misaligned + 3, &block, sizeof block);
    memmove(misaligned + 6, misaligned + 3, sizeof block);
    memcpy(&copy, misaligned + 6, sizeof block);
    free(block);
    *copy = 0; //~ ERROR: use after free
}

CASES(exact_sizes, searches_stop_at_what_they_find, nothing_is_touched_at_size_zero,
      copy_past_the_end, copy_from_past_the_end, fill_past_the_end, compare_past_the_end,
      search_past_the_end, found_pointer_has_provenance, copied_pointer_keeps_provenance)
