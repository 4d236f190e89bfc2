// A plain chain of calls, through frames of different sizes. Each function still has work to do
// after its call, so none of them becomes a jump.
#include "nolibc.h"

FRAME static int inner(int value)
{
    fault();
    return value + 1;
}

// Keeps values in callee-saved registers.
FRAME static int middle(int first, int second)
{
    return inner(first) * second + first;
}

FRAME static int outer(int value)
{
    volatile int locals[100];
    locals[value] = value;
    return middle(value, 2) + locals[value];
}

int main(void)
{
    return outer(1) + 1;
}
