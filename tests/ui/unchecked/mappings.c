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

static int **shared(int file) {
    assert(ftruncate(file, PAGE) == 0);
    return mmap(NULL, PAGE, ACCESS, MAP_SHARED, file, 0);
}

static void page_mapped_twice(void) {
    int file = memfd_create("ring", 0), **low = shared(file), **high = shared(file);
    int *twins[2] = {dead()};
    low[0] = twins[0];
    memcpy(low + 2, twins, sizeof twins);
    high[0] = high[2] = malloc(sizeof **high);
    *((int *volatile *)low)[0] = 1;
    *((int *volatile *)low)[2] = 1;
}

static void file_written_under_its_mapping(void) {
    int file = memfd_create("page", 0), *volatile *page = shared(file);
    *page = dead();
    int *live = malloc(sizeof *live);
    assert(pwrite(file, &live, sizeof live, 0) == sizeof live);
    **page = 1;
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

static void static_arena_gets_a_guard_page(void) {
    static _Alignas(PAGE) char arena[2 * PAGE];
    char *volatile start = arena;
    assert(munmap(start, PAGE) == 0);
    start[PAGE] = 1;
}

static void code_that_may_only_be_run(void) {
    unsigned char *code = (void *)anonymous(PAGE), only_return = 0xc3;
    code[PAGE - 1] = only_return;
    assert(mprotect(code, PAGE, PROT_EXEC) == 0);
    ((void (*)(void *))(code + PAGE - 1))(&only_return);
}

CASES(file_mapped_over_a_dead_twin, page_mapped_twice, file_written_under_its_mapping,
      huge_and_impossible_mappings, stored_pointer_keeps_provenance,
      remapped_pointer_keeps_provenance, static_arena_gets_a_guard_page, code_that_may_only_be_run)
