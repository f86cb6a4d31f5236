#include <bsan.h>

void fill(unsigned char *bytes, int count) {
    for (volatile unsigned char *at = bytes; at < bytes + count; at++) {
        *at = 7;
    }
}

void show(const void *pointer) { bsan_print_tree(pointer); }
