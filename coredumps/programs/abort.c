// A failed assertion: a chain of calls in the C library that never return.
#include <assert.h>

#include "libc.h"

FRAME static int insist(int value)
{
    assert(value == 0);
    return value;
}

int main(int count, char **arguments)
{
    return insist(count) + !arguments;
}
