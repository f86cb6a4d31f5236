// A C program that links a Rust shared library.
//@ checked-library: auxiliary/counter.rs
//@ flags: -lcounter
#include <assert.h>

#include "../../support/cases.h"

unsigned *counter_new(void);
const unsigned *counter_add(unsigned *counter);
void counter_free(unsigned *counter);

static void correct(void) {
    unsigned *counter = counter_new();
    counter_add(counter);
    assert(*counter_add(counter) == 2);
    counter_free(counter);
}

static void view_after_the_next_call(void) {
    unsigned *counter = counter_new();
    const unsigned *view = counter_add(counter);
    counter_add(counter);
    assert(*view == 2); //~ ERROR: invalidated
}

CASES(correct, view_after_the_next_call)
