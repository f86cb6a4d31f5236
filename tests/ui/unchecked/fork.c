#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/cases.h"

static _Atomic(int *) mailbox;
static atomic_bool is_done;

static int status_of(pid_t child) {
    int status;
    assert(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void *trade_once(void *unused) {
    int *taken = atomic_exchange(&mailbox, calloc(1, sizeof(int)));
    if (taken) ++*taken;
    free(taken);
    return NULL;
}

static void *trade(void *unused) {
    while (!is_done) trade_once(NULL);
    return NULL;
}

// The other threads are often inside the runtime, holding its locks, when the process forks.
static void forking_among_busy_threads(void) {
    pthread_t threads[2];
    for (int index = 0; index < 2; index++) pthread_create(&threads[index], NULL, trade, NULL);
    for (int round = 0; round < 40; round++) {
        pid_t child = fork();
        if (child == 0) {
            pthread_create(&threads[0], NULL, trade_once, NULL);
            trade_once(NULL);
            _exit(pthread_join(threads[0], NULL));
        }
        assert(status_of(child) == 0);
    }
    is_done = 1;
    for (int index = 0; index < 2; index++) pthread_join(threads[index], NULL);
}

static void child_frees_only_its_own_copy(void) {
    int *block = malloc(sizeof *block);
    pid_t child = fork();
    if (child == 0) free(block), _exit(0);
    assert(status_of(child) == 0);
    *block = 1;
}

static void vfork_and_exec(void) {
    char *arguments[] = {"sh", "-c", "exit 3", NULL};
    pid_t child = vfork();
    if (child == 0) execvp(arguments[0], arguments), _exit(1);
    assert(status_of(child) == 3 && *arguments[1] == '-');
}

static void child_is_checked(void) {
    int *block = malloc(sizeof *block);
    free(block);
    pid_t child = fork();
    if (child != 0) exit(status_of(child));
    *block = 1; //~ ERROR: use after free
}

CASES(forking_among_busy_threads, child_frees_only_its_own_copy, vfork_and_exec, child_is_checked)
