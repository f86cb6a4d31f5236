// Unchecked code leaves stale provenance behind, and the address is often the same as before.
//@ unchecked: auxiliary/library.c
#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>

#include "../../support/cases.h"

struct holder { int **place; };

int *identity(int *pointer);
void assign(int **place, int *pointer);
void release(void *block);
int *allocate(void);
void call(void (*callback)(int *), int *pointer);
void remember(int **place);
void align_remembered(void);
void assign_remembered(int *pointer);
void renew(int **place);
void renew_inside(struct holder *holder);
void renew_remembered(void);
void regrow_inside(struct holder *holder);
void call_with_frame(void (*callback)(int **), int *pointer);
void call_variadic(void (*callback)(int, ...), int *pointer);
void call_on_a_thread(void (*callback)(int *));

static int *dead(void) {
    int *block = malloc(sizeof *block);
    free(block);
    return block;
}

static void set(int *pointer) { *pointer = 1; }
static void set_through(int **place) { **place = 1; }

static void blocks_change_hands(void) {
    release(malloc(4));
    int *block = allocate();
    *block = 1;
    free(realloc(block, 100));
}

static void returned_and_called_back(void) {
    int *old = dead(), *new = malloc(sizeof *new);
    identity(old);
    *identity(new) = 1;
    call(set, new);
}

static void overwritten_with_the_same_address(void) {
    int *place = dead();
    assign(&place, malloc(sizeof(int)));
    *place = 1;
    place = malloc(sizeof(int));
    renew(&place);
    *place = 1;
}

static void overwritten_behind_another_pointer(void) {
    int *place = malloc(sizeof(int));
    renew_inside(&(struct holder){&place});
    *place = 1;
    place = malloc(sizeof(int));
    regrow_inside(&(struct holder){&place});
    place[1] = 1;
}

static void overwritten_in_a_later_call(void) {
    int *place;
    remember(&place);
    place = malloc(sizeof(int));
    renew_remembered();
    *place = 1;
}

__attribute__((noinline)) static void offer_a_local(int **place, int by_the_library) {
    int local;
    if (by_the_library) assign_remembered(&local);
    else *place = &local;
    **place = 1;
}

static void overwritten_with_a_later_local(void) {
    int *place;
    remember(&place);
    offer_a_local(&place, 0);
    offer_a_local(&place, 1);
}

__attribute__((noinline)) static void litter_the_stack(int *pointer) {
    int *volatile frame[200];
    for (int index = 0; index < 200; index++) frame[index] = pointer;
}

static void take_each(int count, ...) {
    va_list list;
    va_start(list, count);
    for (int index = 0; index < abs(count); index++) {
        int *pointer = va_arg(list, int *);
        if (count > 0) *pointer = 1;
    }
    va_end(list);
}

__attribute__((noinline)) static void litter_with_arguments(int *p) {
    take_each(-8, p, p, p, p, p, p, p, p);
}

static void frame_where_checked_frames_were(void) {
    int *old = dead(), *new = malloc(sizeof *new);
    litter_the_stack(old);
    call_with_frame(set_through, new);
}

static void frame_where_unnamed_arguments_were(void) {
    int *old = dead(), *new = malloc(sizeof *new);
    litter_with_arguments(old);
    call_with_frame(set_through, new);
    litter_with_arguments(old);
    call_variadic(take_each, new);
}

static void thread_of_the_library(void) {
    for (int round = 0; round < 10; round++) call_on_a_thread(set);
}

static void overflow_a_block(int *unused) {
    char *block = malloc(1);
    block[1] = 0; //~[callback_is_checked, callback_on_a_thread_is_checked] ERROR: out-of-bounds write
}

static void callback_is_checked(void) { call(overflow_a_block, NULL); }
static void callback_on_a_thread_is_checked(void) { call_on_a_thread(overflow_a_block); }

static void use_after_the_library_frees(void) {
    int *block = malloc(sizeof *block);
    release(block);
    *block = 1; //~ ERROR: use after free
}

static void bounds_survive_a_call(void) {
    int *block = malloc(sizeof *block);
    identity(block);
    block[1] = 1; //~ ERROR: out-of-bounds write
}

// `posix_memalign` stores the pointer itself, and so with its provenance.
static void aligned_block_changes_hands(void) {
    int *block;
    remember(&block);
    align_remembered();
    *block = 1;
    free(block);
}

CASES(blocks_change_hands, aligned_block_changes_hands, returned_and_called_back,
      overwritten_with_the_same_address, overwritten_behind_another_pointer, overwritten_in_a_later_call,
      overwritten_with_a_later_local, frame_where_checked_frames_were, frame_where_unnamed_arguments_were,
      thread_of_the_library, callback_is_checked, callback_on_a_thread_is_checked,
      use_after_the_library_frees, bounds_survive_a_call)
