// A library that keeps, moves and hands back the pointers that it is given.
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>

struct request { long *buffer; };
struct large { long *target, padding[3]; };
typedef void callback(struct request *);

long *library_current, *library_next;
extern long *program_current;
static long **remembered;

void submit(struct request *request, long *buffer, callback *done) {
    request->buffer = buffer;
    done(request);
}

struct job { struct request *request; long *buffer; callback *done; };

static void *work(void *argument) {
    struct job *job = argument;
    submit(job->request, job->buffer, job->done);
    return 0;
}

void submit_on_a_thread(struct request *request, long *buffer, callback *done) {
    pthread_t worker;
    pthread_create(&worker, 0, work, &(struct job){request, buffer, done});
    pthread_join(worker, 0);
}

void submit_and_jump(struct request *request, long *buffer, jmp_buf back) {
    request->buffer = buffer;
    longjmp(back, 1);
}

void visit(long *context, void (*each)(uintptr_t)) { each((uintptr_t)context); }
uintptr_t handle_of_result(long *(*make)(void)) { return (uintptr_t)make(); }
uintptr_t handle_of_struct(struct large large) { return (uintptr_t)large.target; }
uintptr_t handle_of_returned_struct(struct large (*make)(void)) { return (uintptr_t)make().target; }
uintptr_t handle_of_current(void) { return (uintptr_t)library_current; }
uintptr_t handle_of_remembered(void) { return (uintptr_t)*remembered; }

uintptr_t handle_of_output(void (*make)(long **)) {
    long *made;
    make(&made);
    return (uintptr_t)made;
}

void set_current(long *pointer) { library_current = pointer; }
void set_programs(long *pointer) { program_current = pointer; }
void advance(void) { library_current = library_next; }
void remember(long **place) { remembered = place; }
void set_remembered(long *pointer) { *remembered = pointer; }
