// The statics of a library end when it is unloaded.
//@ checked-library: auxiliary/statics.c
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <stdint.h>
#include <sys/mman.h>

#include "../../support/cases.h"

enum { PAGE = 4096 };

static void *map_page_at(uintptr_t address) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    return mmap((void *)(address & -PAGE), PAGE, PROT_READ | PROT_WRITE, flags, -1, 0);
}

static void mapping_takes_the_place_of_an_exposed_static(void) {
    void *library = dlopen("libstatics.so", RTLD_NOW);
    uintptr_t address = ((uintptr_t(*)(void))dlsym(library, "counter_address"))();
    dlclose(library);
    assert(map_page_at(address) != MAP_FAILED);
    memset((void *)address, 1, 2 * sizeof(int));
}

static void loaded_again(void) {
    for (int round = 0; round < 3; round++) {
        void *library = dlopen("libstatics.so", RTLD_NOW);
        assert(++*((int *(*)(void))dlsym(library, "counter_pointer"))() == 2);
        dlclose(library);
    }
}

static void static_is_used_afterwards(void) {
    void *library = dlopen("libstatics.so", RTLD_NOW);
    int *counter = ((int *(*)(void))dlsym(library, "counter_pointer"))();
    dlclose(library);
    *counter = 1; //~ ERROR: library that has been unloaded
}

CASES(mapping_takes_the_place_of_an_exposed_static, loaded_again, static_is_used_afterwards)
