// A frame with both an over-aligned local and a variable-length array. On x86-64, GCC finds its CFA
// through a pointer saved in the frame, and its saved registers from rbp. Clang adds a base
// pointer.
#include "park.h"

static volatile int size = 40;

FRAME static void use(volatile char *aligned, volatile char *array)
{
    *aligned = *array = 1;
}

FRAME static void realigned(void)
{
    _Alignas(128) volatile char aligned[128];
    volatile char array[size];
    use(aligned, array);
}

int main(void)
{
    park_threads(realigned, 48);
}
