extern "C" void throw_number() { throw 1; }

extern "C" void catch_then_write(void (*callback)(int *), int *value) {
    try {
        callback(value);
    } catch (int) {
        *value += 1; //~[write_through_a_shared_reference] ERROR: derived from a shared reference
    }
}
