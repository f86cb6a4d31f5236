// C that states the contracts of Rust's references.
#include <assert.h>
#include <bsan.h>
#include <stdlib.h>

#include "../../support/cases.h"

static volatile int sink;

static void contracts_kept(void) {
    int pair[2] = {1, 2};
    for (int round = 0; round < 100000; round++) {
        const int *one = bsan_borrow_shared(pair, sizeof(int));
        const int *other = bsan_borrow_shared(pair, sizeof(int));
        int *second = bsan_borrow_unique(pair + 1, sizeof(int));
        int *inner = bsan_borrow_unique(second, sizeof(int));
        *inner = *one + pair[0];
        bsan_borrow_end(inner);
        bsan_borrow_end(one);
        *second += *other;
        bsan_borrow_end(other);
        bsan_borrow_end(second);
        pair[0] = pair[1] / 3;
    }
    assert(pair[0] == 1 && pair[1] == 3);
}

static void ended_by_the_lender(void) {
    int value = 1;
    const int *view = bsan_borrow_shared(&value, sizeof value);
    const int *lasting = bsan_outer_pointer(view);
    bsan_borrow_end(&value);
    value = 2;
    assert(*lasting == 2);
    bsan_borrow_end(bsan_borrow_unique(NULL, 0));
    bsan_borrow_end(bsan_borrow_unique(&value + 1, 0));
}

static void write_under_shared(void) {
    int value = 1;
    const int *view = bsan_borrow_shared(&value, sizeof value);
    value = 2; //~ ERROR: write to memory that a declared shared borrow holds
    bsan_borrow_end(view);
}

static void write_through_shared(void) {
    int value = 1;
    int *view = (int *)bsan_borrow_shared(&value, sizeof value);
    *view = 2; //~ ERROR: write through a declared shared borrow
}

static void read_under_unique(void) {
    int value = 1;
    int *only = bsan_borrow_unique(&value, sizeof value);
    sink = value; //~ ERROR: read of memory that a declared unique borrow holds
    bsan_borrow_end(only);
}

static void overlapping_arguments(void) {
    char text[8] = "abcdefg";
    const char *from = bsan_borrow_shared(text, 4);
    bsan_borrow_unique(text + 3, 4); //~ ERROR: a declared shared borrow holds
    bsan_borrow_end(from);
}

static void freed_under_shared(void) {
    int *block = calloc(1, sizeof(int));
    bsan_borrow_shared(block, sizeof(int));
    free(block); //~ ERROR: deallocation of memory that a declared shared borrow holds
}

static void kept_past_its_end(void) {
    int value = 1;
    const int *view = bsan_borrow_shared(&value, sizeof value);
    bsan_borrow_end(view);
    sink = *view; //~ ERROR: read through a declared borrow that has ended
}

static void beyond_its_bytes(void) {
    int pair[2] = {1, 2};
    int *first = bsan_borrow_unique(pair, sizeof(int));
    first[1] = 0; //~ ERROR: past the end of the unique borrow
}

CASES(contracts_kept, ended_by_the_lender, write_under_shared, write_through_shared, read_under_unique,
      overlapping_arguments, freed_under_shared, kept_past_its_end, beyond_its_bytes)
