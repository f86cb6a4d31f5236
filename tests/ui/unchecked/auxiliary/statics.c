#include <stdint.h>

static int counter = 1;

int *counter_pointer(void) { return &counter; }
uintptr_t counter_address(void) { return (uintptr_t)&counter; }
