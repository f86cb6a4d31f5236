// The loader calls an ifunc's resolver, and so whatever that calls, before the runtime has started.
//@ checked: auxiliary/features.c
#include <assert.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "../../support/cases.h"

int features_elsewhere(void);
static int known;

static inline int inlined(void) { return ++known; }
__attribute__((noinline)) static int called(int *count) {
    return ++*count + !getauxval(AT_PAGESZ); //~[helper_is_checked_for_others] ERROR: use after free
}

static int first(int *values) { return values[0]; }
static int second(int *values) {
    return values[1]; //~[chosen_function_is_checked] ERROR: out-of-bounds
}

static void *resolve_here(void) { return inlined() + called(&known) ? second : first; }
static void *resolve_elsewhere(void) { return features_elsewhere() ? second : first; }

int pick_here(int *) __attribute__((ifunc("resolve_here")));
int pick_elsewhere(int *) __attribute__((ifunc("resolve_elsewhere")));
__attribute__((target_clones("avx2", "default"))) int doubled(int value) { return 2 * value; }

static void all_resolve(void) {
    int values[] = {1, 2};
    assert(pick_here(values) + pick_elsewhere(values) == doubled(2));
}

static void chosen_function_is_checked(void) {
    int *(*volatile allocate)(size_t) = (void *)malloc, (*volatile chosen)(int *) = second;
    pick_here((int[]){1, 2});
    chosen(allocate(sizeof(int)));
}

static void helper_is_checked_for_others(void) {
    int *count = malloc(sizeof *count);
    free(count);
    called(count);
}

CASES(all_resolve, helper_is_checked_for_others, chosen_function_is_checked)
