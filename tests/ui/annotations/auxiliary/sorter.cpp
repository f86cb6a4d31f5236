#include <bsan.h>

// Promises its caller that it has the bytes to itself, even while it calls back.
extern "C" void negate(int *items, size_t count, void (*progress)(void *), void *context) {
    auto *own = static_cast<int *>(bsan_borrow_unique(items, count * sizeof(int))); //~[lent_from_shared] ERROR: derived from a shared reference
    for (size_t index = 0; index < count; index++) {
        own[index] = -own[index];
        progress(context);
    }
    bsan_borrow_end(own);
}
