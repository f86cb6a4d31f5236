// An unchecked program loads a checked library, which brings the runtime with it.
//@ unchecked-main
//@ checked-library: auxiliary/plugin.rs
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>

#include "../../support/cases.h"

static void *load_use_and_unload(void *unused) {
    void *library = dlopen("libplugin.so", RTLD_NOW);
    assert(library);
    size_t (*sum)(size_t) = dlsym(library, "sum");
    assert(sum(100) == 4950);
    dlclose(library);
    return NULL;
}

static void loaded_by_one_thread_after_another(void) {
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        pthread_create(&thread, NULL, load_use_and_unload, NULL);
        pthread_join(thread, NULL);
    }
    load_use_and_unload(NULL);
}

static void library_is_checked(void) {
    char (*read_freed)(void) = dlsym(dlopen("libplugin.so", RTLD_NOW), "read_freed");
    read_freed();
}

CASES(loaded_by_one_thread_after_another, library_is_checked)
