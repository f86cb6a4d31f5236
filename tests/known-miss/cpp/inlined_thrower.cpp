// A local ends when an exception leaves its function, even if that function was inlined.
//@ cause: clang marks no end for the local on the unwinding path of a function without cleanups, and
//@ cause: once that is inlined, the local lies in the frame that catches.

#include "../../support/cases.h"

static int *escaped;

__attribute__((always_inline)) static inline void leak_and_throw() {
    int local = 0;
    escaped = &local;
    throw 1;
}

static void local_of_an_inlined_frame() {
    try {
        leak_and_throw();
    } catch (int) {
        *escaped = 1; //~ ERROR: use after scope
    }
}

CASES(local_of_an_inlined_frame)
