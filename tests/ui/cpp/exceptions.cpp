#include <cassert>
#include <cstdlib>
#include <exception>
#include <stdexcept>

#include "../../support/cases.h"

static int *escaped;

struct Tally {
    int &count;
    ~Tally() { count++; }
};

static void descend(int depth, int &count) {
    int local = depth;
    Tally tally{count};
    escaped = &local;
    if (depth == 0) throw std::runtime_error("a message too long to be stored in the string itself");
    descend(depth - 1, count);
}

static void unwinding_and_rethrowing() {
    int count = 0;
    for (int round = 0; round < 20; round++) {
        std::exception_ptr saved;
        try {
            descend(4, count);
        } catch (...) {
            saved = std::current_exception();
        }
        try {
            std::rethrow_exception(saved);
        } catch (const std::exception &error) {
            assert(error.what()[2] == 'm');
        }
    }
    assert(count == 100);
}

// Exception objects recur at one address, and so do the blocks that they point to.
static void thrown_pointers() {
    for (int round = 0; round < 20; round++) {
        try {
            throw new int(round);
        } catch (int *number) {
            assert(*number == round);
            delete number;
        }
    }
}

static void throwing_through_qsort() {
    int numbers[] = {3, 2, 1};
    try {
        qsort(numbers, 3, sizeof(int), [](const void *, const void *) -> int { throw 7; });
        abort();
    } catch (int thrown) {
        assert(thrown == 7 && numbers[0] + numbers[1] + numbers[2] == 6);
    }
}

static void local_of_an_unwound_frame() {
    int count = 0;
    try {
        descend(2, count);
    } catch (const std::exception &) {
        *escaped = 1; //~ ERROR: use after scope
    }
}

__attribute__((noinline)) static void leak_and_throw() {
    int local = 0;
    escaped = &local;
    throw 1;
}

static void local_of_a_frame_without_cleanup() {
    try {
        leak_and_throw();
    } catch (int) {
        *escaped = 1; //~ ERROR: use after scope
    }
}

static void block_freed_by_unwinding() {
    struct Owner {
        int *block = new int(1);
        ~Owner() { delete block; }
    };
    try {
        Owner owner;
        escaped = owner.block;
        throw 1;
    } catch (int) {
        *escaped = 1; //~ ERROR: use after free
    }
}

CASES(unwinding_and_rethrowing, thrown_pointers, throwing_through_qsort, local_of_an_unwound_frame,
      local_of_a_frame_without_cleanup, block_freed_by_unwinding)
