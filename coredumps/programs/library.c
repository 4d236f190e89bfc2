// The library that host.c loads.
#include "frame.h"

// Keeps the unwind data out of the first page, which cores hold.
const char padding[8192] = {1};

FRAME void library_inner(void (*callback)(void))
{
    callback();
}

FRAME void library_call(void (*callback)(void))
{
    library_inner(callback);
}
