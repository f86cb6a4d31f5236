#include <stdint.h>
#include <string.h>

static char *kept;

void keep(char *place) { kept = place; }
void fill_kept(int byte, size_t count) { memset(kept, byte, count); }
void fill_by_address(uintptr_t address, int byte, size_t count) { memset((char *)address, byte, count); }
void fill_first(char *const *places, int byte) { *places[0] = byte; }

struct link {
    struct link *next;
};

void fill_last(struct link *link, int depth, int byte) {
    while (depth--)
        link = link->next;
    *(char *)link = byte;
}
