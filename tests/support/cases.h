// Included by each C or C++ test program that holds several cases.
#pragma once

#include <stdio.h>
#include <string.h>

// Defines `main`, which runs the case that the first argument names.
#define CASES(...)                                                   \
    int main(int argc, char **argv) {                                \
        void (*const cases[])(void) = {__VA_ARGS__};                 \
        return run_case(argc > 1 ? argv[1] : "", #__VA_ARGS__, cases); \
    }

static inline int run_case(const char *wanted, const char *names, void (*const *cases)(void)) {
    for (const char *name = names; *name; cases++) {
        size_t length = strcspn(name, ", ");
        if (length == strlen(wanted) && memcmp(name, wanted, length) == 0) {
            (*cases)();
            return 0;
        }
        name += length;
        name += strspn(name, ", ");
    }
    fprintf(stderr, "name one of these cases: %s\n", names);
    return 2;
}
