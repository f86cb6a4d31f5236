#include <stdint.h>

void set_through_an_integer(const uint64_t *place, uint64_t value) {
    *(uint64_t *)((uintptr_t)place & ~(uintptr_t)7) = value; //~[only_the_shared_one_was] ERROR: derived from a shared reference
}
