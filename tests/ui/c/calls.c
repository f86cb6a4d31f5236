// Provenance crosses calls in structs, unnamed arguments and function pointers.
#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>

#include "../../support/cases.h"

struct pair { long tag; int *pointer; };
struct mixed { double weight; int *pointer; };
struct large { long padding[5]; int *pointer; };
union either { long number; int *pointer; };

static int *live(void) { return calloc(1, sizeof(int)); }

static int *dead(void) {
    int *block = live();
    free(block);
    return block;
}

#define OPAQUE __attribute__((noinline))

OPAQUE struct pair pass_pair(struct pair value) { return value; }
OPAQUE struct mixed pass_mixed(struct mixed value) { return value; }
OPAQUE struct large pass_large(struct large value) { return value; }
OPAQUE union either pass_union(union either value) { return value; }

OPAQUE int *tenth(int a, double b, long c, int d, int e, int f, int g, char h, float i, int *last) {
    return last;
}

// Returns the last pointer among the arguments that `kinds` describes.
static int *last_in(const char *kinds, va_list list) {
    int *last = NULL;
    for (; *kinds; kinds++) {
        if (*kinds == 'i') va_arg(list, int);
        if (*kinds == 'd') va_arg(list, double);
        if (*kinds == 'D') va_arg(list, long double);
        if (*kinds == 'p') last = va_arg(list, int *);
        if (*kinds == 's') last = va_arg(list, struct pair).pointer;
        if (*kinds == 'L') last = va_arg(list, struct large).pointer;
    }
    return last;
}

static int *last_of(const char *kinds, ...) {
    va_list list, copy;
    va_start(list, kinds);
    va_copy(copy, list);
    int *last = last_in(kinds, copy);
    assert(last == last_in(kinds, list));
    va_end(copy);
    va_end(list);
    return last;
}

static void live_pointers_everywhere(void) {
    *pass_pair((struct pair){1, live()}).pointer = 1;
    *pass_mixed((struct mixed){1, live()}).pointer = 1;
    *pass_large((struct large){{0}, live()}).pointer = 1;
    *pass_union((union either){.pointer = live()}).pointer = 1;
    *tenth(1, 2, 3, 4, 5, 6, 7, 8, 9, live()) = 1;
    *last_of("idDsLp", 1, 2.0, 3.0L, (struct pair){0}, (struct large){0}, live()) = 1;
}

// Each live pointer has the address of the dead one before it.
static void unnamed_twins(void) {
    int *old = dead(), *new = live();
    *last_of("pp", old, new) = 1;
    *last_of("iiiiiDpDp", 1, 2, 3, 4, 5, 1.0L, old, 2.0L, new) = 1;
    last_of("iiiiippppp", 1, 2, 3, 4, 5, old, old, old, old, old);
    *last_of("L", (struct large){{0}, new}) = 1;
    last_of("iiiiippppp", 1, 2, 3, 4, 5, old, old, old, old, old);
    *last_of("iiiis", 1, 2, 3, 4, (struct pair){0, new}) = 1;
    *last_of("ppppppppppppppppp", old, old, old, old, old, old, old, old, old, old, old, old, old,
             old, old, old, new) = 1;
}

static void struct_in_registers(void) {
    *pass_pair((struct pair){1, dead()}).pointer = 1; //~ ERROR: use after free
}

static void struct_with_a_float(void) {
    *pass_mixed((struct mixed){1, dead()}).pointer = 1; //~ ERROR: use after free
}

static void struct_in_memory(void) {
    *pass_large((struct large){{0}, dead()}).pointer = 1; //~ ERROR: use after free
}

static void union_as_an_integer(void) {
    *pass_union((union either){.pointer = dead()}).pointer = 1; //~ ERROR: use after free
}

static void argument_on_the_stack(void) {
    *tenth(1, 2, 3, 4, 5, 6, 7, 8, 9, dead()) = 1; //~ ERROR: use after free
}

static void unnamed_in_a_register(void) {
    *last_of("idp", 1, 2.0, dead()) = 1; //~ ERROR: use after free
}

static void unnamed_on_the_stack(void) {
    *last_of("iiiiiiDp", 1, 2, 3, 4, 5, 6, 7.0L, dead()) = 1; //~ ERROR: use after free
}

static void unnamed_struct(void) {
    *last_of("s", (struct pair){1, dead()}) = 1; //~ ERROR: use after free
}

static void through_a_function_pointer(void) {
    struct pair (*volatile function)(struct pair) = pass_pair;
    *function((struct pair){1, dead()}).pointer = 1; //~ ERROR: use after free
}

CASES(live_pointers_everywhere, unnamed_twins, struct_in_registers, struct_with_a_float,
      struct_in_memory, union_as_an_integer, argument_on_the_stack, unnamed_in_a_register,
      unnamed_on_the_stack, unnamed_struct, through_a_function_pointer)
