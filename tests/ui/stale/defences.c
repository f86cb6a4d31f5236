// Each case leaves one defence, and no other, between stale provenance and a false report.
//@ unchecked: auxiliary/library.c
#include <assert.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../support/cases.h"

#define APART __attribute__((noinline)) static

void put(int **place, uintptr_t flipped);
void put_behind(int ***holder, uintptr_t flipped);
int **put_in_a_new_block(uintptr_t flipped);
void put_in_a_frame(void (*callback)(int **), uintptr_t flipped);
void remember(int **place);
void renew_remembered(void);
void remember_holder(int ***holder);
void assign_behind_remembered(int *pointer);
void look_at(const int *pointer);
void *shrink(void *block);

// Frees a block, and returns the flipped address of its successor, which is most likely the same.
APART uintptr_t replace(int *block) {
    free(block);
    volatile uintptr_t flipped = ~(uintptr_t)malloc(sizeof(int));
    return flipped;
}

APART void write_through(int **place) { **place = 1; }

static void *new_page(void) {
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void freed_block_is_reused(void) {
    int **block = malloc(100);
    block[4] = malloc(sizeof(int));
    uintptr_t flipped = replace(block[4]);
    free(block);
    write_through(put_in_a_new_block(flipped));
}

static void place_behind_an_argument(void) {
    int *place = malloc(sizeof(int)), **holder = &place;
    put_behind(&holder, replace(place));
    write_through(&place);
}

static void place_in_a_mapping(void) {
    int **place = new_page();
    *place = malloc(sizeof(int));
    put(place, replace(*place));
    write_through(place);
}

static void copy_from_a_page_with_no_pointers(void) {
    int **place = malloc(100);
    uintptr_t *bits = new_page();
    *place = malloc(sizeof(int));
    *bits = ~replace(*place);
    volatile size_t size = sizeof *place;
    memcpy(place, bits, size);
    write_through(place);
}

static jmp_buf landing;

APART void fill(int **places, int count, int *pointer) {
    for (int index = 0; index < count; index++) places[index] = pointer;
}

APART void litter_and_jump(int *pointer) {
    int *frame[400];
    fill(frame, 400, pointer);
    longjmp(landing, 1);
}

static void frame_that_was_jumped_over(void) {
    int *volatile old = malloc(sizeof(int));
    if (!setjmp(landing)) litter_and_jump(old);
    put_in_a_frame(write_through, replace(old));
}

static void renewed_in_a_remembered_mapping(void) {
    int **place = new_page();
    remember(place);
    *place = malloc(sizeof(int));
    renew_remembered();
    write_through(place);
}

APART void offer_a_local(int **place, int by_the_library) {
    int local;
    if (by_the_library) assign_behind_remembered(&local);
    else *place = &local;
    write_through(place);
}

static void place_behind_a_remembered_one(void) {
    int *place, **holder;
    remember_holder(&holder);
    holder = &place;
    offer_a_local(&place, 0);
    offer_a_local(&place, 1);
}

APART void keep_or_use(int **place) {
    int local = 0;
    look_at(&local);
    if (*place) **place = 1; //~[place_that_the_library_never_knew] ERROR: use after scope
    *place = &local;
}

// The library knows the new variable, but cannot have written to the pointer.
static void place_that_the_library_never_knew(void) {
    int *place = NULL;
    keep_or_use(&place);
    keep_or_use(&place);
}

static void place_that_is_cleared_before_the_use(void) {
    int **place = malloc(100);
    remember(place);
    *place = malloc(sizeof(int));
    renew_remembered();
    int *volatile loaded = *place;
    *(int *volatile *)place = NULL;
    *loaded = 1;
}

static void page_that_was_given_back(void) {
    int **place = aligned_alloc(4096, 4096);
    *place = malloc(sizeof(int));
    uintptr_t bits = ~replace(*place);
    madvise(place, 4096, MADV_DONTNEED);
    assert(pwrite(open("/proc/self/mem", O_WRONLY), &bits, sizeof bits, (off_t)place) == sizeof bits);
    write_through(place);
}

static void use_after_the_library_reallocates(void) {
    int *block = malloc(24);
    assert(shrink(block));
    *block = 1; //~ ERROR: use after free
}

CASES(freed_block_is_reused, place_behind_an_argument, place_in_a_mapping,
      copy_from_a_page_with_no_pointers, frame_that_was_jumped_over, renewed_in_a_remembered_mapping,
      place_behind_a_remembered_one, place_that_the_library_never_knew,
      place_that_is_cleared_before_the_use, page_that_was_given_back, use_after_the_library_reallocates)
