// Built without checks. It is given addresses with their bits flipped, so bsan does not see it learn them.
#include <stdint.h>
#include <stdlib.h>

static int **remembered;
static int ***remembered_holder;

void put(int **place, uintptr_t flipped) { *place = (int *)~flipped; }
void put_behind(int ***holder, uintptr_t flipped) { put(*holder, flipped); }

int **put_in_a_new_block(uintptr_t flipped) {
    int **block = malloc(100);
    put(block + 4, flipped);
    return block + 4;
}

void put_in_a_frame(void (*callback)(int **), uintptr_t flipped) {
    int *frame[256];
    for (int index = 0; index < 256; index++) put(&frame[index], flipped);
    for (int index = 0; index < 256; index++) callback(&frame[index]);
}

void remember(int **place) { remembered = place; }
void remember_inside(int **const *holder) { remembered = *holder; }
void assign_remembered(int *pointer) { *remembered = pointer; }
void renew_remembered(void) {
    free(*remembered);
    *remembered = malloc(sizeof(int));
}

void remember_holder(int ***holder) { remembered_holder = holder; }
void assign_behind_remembered(int *pointer) { **remembered_holder = pointer; }

void look_at(const int *pointer) {}
void *shrink(void *block) { return realloc(block, 20); }
