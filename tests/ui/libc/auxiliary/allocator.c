// An allocator with only the four functions that glibc asks of one, and with no size before a block.
#include <string.h>

enum { BLOCKS = 1 << 12 };
static _Alignas(16) char arena[1 << 24];
static struct { char *start; size_t size; } blocks[BLOCKS];
static size_t used, count;

int is_from_the_library(void *block) { return (size_t)((char *)block - arena) < sizeof arena; }

void *malloc(size_t size) {
    if (size > sizeof arena - used || count == BLOCKS) return 0;
    blocks[count].start = arena + used;
    blocks[count].size = size;
    used += (size + 15) / 16 * 16;
    return blocks[count++].start;
}

void *calloc(size_t items, size_t size) { return malloc(items * size); }
void free(void *block) {}

void *realloc(void *old, size_t size) {
    char *new = malloc(size);
    for (size_t index = 0; new && index < count - 1; index++)
        if (blocks[index].start == old) memcpy(new, old, size < blocks[index].size ? size : blocks[index].size);
    return new;
}
