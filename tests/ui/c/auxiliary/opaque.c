// A getter that changes its object.
#include <stdlib.h>

struct value {
    int number, reads;
};

struct value *value_new(void) { return calloc(1, sizeof(struct value)); }

int value_get(struct value *value) {
    value->reads++; //~[reference_to_plain_marker] ERROR: derived from a shared reference
    return value->number;
}
