// libc's record of a new thread takes the place of a freed block, and excuses no use of that.
#include <pthread.h>
#include <stdlib.h>

static void *rest(void *argument) { return argument; }

int main(void) {
    // Smaller requests then come from a cache.
    for (size_t size = 16; size <= 256; size += 16) {
        void *volatile small = malloc(size);
        free(small);
    }
    volatile char *volatile block = malloc(4000);
    void *volatile fence = malloc(4000);
    free((void *)block);
    pthread_t thread;
    pthread_create(&thread, NULL, rest, fence);
    return *block; //~ ERROR: use after free
}
