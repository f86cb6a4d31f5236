// A frame that unwinds leaves no provenance behind, even if unchecked code catches the exception.
//@ unchecked: auxiliary/catcher.cpp
#include "../../support/cases.h"

void ignore_errors(void (*work)());
void show_copies(void (*visit)(int **), int *pointer);

static int *current;
static volatile int total;

struct Cleanup {
    ~Cleanup() { total = 0; }
};

__attribute__((noinline)) static void give_up(int **copies) {
    total = *copies[total];
    throw 1;
}

static void work() {
    int *copies[64];
    Cleanup cleanup;
    for (auto &copy : copies) copy = current;
    give_up(copies);
}

static void visit(int **copy) { total = **copy; }

static void same_address_in_the_next_round() {
    for (volatile int round = 0; round < 2; round = round + 1) {
        int local = 0;
        current = &local;
        if (round == 0) ignore_errors(work);
        else show_copies(visit, &local);
    }
}

CASES(same_address_in_the_next_round)
