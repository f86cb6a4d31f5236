// A free-list pool and a bump arena that declare their blocks.
#include <assert.h>
#include <bsan.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "../../support/cases.h"

enum { SLOT = 32, SLOTS = 4 };

struct pool {
    char *memory;
    void *free_list;
};

static struct pool pool_over(char *memory) {
    struct pool pool = {memory, NULL};
    for (int index = SLOTS - 1; index >= 0; index--) {
        *(void **)(memory + index * SLOT) = pool.free_list;
        pool.free_list = memory + index * SLOT;
    }
    return pool;
}

static char *take(struct pool *pool, size_t size) {
    void **slot = pool->free_list;
    pool->free_list = slot ? *slot : NULL;
    return bsan_block_begin(slot, size); //~[block_larger_than_its_pool] ERROR: out-of-bounds
}

static void give(struct pool *pool, char *block) {
    void **slot = bsan_block_end(block); //~[given_back_twice, given_back_by_its_middle] ERROR: pool block
    *slot = pool->free_list;
    pool->free_list = slot;
}

static void reuse(void) {
    struct pool pool = pool_over(malloc(SLOT * SLOTS));
    for (int round = 0; round < 100000; round++) {
        char *a = take(&pool, 1), *b = take(&pool, SLOT);
        *a = b[SLOT - 1] = 1;
        give(&pool, a);
        give(&pool, b);
    }
    for (int index = 0; index < SLOTS; index++) {
        assert(take(&pool, 1));
    }
    assert(!take(&pool, 1));
    free(pool.memory);
}

static void used_after_reuse(void) {
    struct pool pool = pool_over(malloc(SLOT * SLOTS));
    char *old = take(&pool, 8);
    give(&pool, old);
    assert(take(&pool, 8) == old);
    *old = 1; //~ ERROR: use after free: write to a pool block
}

static void overrun_into_a_neighbour(void) {
    struct pool pool = pool_over(malloc(SLOT * SLOTS));
    char *name = take(&pool, 5);
    strcpy(name, "seven"); //~ ERROR: 1 byte past the end of the pool block
}

static void given_back_twice(void) {
    struct pool pool = pool_over(malloc(SLOT * SLOTS));
    char *block = take(&pool, 8);
    give(&pool, block);
    give(&pool, block);
}

static void given_back_by_its_middle(void) {
    struct pool pool = pool_over(malloc(SLOT * SLOTS));
    give(&pool, take(&pool, 16) + 8);
}

static void given_to_free(void) {
    struct pool pool = pool_over(malloc(SLOT * SLOTS));
    free(take(&pool, 8)); //~ ERROR: freed by another allocator
}

static void block_larger_than_its_pool(void) {
    struct pool pool = pool_over(malloc(SLOT * SLOTS));
    take(&pool, SLOT * SLOTS + 1);
}

static void nested_block_outlives_the_memory(void) {
    char *memory = malloc(1024);
    struct pool pool = pool_over(bsan_block_begin(memory, SLOT * SLOTS));
    char *block = take(&pool, 8);
    free(memory);
    *block = 1; //~ ERROR: use after free: write to a pool block
}

// The allocator ends a block by its own pointer, as one that keeps indices does.
static void ended_by_address(void) {
    char *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *block = bsan_block_begin(memory + 64, 8);
    *(char *)bsan_block_end(memory + 64) = 0;
    *block = 1; //~ ERROR: use after free: write to a pool block
}

static char *bump(char **next, size_t size) {
    char *start = (char *)(((uintptr_t)*next + 15) & ~(uintptr_t)15);
    *next = start + size;
    return bsan_block_begin(start, size);
}

static void used_after_a_reset(void) {
    char *arena = malloc(256), *next = arena;
    char *kept = bump(&next, 3), *mark = next, *scratch = bump(&next, 3);
    bsan_blocks_end(mark, arena + 256 - mark);
    *kept = 1;
    *scratch = 1; //~ ERROR: use after free: write to a pool block
}

static void headers_are_reached(void) {
    size_t *chunk = aligned_alloc(256, 256);
    chunk[0] = 11;
    chunk[1] = 24;
    size_t *block = bsan_block_begin(chunk + 2, 24);
    assert(((size_t *)bsan_outer_pointer(block))[-1] == 24);
    volatile uintptr_t address = (uintptr_t)bsan_outer_pointer(block);
    assert(*(size_t *)(address & ~(uintptr_t)255) == 11);
    free((size_t *)bsan_block_end(block) - 2);
}

CASES(reuse, used_after_reuse, overrun_into_a_neighbour, given_back_twice, given_back_by_its_middle,
      given_to_free, block_larger_than_its_pool, nested_block_outlives_the_memory, ended_by_address,
      used_after_a_reset, headers_are_reached)
