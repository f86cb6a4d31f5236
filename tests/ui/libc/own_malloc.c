// A program's own allocator replaces the runtime's, and libc uses it too.
//@ flags: -fno-builtin
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#include "../../support/cases.h"

static _Alignas(16) char arena[1 << 22];
static _Atomic size_t used;

void *malloc(size_t size) {
    size_t step = (size + 31) / 16 * 16;
    char *header = arena + ((used += step) - step);
    *(size_t *)header = size;
    return header + 16;
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }

void free(void *block) {}

void *realloc(void *old, size_t size) {
    size_t kept = old ? *(size_t *)((char *)old - 16) : 0;
    return memcpy(malloc(size), old, kept < size ? kept : size);
}

static void *duplicate(void *text) { return strdup(text); }

static void libc_allocates_from_it(void) {
    pthread_t thread;
    void *copy;
    assert(pthread_create(&thread, NULL, duplicate, "text") == 0 && pthread_join(thread, &copy) == 0);
    char *grown = reallocarray(copy, 10, 10);
    assert(grown > arena && grown < arena + sizeof arena && strcmp(grown, "text") == 0);
}

static void beyond_the_arena(void) {
    memset(malloc(8), 0, sizeof arena); //~ ERROR: out-of-bounds write
}

CASES(libc_allocates_from_it, beyond_the_arena)
