// Stack memory that is sized at run time, or left by `longjmp`.
#include <alloca.h>
#include <assert.h>
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

#include "../../support/cases.h"

static volatile int four = 4;
static jmp_buf landing;
static int *escaped;

static void arrays_in_a_loop(void) {
    int total = 0, *first = alloca(four * sizeof(int));
    for (int length = 1; length <= 1000; length++) {
        int *pointers[length];
        for (int index = 0; index < length; index++) pointers[index] = &total;
        first[3] = ++*pointers[length - 1];
    }
    assert(first[3] == 1000);
}

static void descend(int depth) {
    int local = depth, array[four];
    array[3] = local;
    escaped = &local;
    if (depth == 0) longjmp(landing, 1);
    descend(depth - 1);
}

static void jumping_again_and_again(void) {
    int kept = 0, *volatile pointer = &kept;
    for (volatile int round = 0; round < 100; round++) {
        if (!setjmp(landing)) descend(round);
        ++*pointer;
    }
    assert(*pointer == 100);
}

static ucontext_t outer, inner;

static void count_and_yield(void) {
    int count = 0, array[four];
    escaped = &count;
    for (;;) {
        array[3] = ++*escaped;
        swapcontext(&inner, &outer);
    }
}

static void switching_stacks(void) {
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = malloc(1 << 18), .ss_size = 1 << 18};
    makecontext(&inner, count_and_yield, 0);
    for (int round = 1; round <= 10; round++) {
        int array[four];
        swapcontext(&outer, &inner);
        assert((array[3] = *escaped) == round);
    }
}

static void beyond_an_array(void) {
    int array[four];
    array[four] = 1; //~ ERROR: out-of-bounds write
}

static void beyond_an_alloca(void) {
    char *bytes = alloca(four);
    bytes[four] = 1; //~ ERROR: out-of-bounds write
}

static void array_after_its_scope(void) {
    {
        int array[four];
        escaped = array;
    }
    *escaped = 1; //~ ERROR: use after scope
}

static void leak_an_alloca(void) { escaped = alloca(four); }

static void alloca_after_return(void) {
    leak_an_alloca();
    *escaped = 1; //~ ERROR: use after scope
}

static void local_after_its_block(void) {
    {
        int local = 0;
        escaped = &local;
    }
    *escaped = 1; //~ ERROR: use after scope
}

static void local_after_a_jump(void) {
    if (!setjmp(landing)) descend(3);
    *escaped = 1; //~ ERROR: use after scope
}

CASES(arrays_in_a_loop, jumping_again_and_again, switching_stacks, beyond_an_array,
      beyond_an_alloca, array_after_its_scope, alloca_after_return, local_after_its_block,
      local_after_a_jump)
