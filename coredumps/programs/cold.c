// A call from the cold part of a function. That part has its own symbol and its own FDE, which
// starts with the frame already built.
#include "libc.h"

FRAME __attribute__((cold)) static int complain(int value)
{
    fault();
    return value;
}

FRAME static int work(int value)
{
    return value + 1;
}

FRAME static int split(int value)
{
    int result = work(value);
    if (result == 2)
        result += complain(value) * work(result);
    return work(result) + value;
}

int main(void)
{
    return split(1);
}
