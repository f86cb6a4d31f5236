//@ env: BSAN_OPTIONS=detect_leaks=1

#include "../../support/cases.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

static void lost(void) {
    char *volatile name = strdup("lost"); //~ ERROR: a heap block of 5 bytes is never freed
    name = NULL;
}

static void *volatile late;

static void free_late() { free(late); }

static void reached_or_freed(void) {
    late = malloc(8);
    atexit(free_late);
    void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page[0] = malloc(8);
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    pthread_setspecific(key, malloc(8));
    fputs("a stream is left open", fopen("/dev/null", "w"));
}

CASES(lost,
      reached_or_freed)
