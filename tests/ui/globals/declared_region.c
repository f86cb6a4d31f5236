// A declaration names another file's variable, or a whole region that starts with it.
//@ checked: auxiliary/region.c
#include <assert.h>

#include "../../support/cases.h"

extern long first, region[2];
long first_at(int index);

static volatile int zero = 0, one = 1;

static void region_reaches_further(void) {
    assert(first_at(zero) == 1);
    assert(region[one] == 2);
}

static void variable_does_not(void) {
    assert(first_at(zero) == 1);
    (&first)[one] = 3; //~ ERROR: out-of-bounds write
}

CASES(region_reaches_further, variable_does_not)
