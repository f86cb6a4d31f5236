// A handler that jumps out of the runtime leaves its thread unchecked, and the run says so.
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

#include "../../support/cases.h"

static sigjmp_buf landing;
static volatile int jumps;
static int *volatile escaped;

static void jump_out(int number) {
    if (++jumps == 500) signal(SIGALRM, SIG_IGN);
    siglongjmp(landing, 1);
}

// Nearly all of its time is the runtime's, which begins and ends the local.
__attribute__((noinline)) static void lend_a_local(void) {
    int local = 0;
    escaped = &local;
}

static void warns(void) {
    if (!sigsetjmp(landing, 1)) {
        signal(SIGALRM, jump_out);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    }
    while (jumps < 500) lend_a_local();
}

CASES(warns)
