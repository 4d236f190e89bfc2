// A call in the middle of a function that spans several table pages: its own page has no row that
// the function's CFI starts.
#include "libc.h"

#define PADDING() __asm__ volatile(".rept 40000\n nop\n .endr" ::: "memory")

FRAME static void crash(void)
{
    fault();
}

FRAME static void long_function(void)
{
    PADDING();
    crash();
    PADDING();
}

int main(void)
{
    long_function();
}
