// The provenance that a function returned earlier is not taken for that of its tail call's result.
#include <assert.h>
#include <stdlib.h>

#include "../../support/cases.h"

// A variable with a section is no allocation, so its function has no provenance to return.
static char spare[16] __attribute__((section(".data.spare"))) = "spare";

__attribute__((noinline)) static char *get_spare(int is_spare) { return is_spare ? spare : NULL; }

__attribute__((noinline)) char *get(int is_spare) {
    if (is_spare) __attribute__((musttail)) return get_spare(is_spare);
    return calloc(1, 1);
}

static void after_a_plain_return(void) {
    volatile int choice = 0;
    char *block = get(choice), *other = get(!choice);
    assert(*block == 0 && other[4] == 'e');
}

CASES(after_a_plain_return)
