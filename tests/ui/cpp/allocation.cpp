#include <cassert>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "../../support/cases.h"

struct alignas(128) Wide { char bytes[128]; };
struct Counted { int value = 1; ~Counted() { value = 0; } };
struct Base { virtual ~Base() = default; };
struct Other { virtual ~Other() = default; long field = 0; };
struct Derived : Base, Other { long more[4] = {}; };

static volatile size_t too_much = SIZE_MAX / 4;

static void every_form() {
    delete new int(1);
    delete[] new int[3]();
    delete[] new Counted[3];
    delete new Wide();
    delete[] new Wide[2]();
    delete new (std::nothrow) int(1);
    delete[] new (std::nothrow) Wide[2]();
    delete static_cast<Other *>(new Derived);
    delete static_cast<int *>(nullptr);
    operator delete(operator new(0));
    operator delete(operator new(8, std::nothrow), std::nothrow);
    char *volatile refused = new (std::nothrow) char[too_much];
    assert(!refused);
}

static void class_with_a_tail() {
    auto *counted = new (operator new(sizeof(Counted) + 8)) Counted;
    memset(reinterpret_cast<char *>(counted + 1), 0, 8);
    delete counted;
}

static void use_after_delete() {
    int *number = new int(1);
    delete number;
    *number = 2; //~ ERROR: use after free
}

static void beyond_an_array() {
    int *numbers = new int[3];
    numbers[3] = 1; //~ ERROR: out-of-bounds write
}

static void beyond_an_aligned_object() {
    char *bytes = (new (std::nothrow) Wide)->bytes;
    bytes[128] = 1; //~ ERROR: out-of-bounds write
}

static void deleted_twice() {
    int *number = new int(1);
    delete number;
    delete number; //~ ERROR: double free
}

static void array_deleted_as_one() {
    int *volatile numbers = new int[3];
    delete numbers; //~ ERROR: is freed with
}

static void new_given_to_free() {
    free(new int(1)); //~ ERROR: is freed with
}

static void tracking_goes_on_after_bad_alloc() {
    try {
        char *volatile refused = new char[too_much];
        abort();
    } catch (const std::bad_alloc &) {
    }
    char *block = static_cast<char *>(malloc(1));
    block[1] = 0; //~ ERROR: out-of-bounds write
}

CASES(every_form, class_with_a_tail, use_after_delete, beyond_an_array, beyond_an_aligned_object,
      deleted_twice, array_deleted_as_one, new_given_to_free, tracking_goes_on_after_bad_alloc)
