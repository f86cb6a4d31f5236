#include <stdint.h>

static uintptr_t hidden;

void hide(void *block) { hidden = ~(uintptr_t)block; }
