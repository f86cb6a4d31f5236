void ignore_errors(void (*work)()) {
    try {
        work();
    } catch (int) {
    }
}

// Covers the stack that an earlier call has left with copies of a pointer.
void show_copies(void (*visit)(int **), int *pointer) {
    int *volatile copies[512];
    for (auto &copy : copies) copy = pointer;
    for (auto &copy : copies) visit(const_cast<int **>(&copy));
}
