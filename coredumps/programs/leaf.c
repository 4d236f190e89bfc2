// A leaf with no frame at all. On arm64 its return address is only in x30, and x29 still belongs
// to its caller: a walk along the frame records would leave that caller out.
#include "nolibc.h"

FRAME static int leaf(const int *pointer)
{
    return *pointer;
}

FRAME static int caller(const int *pointer)
{
    return leaf(pointer) + 1;
}

int main(void)
{
    return caller(0) + 1;
}
