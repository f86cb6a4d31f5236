#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

int add(int left, int right) { return left + right; }
long widen(long number) { return number; }
double halve(double number) { return number / 2; }
void ignore(int number) {}

struct large {
    long parts[4];
};

long first_of(struct large large) { return large.parts[0]; }
struct large make_large(void) { return (struct large){{5}}; }
int (*adder(void))(int, int) { return add; }
int call_with_two(int (*callback)(int, int)) {
    return callback(3, 4); //~[callback] ERROR: takes 1 argument, but is called with 2
}

struct pair {
    int first, second;
};

int second_of(struct pair pair) { return pair.second; }

struct mixed {
    double weight;
    char grade;
};
struct floats {
    float x, y, z;
};
struct bytes {
    uint8_t parts[3];
};

struct mixed regrade(struct mixed mixed, struct floats floats, struct bytes bytes) {
    return (struct mixed){mixed.weight + floats.z, mixed.grade + bytes.parts[2]};
}

long crowded(long a, long b, long c, long d, long e, long f, struct bytes bytes, struct mixed mixed) {
    return a + f + bytes.parts[0] + mixed.grade;
}

__int128 twice(__int128 number, bool is_wanted) { return is_wanted ? number * 2 : number; }

long sum(int count, ...) {
    va_list list;
    va_start(list, count);
    long total = 0;
    while (count--)
        total += va_arg(list, long);
    va_end(list);
    return total;
}
