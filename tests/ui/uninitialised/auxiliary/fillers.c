#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct status {
    int code, detail;
};

void fill_code(struct status *status) { status->code = 1; }
void fill_low_half(uint64_t *number) { *(uint32_t *)number = 1; }
void copy_status(struct status *to, const struct status *from) { *to = *from; }

void copy_bytes(char *to, const char *from, size_t count) {
    while (count--)
        *to++ = *from++;
}

struct status *new_status(void) {
    struct status *status = malloc(sizeof *status);
    status->code = 1;
    return status;
}

void lend_status(void (*callback)(struct status *)) {
    struct status status;
    status.code = 1;
    callback(&status);
}

void store_anywhere(char *place, uint64_t number) { *(uint64_t *)place = number; }

void copy_word(uint64_t *to, const void *from) { memcpy(to, from, sizeof *to); }
void fill_half(uint32_t *to, int byte) { memset(to, byte, sizeof *to); }

void lend_statuses(void (*callback)(struct status *), int count) {
    struct status statuses[count];
    statuses->code = 1;
    callback(statuses);
}

struct table {
    int rows[8];
};

struct table half_a_table(void) {
    struct table table;
    memset(table.rows, 0, sizeof table / 2);
    return table;
}
