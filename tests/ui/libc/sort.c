#define _GNU_SOURCE
#include <assert.h>
#include <stdlib.h>

#include "../../support/cases.h"

struct __attribute__((packed)) entry {
    char key;
    int *value;
};

static int by_key(const void *left, const void *right) {
    return ((const struct entry *)left)->key - ((const struct entry *)right)->key;
}

static int by_value(const void *left, const void *right, void *calls) {
    ++*(int *)calls; //~[context_has_provenance] ERROR: use after free
    return **(int *const *)left - **(int *const *)right; //~[comparison_sees_provenance] ERROR: use after free
}

static int *boxed(int value) {
    int *box = malloc(sizeof *box);
    *box = value;
    return box;
}

static void sorted_pointers_stay_usable(void) {
    int *values[100], calls = 0;
    for (int index = 0; index < 100; index++) values[index] = boxed(index * 37 % 100);
    qsort_r(values, 100, sizeof *values, by_value, &calls);
    for (int index = 0; index < 100; index++) {
        assert(*values[index] == index);
        free(values[index]);
    }
    assert(calls >= 99);
    qsort(values, 0, sizeof *values, by_key);
}

// The two pointers have one address, so only their provenance can show which is which.
static void live_and_dead_twins_change_places(void) {
    int *dead = boxed(0);
    free(dead);
    struct entry entries[] = {{2, dead}, {1, boxed(1)}};
    qsort(entries, 2, sizeof *entries, by_key);
    assert(*entries[0].value == 1);
}

static void sorted_pointer_keeps_provenance(void) {
    struct entry entries[] = {{3, boxed(3)}, {1, boxed(1)}, {2, boxed(2)}};
    free(entries[0].value);
    qsort(entries, 3, sizeof *entries, by_key);
    *entries[2].value = 0; //~ ERROR: use after free
}

static void comparison_sees_provenance(void) {
    int *values[] = {boxed(2), boxed(1)}, calls = 0;
    free(values[1]);
    qsort_r(values, 2, sizeof *values, by_value, &calls);
}

static void context_has_provenance(void) {
    int *values[] = {boxed(2), boxed(1)}, *calls = boxed(0);
    free(calls);
    qsort_r(values, 2, sizeof *values, by_value, calls);
}

static void too_many_elements(void) {
    qsort(calloc(3, sizeof(struct entry)), 4, sizeof(struct entry), by_key); //~ ERROR: out-of-bounds read
}

static void found_element_has_provenance(void) {
    struct entry *entries = calloc(3, sizeof *entries), key = {0, NULL};
    struct entry *found = bsearch(&key, entries, 3, sizeof *entries, by_key);
    free(entries);
    found->key = 1; //~ ERROR: use after free
}

CASES(sorted_pointers_stay_usable, live_and_dead_twins_change_places,
      sorted_pointer_keeps_provenance, comparison_sees_provenance, context_has_provenance,
      too_many_elements, found_element_has_provenance)
