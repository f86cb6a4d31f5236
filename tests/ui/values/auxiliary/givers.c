#include <stdint.h>

uint8_t give_byte(uint8_t byte) { return byte; }
uint32_t give_number(uint32_t number) { return number; }
void *give_pointer(void *pointer) { return pointer; }
void store_number(uint32_t *place, uint32_t number) { *place = number; }

struct reply {
    uint64_t padding[3];
    uint32_t number;
};

struct reply give_reply(uint32_t number) { return (struct reply){.number = number}; }
void call_with_byte(void (*callback)(uint8_t), uint8_t byte) { callback(byte); }
void call_with_number(void (*callback)(uint32_t), uint32_t number) { callback(number); }
