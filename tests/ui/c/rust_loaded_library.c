// A C program that loads a Rust shared library while it runs.
//@ checked-library: auxiliary/counter.rs
#include <assert.h>
#include <dlfcn.h>

#include "../../support/cases.h"

static unsigned *(*counter_new)(void);
static const unsigned *(*counter_add)(unsigned *counter);
static void (*counter_free)(unsigned *counter);

static void *load(void) {
    void *library = dlopen("libcounter.so", RTLD_LAZY);
    assert(library);
    counter_new = dlsym(library, "counter_new");
    counter_add = dlsym(library, "counter_add");
    counter_free = dlsym(library, "counter_free");
    return library;
}

static void block_outlives_its_library(void) {
    void *library = load();
    unsigned *counter = counter_new();
    for (unsigned round = 1; round <= 3; round++) {
        assert(*counter_add(counter) == round);
        dlclose(library);
        library = load();
    }
    counter_free(counter);
}

static void use_after_the_library_frees(void) {
    load();
    unsigned *counter = counter_new();
    counter_free(counter);
    *counter = 1; //~ ERROR: use after free
}

CASES(block_outlives_its_library, use_after_the_library_frees)
