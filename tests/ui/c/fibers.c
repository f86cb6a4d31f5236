// A fiber that goes on under another thread must use that thread's slots for its calls.
//@ flags: -pthread
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <ucontext.h>

#include "../../support/cases.h"

static ucontext_t fiber, first_home, second_home;
static atomic_int is_done;

static long first_of(long *block) { return *block; }
static long (*volatile read_first)(long *) = first_of;

// Enough cold code for the quick code generator.
#define FOUR(statement) statement statement statement statement
#define FILLER FOUR(FOUR(if (read_first(own) == 7) puts("never");))

static void wander(void) {
    long *own = calloc(1, sizeof(long));
    FILLER
    swapcontext(&fiber, &first_home);
    for (int round = 0; round < 1000000; round++) assert(read_first(own) == 0);
    FILLER
    is_done = 1;
    swapcontext(&fiber, &second_home);
}

static void *resume(void *unused) {
    swapcontext(&second_home, &fiber);
    return unused;
}

static void moved_between_threads(void) {
    getcontext(&fiber);
    fiber.uc_stack.ss_size = 1 << 20;
    fiber.uc_stack.ss_sp = malloc(fiber.uc_stack.ss_size);
    makecontext(&fiber, wander, 0);
    swapcontext(&first_home, &fiber);
    pthread_t thread;
    pthread_create(&thread, NULL, resume, NULL);
    long *own = calloc(1, sizeof(long));
    while (!is_done) assert(read_first(own) == 0);
    pthread_join(thread, NULL);
}

CASES(moved_between_threads)
