// glibc's headers turn these calls into calls of `__memcpy_chk` and its kin.
//@ flags: -O2 -D_FORTIFY_SOURCE=2
#include <assert.h>
#include <stdlib.h>

#include "../../support/cases.h"

static char *freed(void) {
    char *text = strdup("gone");
    free(text);
    return text;
}

static void correct(void) {
    char text[8], copy[8];
    snprintf(text, sizeof text, "%s%d", "ab", 1);
    sprintf(copy, "%.1s", text);
    strncat(strcat(strcpy(copy, text), "c"), text, 2);
    assert(strcmp(memcpy(text, copy, strlen(copy) + 1), "ab1cab") == 0);
}

static void print_freed(void) {
    fprintf(stdout, "%d %s\n", 1, freed()); //~ ERROR: use after free
}

static void copy_freed(void) {
    char text[8];
    puts(strcpy(text, freed())); //~ ERROR: use after free
}

CASES(correct, print_freed, copy_freed)
