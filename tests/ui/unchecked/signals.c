#include <assert.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "../../support/cases.h"

static volatile sig_atomic_t signals;
static int *target;

#define OPAQUE __attribute__((noinline))

OPAQUE int *pass(int *pointer) { return pointer; }

static int *dead(void) {
    int *block = malloc(sizeof *block);
    free(block);
    return block;
}

static void pass_the_target(int number) {
    int *volatile passed = pass(target);
    signals++;
}

// The handler puts a dead twin of the pointer through the very function that it interrupts.
static void interrupting_calls(void) {
    target = dead();
    int *live = calloc(1, sizeof *live);
    signal(SIGALRM, pass_the_target);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (signals < 2000) {
        *pass(live) = 1;
        free(malloc(64));
    }
}

static void write_the_value(int number, siginfo_t *information, void *context) {
    *(int *)information->si_value.sival_ptr = number;
}

static void information_and_old_handlers(void) {
    struct sigaction action = {.sa_sigaction = write_the_value, .sa_flags = SA_SIGINFO}, old;
    assert(signal(SIGUSR1, pass_the_target) == SIG_DFL);
    assert(sigaction(SIGUSR1, &action, &old) == 0 && old.sa_handler == pass_the_target);
    int value = 0;
    sigqueue(getpid(), SIGUSR1, (union sigval){.sival_ptr = &value});
    assert(value == SIGUSR1);
    assert(sigaction(SIGUSR1, &old, &action) == 0 && action.sa_sigaction == write_the_value);
    assert(signal(SIGUSR1, SIG_IGN) == pass_the_target && signal(SIGUSR1, SIG_DFL) == SIG_IGN);
    assert(signal(SIGKILL, pass_the_target) == SIG_ERR);
}

static sigjmp_buf landing;

static void jump_out(int number) {
    int local, *volatile pointer = &local;
    *pointer = number;
    siglongjmp(landing, 1);
}

static void jumping_from_another_stack(void) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = jump_out, .sa_flags = SA_ONSTACK}, NULL);
    volatile char *forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int faults = 0, *volatile count = &faults;
    while (*count < 10) {
        if (sigsetjmp(landing, 1)) ++*count;
        else *forbidden = 1;
    }
}

static void write_the_target(int number) {
    *target = 1; //~[handler_is_checked] ERROR: use after free
}

static void handler_is_checked(void) {
    target = dead();
    signal(SIGUSR1, write_the_target);
    raise(SIGUSR1);
}

CASES(interrupting_calls, information_and_old_handlers, jumping_from_another_stack,
      handler_is_checked)
