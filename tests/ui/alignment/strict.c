//@ env: BSAN_OPTIONS=strict_c_alignment=1

#include "../../support/cases.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>

static void scalar(void) {
    char *bytes = calloc(16, 1);
    assert(*(uint32_t *)(bytes + 1) == 0); //~ ERROR: misaligned read
}

struct __attribute__((packed)) header {
    char kind;
    uint32_t length;
};

static void packed_or_copied(void) {
    char *bytes = calloc(16, 1);
    uint32_t word;
    memcpy(&word, bytes + 1, sizeof word);
    assert(word == ((struct header *)bytes)->length);
}

CASES(scalar,
      packed_or_copied)
