#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "../../support/cases.h"

static void *finished(void *(*routine)(void *), void *argument) {
    pthread_t thread;
    void *result;
    assert(pthread_create(&thread, NULL, routine, argument) == 0);
    assert(pthread_join(thread, &result) == 0);
    return result;
}

static void *increment(void *counter) {
    ++*(int *)counter; //~[argument_has_provenance] ERROR: use after free
    return counter;
}

static void *leave_early(void *result) { pthread_exit(result); }

static void pointers_there_and_back(void) {
    int counter = 0;
    for (int round = 0; round < 50; round++) {
        ++*(int *)finished(round % 2 ? increment : leave_early, &counter);
    }
    assert(counter == 75);
}

static void clean_up(void *counter) { ++*(int *)counter; }

static void *block_in_read(void *counter) {
    int ends[2];
    char byte;
    assert(pipe(ends) == 0);
    pthread_cleanup_push(clean_up, counter);
    assert(read(ends[0], &byte, 1) == 2);
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancellation_passes_through_interceptors(void) {
    pthread_t thread;
    int counter = 0;
    void *result;
    pthread_create(&thread, NULL, block_in_read, &counter);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    assert(result == PTHREAD_CANCELED && counter == 1);
}

static pthread_key_t key;

// Sets the key again each time, so it also runs after the runtime's own destructor.
static void persistent_destructor(void *counter) {
    int **box = malloc(sizeof *box);
    *box = counter;
    ++**box;
    free(box);
    pthread_setspecific(key, counter);
}

static void *set_key(void *counter) { return pthread_setspecific(key, counter), NULL; }

static void destructors_to_the_last_round(void) {
    int counter = 0;
    pthread_key_create(&key, persistent_destructor);
    for (int round = 0; round < 5; round++) finished(set_key, &counter);
    assert(counter == 20);
}

static void stack_from_the_heap(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    int counter = 0;
    void *stack = malloc(1 << 18);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, 1 << 18);
    assert(pthread_create(&thread, &attributes, increment, &counter) == 0);
    pthread_join(thread, NULL);
    free(stack);
    assert(counter == 1);
}

static _Atomic(int *) mailbox;

// Addresses recur all the time, so a pointer that was parted from its provenance would be reported.
static void *trade(void *unused) {
    for (int round = 0; round < 50000; round++) {
        int *taken = atomic_exchange(&mailbox, calloc(1, sizeof(int)));
        if (taken) ++*taken;
        free(taken);
    }
    return NULL;
}

static void trading_through_an_atomic(void) {
    pthread_t threads[4];
    for (int index = 0; index < 4; index++) pthread_create(&threads[index], NULL, trade, NULL);
    for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
}

static int *dead(void) {
    int *block = malloc(sizeof *block);
    free(block);
    return block;
}

static void argument_has_provenance(void) { finished(increment, dead()); }

static void *allocate(void *unused) { return malloc(4); }

static void result_has_provenance(void) {
    char *block = finished(allocate, NULL);
    block[4] = 0; //~ ERROR: out-of-bounds write
}

static void exit_value_has_provenance(void) {
    *(int *)finished(leave_early, dead()) = 1; //~ ERROR: use after free
}

static void locking_forgets_nothing(void) {
    struct { pthread_mutex_t lock; int *guarded; } shared = {PTHREAD_MUTEX_INITIALIZER, dead()};
    pthread_mutex_lock(&shared.lock);
    *shared.guarded = 1; //~ ERROR: use after free
}

CASES(pointers_there_and_back, cancellation_passes_through_interceptors,
      destructors_to_the_last_round, stack_from_the_heap, trading_through_an_atomic,
      argument_has_provenance, result_has_provenance, exit_value_has_provenance,
      locking_forgets_nothing)
