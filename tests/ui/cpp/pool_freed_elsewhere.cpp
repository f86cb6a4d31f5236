// Once a pool's first block has ended, the pool is found by its address again.
//@ unchecked: ../unchecked/auxiliary/library.c
#include <cstdlib>

extern "C" void release(void *block);

static char *pool;

void *operator new(size_t) { return pool; }
void operator delete(void *) noexcept {}
void operator delete(void *, size_t) noexcept {}

int main() {
    pool = static_cast<char *>(malloc(64));
    delete new char();
    release(pool);
    pool[1] = 1; //~ ERROR: use after free
}
