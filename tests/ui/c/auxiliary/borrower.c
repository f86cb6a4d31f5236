#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

struct span { int *start; size_t length; };

static int *kept;
static jmp_buf landing;

void keep(int *pointer) { kept = pointer; }

void write_kept(void) {
    *kept = 1; //~[kept_pointer_after_the_owner_writes] ERROR: invalidated
}

void overwrite_kept(void) {
    *kept = 2; //~[kept_pointer_during_a_call] ERROR: running call
}

void fill(struct span span) {
    for (size_t index = 0; index < span.length; index++) {
        span.start[index] = 7; //~[span_of_a_shared_slice] ERROR: derived from a shared reference
    }
}

struct span tail(struct span span) { return (struct span){span.start + 1, span.length - 1}; }

void zero_each(int count, ...) {
    va_list list;
    va_start(list, count);
    while (count--) *va_arg(list, int *) = 0; //~[unnamed_shared_reference] ERROR: derived from a shared reference
    va_end(list);
}

void call_with_kept(void (*callback)(int *)) { callback(kept); }

void catch_jump(void (*callback)(int *)) {
    if (!setjmp(landing)) callback(kept);
}

void jump(void) { longjmp(landing, 1); }
