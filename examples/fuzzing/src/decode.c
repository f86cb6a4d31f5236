#include <stddef.h>
#include <stdint.h>

struct header {
    uint8_t version;
    uint8_t checksum;
};

/* Adds up a record: "REC", a version and a payload. Returns -1 if it is not one. */
int decode(struct header *header, const uint8_t *record, size_t size) {
    if (size < 4 || record[0] != 'R' || record[1] != 'E' || record[2] != 'C') {
        return -1;
    }
    if (record[3] == 0x7f) {
        /* An upgrade record changes the header. No other does. */
        header->version++;
    }
    uint8_t sum = header->checksum;
    for (size_t index = 4; index < size; index++) {
        sum += record[index];
    }
    return sum;
}
