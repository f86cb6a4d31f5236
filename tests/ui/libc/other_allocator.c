// A shared library's `malloc` serves the program as it would without bsan, and its blocks are checked.
//@ unchecked-library: auxiliary/allocator.c -fno-builtin
//@ flags: -lallocator
//@ env: LD_PRELOAD=liballocator.so
#include <assert.h>
#include <stdlib.h>

#include "../../support/cases.h"

int is_from_the_library(void *block);

static void reallocation_keeps_the_contents(void) {
    char *before = calloc(1, 32), *text = calloc(1, 32);
    strcpy(text, "hello, world");
    text = realloc(text, 4000);
    assert(strcmp(text, "hello, world") == 0 && is_from_the_library(text));
    free(before);
    free(text);
}

static void pointer_moves_with_its_block(void) {
    int **table = malloc(sizeof *table);
    free(*table = malloc(sizeof **table));
    table = realloc(table, 4000);
    **table = 1; //~ ERROR: use after free
}

CASES(reallocation_keeps_the_contents, pointer_moves_with_its_block)
