// The pass spends little on a very long function, but its frame must stay small.
#include <assert.h>
#include <stdlib.h>

#include "../../support/cases.h"

#define ARM(number)                                                    \
    case number: {                                                     \
        char text[512];                                                \
        snprintf(text, sizeof text, "%d", depth + number);             \
        int extra = text[0] == '-' ? atoi(text) : 0;                   \
        if (extra > number) extra += (int)strlen(text) * atoi(text);   \
        return extra + 1 + again(kind, depth - 1);                     \
    }
#define FOUR(arm, first) arm(first * 4) arm((first * 4 + 1)) arm((first * 4 + 2)) arm((first * 4 + 3))
#define ARM_4(first) FOUR(ARM, first)
#define ARM_16(first) ARM_4((first * 4)) ARM_4((first * 4 + 1)) ARM_4((first * 4 + 2)) ARM_4((first * 4 + 3))
#define ARM_64(first) ARM_16((first * 4)) ARM_16((first * 4 + 1)) ARM_16((first * 4 + 2)) ARM_16((first * 4 + 3))

static int evaluate(int kind, int depth);
static int (*volatile again)(int, int) = evaluate;

static int evaluate(int kind, int depth) {
    if (depth == 0) return 0;
    switch (kind) { ARM_64(0) ARM_64(1) }
    return -1;
}

static void deep_recursion(void) { assert(evaluate(5, 2500) == 2500); }

CASES(deep_recursion)
