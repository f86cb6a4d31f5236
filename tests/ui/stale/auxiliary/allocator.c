// Built without checks: a `malloc` that says nothing of its result's provenance.
#include <stddef.h>

static _Alignas(16) char arena[1 << 26];
static size_t used;

void *malloc(size_t size) {
    size_t start = __atomic_fetch_add(&used, (size + 31) & ~(size_t)15, __ATOMIC_RELAXED);
    *(size_t *)(arena + start) = size;
    return arena + start + 16;
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }
void free(void *block) {}

void *realloc(void *old, size_t size) {
    void *new = malloc(size);
    size_t old_size = old ? ((size_t *)old)[-2] : 0;
    return __builtin_memcpy(new, old ? old : new, old_size < size ? old_size : size);
}
