void store_and_throw(long **place, long *pointer) {
    *place = pointer;
    throw 1;
}
