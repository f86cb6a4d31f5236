// The first block that the operators hand out starts where their pool does.
#include <cassert>
#include <cstdlib>

#include "../../support/cases.h"

static char *pool;
static size_t used;

void *operator new(size_t size) { return pool + ((used += size) - size); }
void operator delete(void *) noexcept {}
void *operator new[](size_t size) { return operator new(size); }
void operator delete[](void *block) noexcept { operator delete(block); }

static void pool_outlives_its_first_block() {
    pool = static_cast<char *>(malloc(64));
    delete[] new char[16]();
    pool[0] = 1;
    free(pool);
}

static void block_after_delete() {
    pool = static_cast<char *>(malloc(64));
    char *block = new char[16]();
    delete[] block;
    block[0] = 1; //~ ERROR: use after free
}

CASES(pool_outlives_its_first_block, block_after_delete)
