// A dangling pointer is still reported when just one place holds it, however often the collector runs.
//@ env: BSAN_OPTIONS=collect_interval=1
#define _GNU_SOURCE
#include <assert.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "../../support/cases.h"

#define APART __attribute__((noinline)) static

APART void *pass(void *a, void *b, void *c, void *d) { return a == b ? c : d; }

// Leaves no copy of an earlier pointer in the dead stack or in the slots of calls.
APART void scrub(void) {
    void *volatile frame[2000];
    for (int index = 0; index < 2000; index++) frame[index] = pass(frame[0] = NULL, NULL, NULL, NULL);
}

APART void churn(void) {
    for (int round = 0; round < 200; round++) free(malloc(100));
}

APART void put_dangling(int **place) {
    *place = malloc(sizeof(int));
    free(*place);
}

APART void write_through(int **place) {
    **place = 1; //~[in_a_block, in_a_local, in_a_waiting_thread] ERROR: use after free
}

static void in_a_block(void) {
    int **place = malloc(64);
    put_dangling(place);
    scrub();
    churn();
    write_through(place);
}

static void in_a_local(void) {
    int *place;
    put_dangling(&place);
    scrub();
    churn();
    write_through(&place);
}

static pthread_barrier_t turn;
static pid_t waiter;

APART int is_asleep(pid_t thread) {
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(path, "r");
    assert(fscanf(file, "%*d %*s %c", &state) == 1);
    fclose(file);
    return state == 'S';
}

static void *hold_and_wait(void *unused) {
    int *place;
    waiter = gettid();
    put_dangling(&place);
    scrub();
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    write_through(&place);
    return NULL;
}

static void in_a_waiting_thread(void) {
    pthread_t thread;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&thread, NULL, hold_and_wait, NULL);
    pthread_barrier_wait(&turn);
    while (!is_asleep(waiter)) sched_yield();
    churn();
    pthread_barrier_wait(&turn);
    pthread_join(thread, NULL);
}

static char table[8];

APART void set_entry(int index) {
    table[index] = 1; //~[global_with_no_pointer_to_it] ERROR: out-of-bounds write
}

static void global_with_no_pointer_to_it(void) {
    set_entry(0);
    scrub();
    churn();
    set_entry(sizeof table);
}

// Copies a pointer's bytes and not its provenance.
APART void copy_bytes(volatile void *to, const volatile void *from) {
    for (size_t index = 0; index < sizeof(void *); index++)
        ((volatile char *)to)[index] = ((const volatile char *)from)[index];
}

APART void allocate_unseen(void **place) {
    void *block = malloc(5);
    copy_bytes(place, &block);
}

static void block_with_no_pointer_to_it(void) {
    void *block;
    allocate_unseen(&block);
    scrub();
    churn();
    assert(malloc_usable_size(block) == 5);
}

CASES(in_a_block, in_a_local, in_a_waiting_thread, global_with_no_pointer_to_it,
      block_with_no_pointer_to_it)
