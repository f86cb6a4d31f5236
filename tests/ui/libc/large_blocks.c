#include <assert.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "../../support/cases.h"

// Each of these gets a mapping of its own, which it fills to a different degree.
static void reallocation_keeps_the_last_bytes(void) {
    for (size_t size = (33 << 20) - 48; size <= 33 << 20; size += 4) {
        char *block = malloc(size), last[32];
        memcpy(block + size - sizeof last, memset(last, 0xab, sizeof last), sizeof last);
        block = realloc(block, size + 8192);
        assert(memcmp(block + size - sizeof last, last, sizeof last) == 0);
        free(block);
    }
}

static void reallocation_leaves_untouched_pages_alone(void) {
    size_t size = 1 << 29;
    char **volatile block = calloc(size, 1);
    block[0] = (char *)block;
    block = realloc(block, 2 * size);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    assert(block && (size_t)usage.ru_maxrss << 10 < size / 2);
}

CASES(reallocation_keeps_the_last_bytes, reallocation_leaves_untouched_pages_alone)
