// A limit on the address space counts only what the program itself uses.
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../../support/cases.h"

enum { LIMIT = 1 << 30 };

static void limit_holds(void) {
    struct rlimit limit = {LIMIT, LIMIT};
    assert(setrlimit(RLIMIT_AS, &limit) == 0 && setrlimit(RLIMIT_DATA, &limit) == 0);
    void *volatile small = malloc(LIMIT / 8), *volatile large = malloc(LIMIT);
    assert(small && !large);
    assert(getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur == LIMIT && limit.rlim_max == LIMIT);
}

static void unchecked_program_inherits_it(void) {
    limit_holds();
    execl("/bin/sh", "sh", "-c", "test $(ulimit -v) = 1048576", NULL);
    abort();
}

static void checked_program_inherits_it(void) {
    limit_holds();
    execl("/proc/self/exe", "limits", "limit_holds", NULL);
    abort();
}

static void failed_exec_changes_nothing(void) {
    limit_holds();
    assert(execlp("/missing", "missing", NULL) == -1 && errno == ENOENT);
    void *volatile block = malloc(LIMIT / 8);
    assert(block);
    execle("/bin/sh", "sh", "-c", "test $GIVEN = yes", NULL, (char *[]){"GIVEN=yes", NULL});
    abort();
}

CASES(limit_holds, failed_exec_changes_nothing, unchecked_program_inherits_it, checked_program_inherits_it)
