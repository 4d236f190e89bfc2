// A fault in the vDSO, which stores the time through a bad pointer. A coarse clock needs no system
// call, whatever the clock source.
#include <time.h>

#include "libc.h"

FRAME static int read_clock(struct timespec *time)
{
    return clock_gettime(CLOCK_MONOTONIC_COARSE, time);
}

int main(void)
{
    struct timespec *volatile nowhere = (struct timespec *)8;
    return read_clock(nowhere);
}
