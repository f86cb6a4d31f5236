#include <assert.h>
#include <stdint.h>
#include <stdlib.h>

void each_local(void (*visit)(uintptr_t)) {
    uint32_t locals[256];
    for (int index = 255; index >= 0; index--) {
        visit((uintptr_t)&locals[index]);
        assert(locals[index] == 1);
    }
}

uintptr_t address_of_new_block(void) {
    uint32_t *block = malloc(sizeof *block);
    *block = 9;
    return (uintptr_t)block;
}
