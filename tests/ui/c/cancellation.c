// A thread may be cancelled while it computes, and so while it is in the runtime.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "../../support/cases.h"

static atomic_int turns, is_requested, has_finished;
static int *volatile escaped;

// It keeps enough blocks for a major collection, which asks the kernel about the waiting thread.
static void *allocate_and_then_look(void *unused) {
    enum { BLOCKS = 200000 };
    static void *volatile blocks[BLOCKS];
    while (!is_requested) {}
    for (int index = 0; index < BLOCKS; index++) blocks[index] = malloc(8);
    has_finished = 1;
    pthread_testcancel();
    return NULL;
}

static void waits_for_a_cancellation_point(void) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, allocate_and_then_look, NULL);
    pthread_cancel(thread);
    is_requested = 1;
    pthread_join(thread, &result);
    assert(result == PTHREAD_CANCELED && has_finished);
}

__attribute__((noinline)) static void lend_a_local(void) {
    int local = 0;
    escaped = &local;
}

static void *compute(void *unused) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;; turns++) lend_a_local();
}

static void comes_at_any_instruction(void) {
    for (int round = 0; round < 100; round++) {
        pthread_t thread;
        void *result;
        turns = 0;
        pthread_create(&thread, NULL, compute, NULL);
        while (turns < 3000) lend_a_local();
        pthread_cancel(thread);
        pthread_join(thread, &result);
        assert(result == PTHREAD_CANCELED);
    }
}

static void checks_resume(void) {
    int previous, *block = malloc(sizeof *block);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &previous);
    pthread_setcanceltype(previous, &previous);
    assert(previous == PTHREAD_CANCEL_ASYNCHRONOUS);
    block[1] = 0; //~ ERROR: out-of-bounds write
}

CASES(waits_for_a_cancellation_point, comes_at_any_instruction, checks_resume)
