#define _GNU_SOURCE
#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../support/cases.h"

enum { PAGE = 4096, ACCESS = PROT_READ | PROT_WRITE };

static int **anonymous(size_t size) {
    return mmap(NULL, size, ACCESS, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int *dead(void) {
    int *block = malloc(sizeof *block);
    free(block);
    return block;
}

static void file_mapped_over_a_dead_twin(void) {
    int **page = anonymous(PAGE), file = memfd_create("page", 0);
    *page = dead();
    int *live = malloc(sizeof *live);
    assert(write(file, &live, sizeof live) == sizeof live);
    assert(mmap(page, PAGE, ACCESS, MAP_PRIVATE | MAP_FIXED, file, 0) == page);
    **page = 1;
    assert(munmap(page, PAGE) == 0);
}

static void huge_and_impossible_mappings(void) {
    size_t size = 1ul << 36;
    int **huge = mmap(NULL, size, ACCESS, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), value;
    assert(huge != MAP_FAILED);
    *(huge[size / sizeof *huge - 1] = &value) = 1;
    assert(munmap(huge, -PAGE) == -1 && munmap(huge, size) == 0);
    assert(anonymous(-PAGE) == MAP_FAILED);
}

static void stored_pointer_keeps_provenance(void) {
    int **page = anonymous(PAGE);
    *page = dead();
    mprotect(page, PAGE, PROT_READ);
    **page = 1; //~ ERROR: use after free
}

static void remapped_pointer_keeps_provenance(void) {
    int **page = anonymous(PAGE);
    *page = dead();
    page = mremap(page, PAGE, 4 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, anonymous(4 * PAGE));
    **page = 1; //~ ERROR: use after free
}

CASES(file_mapped_over_a_dead_twin, huge_and_impossible_mappings, stored_pointer_keeps_provenance,
      remapped_pointer_keeps_provenance)
