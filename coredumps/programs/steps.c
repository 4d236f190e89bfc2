// Every instruction of compiled prologues and epilogues: of a frame sized at run time, of one that
// saves registers and has locals, and of a leaf.
#include "park.h"

static volatile int seed = 3;

FRAME static int leaf(volatile int *value)
{
    return *value;
}

FRAME static int saver(int first, int second)
{
    volatile int locals[200];
    locals[0] = first;
    return leaf(locals) * second + first;
}

FRAME static void sized(void)
{
    volatile int array[seed];
    array[0] = saver(seed, 2);
    seed = array[0] ? 3 : 4;
}

int main(void)
{
    park_threads(sized, 80);
}
