// A fault after main has returned.
#include "libc.h"

FRAME static void at_exit(void)
{
    fault();
}

int main(void)
{
    return atexit(at_exit);
}
