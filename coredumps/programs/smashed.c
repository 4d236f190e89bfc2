// Overwrites word WORD of a frame record with VALUE: 0 is the saved frame pointer, and 1 the
// return address. Then it faults, or with RETURN it returns through that record.
#include "libc.h"

FRAME static void overwrite(volatile unsigned long *record)
{
    // As a VALUE, this makes a loop: the chain of frame pointers leads back down the stack.
    __attribute__((unused)) const unsigned long deeper = (unsigned long)__builtin_frame_address(0);
    record[WORD] = VALUE;
#ifndef RETURN
    fault();
#endif
}

FRAME static void victim(void)
{
    overwrite(__builtin_frame_address(0));
}

// The array makes its CFA depend on the frame pointer, on arm64 too.
FRAME static int outer(int size)
{
    volatile char array[size];
    array[0] = 0;
    victim();
    return array[0];
}

int main(void)
{
    volatile int size = 50;
    return outer(size);
}
