// Built without checks.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>

struct holder { int **place; };

static int **remembered;

int *identity(int *pointer) { return pointer; }
void assign(int **place, int *pointer) { *place = pointer; }
void release(void *block) { free(block); }
int *allocate(void) { return calloc(1, sizeof(int)); }
void call(void (*callback)(int *), int *pointer) { callback(pointer); }
void remember(int **place) { remembered = place; }
void assign_remembered(int *pointer) { *remembered = pointer; }
void assign_inside(const struct holder *holder, int *pointer) { *holder->place = pointer; }

// These three put a new block where a pointer to an old one was, most likely at the same address.
void renew(int **place) {
    free(*place);
    *place = malloc(sizeof(int));
}
void renew_inside(struct holder *holder) { renew(holder->place); }
void renew_remembered(void) { renew(remembered); }

void regrow_inside(struct holder *holder) { *holder->place = realloc(*holder->place, 8); }

// Hands over each word of a frame that lies where checked frames have been.
void call_with_frame(void (*callback)(int **), int *pointer) {
    int *frame[256];
    for (int index = 0; index < 256; index++) frame[index] = pointer;
    for (int index = 0; index < 256; index++) callback(&frame[index]);
}

void call_variadic(void (*callback)(int, ...), int *p) { callback(8, p, p, p, p, p, p, p, p); }

static void *ask_for_stack(void *callback) {
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    int local = 0;
    ((void (*)(int *))callback)(&local);
    return NULL;
}

void call_on_a_thread(void (*callback)(int *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, ask_for_stack, callback);
    pthread_join(thread, NULL);
}
void align_remembered(void) { posix_memalign((void **)remembered, 64, sizeof(int)); }
