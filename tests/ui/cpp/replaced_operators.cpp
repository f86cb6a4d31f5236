// The operators keep a header in front of each block, and libstdc++ calls them too.
#include <cassert>
#include <cstdlib>
#include <sstream>
#include <string>

#include "../../support/cases.h"

static size_t in_use;

void *operator new(size_t size) {
    auto *header = static_cast<size_t *>(malloc(size + 16));
    in_use += *header = size;
    return header + 2;
}

void operator delete(void *block) noexcept {
    if (!block) return;
    auto *header = static_cast<size_t *>(block) - 2;
    in_use -= *header;
    free(header);
}

void *operator new[](size_t size) { return operator new(size); }
void operator delete[](void *block) noexcept { operator delete(block); }
void operator delete(void *block, size_t) noexcept { operator delete(block); }

static void correct() {
    size_t before = in_use;
    for (int round = 0; round < 10; round++) {
        std::ostringstream stream;
        stream << std::string(1000, 'a') << round;
        std::string text = stream.str();
        text += text;
        assert(text.size() == 2002 && text[1000] == '0' + round && in_use > before);
        delete[] new int[4]();
    }
    assert(in_use == before);
}

static void into_the_header() {
    char *bytes = new char[4];
    bytes[-1] = 0; //~ ERROR: out-of-bounds
}

CASES(correct, into_the_header)
