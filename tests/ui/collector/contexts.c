// The stacks of `makecontext`, wherever they lie.
#include <assert.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "../../support/cases.h"

enum { STACK = 1 << 18 };
static ucontext_t caller, coroutine;
static volatile int eight = 8;
static volatile uintptr_t address;

static void prepare(void *stack, void (*body)(void)) {
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, body, 0);
}

static void *mapping(void) {
    return mmap(NULL, STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// Makes enough garbage for collections of both kinds.
__attribute__((noinline)) static void churn(void) {
    static void *volatile kept;
    for (int round = 0; round < 200000; round++) free(kept = malloc(40));
}

__attribute__((noinline)) static int *dead(void) {
    int *block = malloc(sizeof *block);
    free(block);
    return block;
}

__attribute__((noinline)) static void fill(char *bytes) { memset(bytes, 1, eight); }

static void uses_a_variable_array(void) {
    char bytes[eight];
    fill(bytes);
}

__attribute__((noinline)) static void switch_with_a_live_local(void) {
    char bytes[8];
    fill(bytes);
    swapcontext(&caller, &coroutine);
    fill(bytes);
}

static void stack_is_a_local_array(void) {
    char stack[STACK];
    prepare(stack, uses_a_variable_array);
    switch_with_a_live_local();
}

static void signal_stack_is_a_local_array(void) {
    char stack[STACK];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK}, NULL);
    struct sigaction action = {.sa_handler = (void *)uses_a_variable_array, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    char *bytes = __builtin_alloca(eight);
    raise(SIGUSR1);
    fill(bytes);
}

static void exposes_and_never_finishes(void) {
    _Alignas(8) char local = 1;
    address = (uintptr_t)&local;
    swapcontext(&coroutine, &caller);
}

static void abandoned_stack_is_used_for_data(void) {
    uintptr_t stack = (uintptr_t)mapping();
    prepare((void *)stack, exposes_and_never_finishes);
    swapcontext(&caller, &coroutine);
    *(volatile long *)address = 1;
    munmap((void *)stack, STACK);
    churn();
}

static void collects_itself(void) {
    int *block = dead();
    churn();
    *block = 1; //~[word_on_the_running_stack] ERROR: use after free
}

static void word_on_the_running_stack(void) {
    prepare(malloc(STACK), collects_itself);
    swapcontext(&caller, &coroutine);
}

static void waits_for_collections(void) {
    int *block = dead();
    swapcontext(&coroutine, &caller);
    *block = 1; //~[word_on_a_suspended_stack] ERROR: use after free
}

static void word_on_a_suspended_stack(void) {
    prepare(mapping(), waits_for_collections);
    swapcontext(&caller, &coroutine);
    churn();
    swapcontext(&caller, &coroutine);
}

__attribute__((noinline)) static void switch_from_deep_down(void) {
    char *volatile depth = __builtin_alloca(eight * 4096);
    int *volatile *place = __builtin_alloca(eight);
    *place = dead();
    swapcontext(&caller, &coroutine);
    **place = 1; //~[word_below_a_local_stack] ERROR: use after free
}

static void word_below_a_local_stack(void) {
    char stack[STACK];
    prepare(stack, churn);
    switch_from_deep_down();
}

CASES(stack_is_a_local_array, signal_stack_is_a_local_array, abandoned_stack_is_used_for_data,
      word_on_the_running_stack, word_on_a_suspended_stack, word_below_a_local_stack)
