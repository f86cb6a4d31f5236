#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>

#include "../../support/cases.h"

static volatile size_t too_much = SIZE_MAX / 2;

static void every_allocator(void) {
    void *aligned;
    assert(posix_memalign(&aligned, 3, 8) == EINVAL && posix_memalign(&aligned, 64, 8) == 0);
    char *blocks[] = {aligned,   calloc(2, 4),  aligned_alloc(64, 64),   memalign(32, 8),
                      valloc(8), pvalloc(1),    reallocarray(NULL, 2, 4)};
    for (size_t index = 0; index < sizeof blocks / sizeof *blocks; index++) {
        memset(blocks[index], 1, 8);
        free(blocks[index]);
    }
    free(malloc(0));
    free(NULL);
}

static void usable_size_is_usable(void) {
    char *block = malloc(5);
    assert(malloc_usable_size(block) >= 5);
    memset(block, 1, malloc_usable_size(block));
}

static void failed_reallocation_keeps_the_block(void) {
    char *block = strdup("kept"), *volatile result = realloc(block, too_much);
    assert(!result && errno == ENOMEM && !reallocarray(block, too_much, 4));
    assert(strcmp(block, "kept") == 0);
    free(block);
}

static void growing_and_shrinking(void) {
    int **list = NULL;
    for (int count = 1; count <= 5000; count++) {
        list = realloc(list, count * sizeof *list);
        *(list[count - 1] = malloc(sizeof(int))) = count;
    }
    for (int count = 5000; count > 0; count--) {
        assert(*list[count - 1] == count);
        free(list[count - 1]);
        list = realloc(list, (count - 1) * sizeof *list);
    }
}

static void moved_pointer_keeps_provenance(void) {
    char **list = malloc(sizeof *list);
    free(*list = malloc(1));
    list = realloc(list, 1 << 20);
    **list = 0; //~ ERROR: use after free
}

static void old_pointer_after_realloc(void) {
    char *old = malloc(8);
    assert(realloc(old, 8));
    *old = 0; //~ ERROR: use after free
}

static void beyond_a_shrunken_block(void) {
    char *block = realloc(malloc(16), 15);
    block[15] = 0; //~ ERROR: out-of-bounds write
}

static void beyond_an_aligned_block(void) {
    void *block;
    assert(posix_memalign(&block, 64, 8) == 0);
    ((char *)block)[8] = 0; //~ ERROR: out-of-bounds write
}

static void double_free(void) {
    void *block = malloc(8);
    free(block);
    free(block); //~ ERROR: double free
}

static void free_through_a_function_pointer(void) {
    void (*volatile release)(void *) = free;
    void *block = malloc(8);
    release(block);
    release(block); //~ ERROR: double free
}

static void free_of_the_middle(void) {
    char *block = malloc(32);
    free(block + 16); //~ ERROR: not the start
}

static void free_of_a_local(void) {
    int local, *pointer = &local;
    free(pointer); //~ ERROR: deallocation of a
}

CASES(every_allocator, usable_size_is_usable, failed_reallocation_keeps_the_block,
      growing_and_shrinking, moved_pointer_keeps_provenance, old_pointer_after_realloc,
      beyond_a_shrunken_block, beyond_an_aligned_block, double_free,
      free_through_a_function_pointer, free_of_the_middle, free_of_a_local)
