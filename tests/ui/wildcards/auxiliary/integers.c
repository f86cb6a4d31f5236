#include <stdint.h>
#include <string.h>

intptr_t distance(void *target, void *base) { return (intptr_t)target - (intptr_t)base; }
intptr_t elements_between(char *start, char *end) { return end - start; }
int is_aligned(void *pointer) { return ((uintptr_t)pointer & 7) == 0; }

uint64_t through_a_union(void *pointer) {
    return (union { void *pointer; uint64_t bits; }){pointer}.bits;
}

uint64_t through_a_copy(void *const *place) {
    uint64_t bits;
    memcpy(&bits, place, sizeof bits);
    return bits;
}
