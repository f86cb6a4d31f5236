#include "../../support/cases.h"

#include <assert.h>
#include <emmintrin.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

static char *block_at(size_t offset) {
    return (char *)memset(aligned_alloc(64, 256), 1, 256) + offset;
}

static void vector(void) {
    volatile __m128i lanes = _mm_load_si128((__m128i *)block_at(4)); //~ ERROR: misaligned read
}

static void atomic(void) {
    atomic_fetch_add((atomic_int *)block_at(2), 1); //~ ERROR: misaligned write
}

struct __attribute__((aligned(16))) quad {
    int parts[8];
};

static void aligned_struct(void) {
    *(struct quad *)block_at(8) = *(struct quad *)block_at(16); //~ ERROR: misaligned write
}

static void assumed(void) {
    char *bytes = __builtin_assume_aligned(block_at(8), 32); //~ ERROR: multiple of 32
    bytes[0] = 2;
}

static void scalars_are_tolerated(void) {
    char *odd = block_at(5);
    *(uint64_t *)odd = 9;
    assert(*(uint32_t *)odd == 9);
    volatile __m128i lanes = _mm_loadu_si128((__m128i *)odd);
    ((struct quad *)block_at(8))->parts[0] = 1;
}

CASES(vector,
      atomic,
      aligned_struct,
      assumed,
      scalars_are_tolerated)
