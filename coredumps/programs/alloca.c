// Frames whose size is known only at run time, so their CFA is found from the frame pointer. The
// second such frame needs the frame pointer that the first one saved.
#include "nolibc.h"

FRAME static int fill(volatile char *buffer)
{
    buffer[0] = 1;
    fault();
    return buffer[0];
}

FRAME static int with_array(int size)
{
    volatile char buffer[size];
    return fill(buffer) + 1;
}

FRAME static int with_alloca(int size)
{
    volatile char *buffer = __builtin_alloca(size);
    buffer[0] = 1;
    return with_array(size / 3) + buffer[0];
}

int main(void)
{
    return with_alloca(1000) + 1;
}
