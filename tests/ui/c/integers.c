// C turns a pointer into an integer in many ways that involve no cast.
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "../../support/cases.h"

static int *block(void) { return malloc(sizeof(int)); }

static void through_text(void) {
    char text[32];
    snprintf(text, sizeof text, "%p", (void *)block());
    *(int *)strtoul(text, NULL, 16) = 1;
}

static void through_a_pipe(void) {
    int ends[2], *sent = block();
    uintptr_t received;
    assert(pipe(ends) == 0 && write(ends[1], &sent, sizeof sent) == sizeof sent);
    assert(read(ends[0], &received, sizeof received) == sizeof received);
    *(int *)received = 1;
}

static void through_epoll(void) {
    int ends[2], poller = epoll_create1(0);
    struct epoll_event event = {EPOLLOUT, {.ptr = block()}}, ready;
    assert(pipe(ends) == 0 && epoll_ctl(poller, EPOLL_CTL_ADD, ends[1], &event) == 0);
    assert(epoll_wait(poller, &ready, 1, -1) == 1);
    *(int *)ready.data.u64 = 1;
}

static void through_a_union(void) {
    union { int *pointer; uint64_t bits; } value = {block()};
    value.bits |= 0x7ffcull << 48;
    *(int *)(value.bits & ((1ull << 48) - 1)) = 1;
}

static void through_memcpy(void) {
    int *pointer = block();
    uintptr_t bits;
    memcpy(&bits, &pointer, sizeof bits);
    *(int *)bits = 1;
}

static void through_a_difference(void) {
    char *pointer = (char *)block();
    *(int *)(pointer - (char *)NULL) = 1;
}

static void through_a_constant(void) {
    static int target;
    static volatile uintptr_t bits = (uintptr_t)&target;
    *(int *)bits = 1;
}

static void cast_back_after_free(void) {
    int *pointer = block();
    volatile uintptr_t bits = (uintptr_t)pointer;
    free(pointer);
    *(int *)bits = 1; //~ ERROR: use after free
}

static void parsed_back_after_free(void) {
    char text[32];
    int *pointer = block();
    snprintf(text, sizeof text, "%p", (void *)pointer);
    free(pointer);
    *(int *)strtoul(text, NULL, 16) = 1; //~ ERROR: use after free
}

static void read_back_after_free(void) {
    int ends[2], *sent = block();
    uintptr_t received;
    assert(pipe(ends) == 0 && write(ends[1], &sent, sizeof sent) == sizeof sent);
    free(sent);
    assert(read(ends[0], &received, sizeof received) == sizeof received);
    *(int *)received = 1; //~ ERROR: use after free
}

CASES(through_text, through_a_pipe, through_epoll, through_a_union, through_memcpy,
      through_a_difference, through_a_constant, cast_back_after_free, parsed_back_after_free,
      read_back_after_free)
