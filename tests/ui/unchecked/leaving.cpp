// An unchecked function overwrites a dead pointer with a live twin, and does not return.
//@ unchecked: auxiliary/edge.c
//@ unchecked: auxiliary/throwing.cpp
#include <csetjmp>

#include "../../support/cases.h"

long *program_current;
void store_and_throw(long **place, long *pointer);
extern "C" [[noreturn]] void submit_and_jump(long **place, long *pointer, jmp_buf back);

static void by_an_exception(void) {
    long *place = new long;
    delete place;
    try {
        store_and_throw(&place, new long);
    } catch (int) {
        *place = 1;
    }
}

static void by_a_jump(void) {
    static long *place;
    jmp_buf back;
    delete (place = new long);
    if (!setjmp(back)) submit_and_jump(&place, new long, back);
    *place = 1;
}

CASES(by_an_exception, by_a_jump)
