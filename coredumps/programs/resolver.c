// A library whose first call of an indirect function has the loader run code that faults.
#include "frame.h"

FRAME static void crash(void)
{
    fault();
}

FRAME static void (*choose(void))(void)
{
    crash();
    return 0;
}

void chosen(void) __attribute__((ifunc("choose")));

FRAME void library_call(void (*callback)(void))
{
    chosen();
    callback();
}
