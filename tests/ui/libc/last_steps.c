// The last byte of a comparison, the last step of a sort, and the last code of a thread are checked.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "../../support/cases.h"

static void comparison_ends_past_the_block(void) {
    char *unterminated = memcpy(malloc(2), "ab", 2);
    exit(strcmp(unterminated, "ab") * 0); //~ ERROR: out-of-bounds read
}

static int by_value(const void *left, const void *right) { return *(int *)left - *(int *)right; }

static void constant_is_sorted(void) {
    static const int numbers[] = {3, 1, 2};
    qsort((void *)numbers, 3, sizeof *numbers, by_value); //~ ERROR: read-only
}

static pthread_key_t key;

static void overflow(void *block) {
    ((char *)block)[1] = 0; //~[destructor_of_a_key_overflows] ERROR: out-of-bounds write
}

static void overflow_a_new_block(void *unused) { overflow(malloc(1)); }

static void *set_key(void *value) {
    pthread_setspecific(key, value);
    return NULL;
}

static void destructor_of_a_key_overflows(void) {
    pthread_t thread;
    pthread_key_create(&key, overflow_a_new_block);
    pthread_create(&thread, NULL, set_key, malloc(1));
    pthread_join(thread, NULL);
}

CASES(comparison_ends_past_the_block, constant_is_sorted, destructor_of_a_key_overflows)
