// busy_with_bad_cfi MILLISECONDS: spins below two functions whose unwind data misplaces their
// return addresses, into locals that are all 0x41.

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define FUNCTION __attribute__((noipa)) static

FUNCTION void fill(volatile char *locals)
{
    for (int i = 0; i < 1024; i++)
        locals[i] = 0x41;
}

FUNCTION void spin(long milliseconds)
{
    for (const clock_t end = clock() + milliseconds * CLOCKS_PER_SEC / 1000; clock() < end;) {
        for (volatile int i = 0; i < 20000; i++) {
        }
    }
}

#define LIAR(name)                                       \
    FUNCTION void name(long milliseconds)                \
    {                                                    \
        volatile char locals[1024];                      \
        fill(locals);                                    \
        __asm__ volatile(".cfi_adjust_cfa_offset 256");  \
        spin(milliseconds);                              \
        __asm__ volatile(".cfi_adjust_cfa_offset -256"); \
    }
LIAR(first_liar)
LIAR(second_liar)

int main(int argc, char **argv)
{
    volatile char locals[1024];
    fill(locals);
    const long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    first_liar(milliseconds);
    second_liar(milliseconds);
    return puts("finished") < 0;
}
