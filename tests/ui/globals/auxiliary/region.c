// Two variables that lie one after the other, and a symbol for both, as a linker script would make.
long first = 1;
long second = 2;
__asm__(".globl region\n.set region, first");

long first_at(int index) { return (&first)[index]; }
