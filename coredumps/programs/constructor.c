// A fault before main, or in a library while it is being loaded.
#include "frame.h"

FRAME __attribute__((constructor)) static void construct(void)
{
    fault();
}

int main(void)
{
    return 0;
}
