// A thread's stack is enlarged, and the rest of its attributes keep their meaning.
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <sys/mman.h>

#include "../../support/cases.h"

enum { MIB = 1 << 20 };

struct stack {
    void *start;
    size_t size;
};

static void *measure(void *result) {
    struct stack *stack = result;
    pthread_attr_t own;
    assert(!pthread_getattr_np(pthread_self(), &own));
    assert(!pthread_attr_getstack(&own, &stack->start, &stack->size));
    pthread_attr_destroy(&own);
    return NULL;
}

static struct stack stack_given(const pthread_attr_t *attributes) {
    struct stack stack;
    pthread_t thread;
    assert(!pthread_create(&thread, attributes, measure, &stack) && !pthread_join(thread, NULL));
    return stack;
}

static void default_size(void) {
    pthread_attr_t attributes;
    size_t size;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &size);
    assert(stack_given(NULL).size > 2 * size && stack_given(&attributes).size > 2 * size);
}

static void attributes_stay_as_they_were(void) {
    pthread_attr_t attributes;
    cpu_set_t processors;
    size_t size;
    pthread_attr_init(&attributes);
    sched_getaffinity(0, sizeof processors, &processors);
    pthread_attr_setaffinity_np(&attributes, sizeof processors, &processors);
    pthread_attr_setstacksize(&attributes, MIB);
    assert(stack_given(&attributes).size == 4 * MIB && stack_given(&attributes).size == 4 * MIB);
    pthread_attr_getstacksize(&attributes, &size);
    assert(size == MIB);
    pthread_attr_destroy(&attributes);
}

static void supplied_stack(void) {
    void *start = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, start, MIB);
    struct stack stack = stack_given(&attributes);
    assert(stack.start == start && stack.size == MIB);
}

CASES(default_size, attributes_stay_as_they_were, supplied_stack)
