// C++ gives a reference and `this` their type's alignment, whatever they were made from.
#include <cassert>
#include <cstdlib>

#include "../../support/cases.h"

struct alignas(16) Quad {
    int parts[8];

    [[gnu::noinline]] int count() {
        return __atomic_add_fetch(parts, 1, __ATOMIC_SEQ_CST); //~[atomic_in_a_method] ERROR: misaligned write
    }
};

[[gnu::noinline]] static void assign(Quad &to, const Quad &from) {
    to = from; //~[copy_by_reference] ERROR: misaligned write
}

static Quad &quad_at(size_t offset) {
    char *volatile block = static_cast<char *>(calloc(128, 1));
    return *reinterpret_cast<Quad *>(block + offset);
}

static void atomic_in_a_method() {
    quad_at(2).count();
}

static void copy_by_reference() {
    assign(quad_at(8), quad_at(16));
}

static void aligned() {
    Quad &to = quad_at(16), &from = quad_at(32);
    from.count();
    assign(to, from);
    assert(to.count() == 2);
}

CASES(atomic_in_a_method,
      copy_by_reference,
      aligned)
