// arm64 pointer authentication. Only functions that make calls sign their return address, so inner
// makes one before it faults: then every return address on the stack carries a signature.
#include "nolibc.h"

FRAME static int helper(int value)
{
    return value + 1;
}

FRAME static int inner(int value)
{
    value = helper(value);
    fault();
    return value;
}

FRAME static int outer(int value)
{
    return inner(value) + 1;
}

int main(void)
{
    return outer(1) + 1;
}
