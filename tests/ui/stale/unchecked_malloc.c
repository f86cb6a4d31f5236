// An interceptor calls the program's own `malloc`, which leaves the last result's provenance in place.
//@ unchecked: auxiliary/allocator.c -fno-builtin
#include <assert.h>
#include <string.h>

int main(void) {
    char word[] = "ab";
    assert(strchr(word, 'b') == word + 1);
    char *copy = strdup("longer than the word");
    assert(copy[10] == 'n');
}
