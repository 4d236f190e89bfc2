// Three signal handlers, each interrupted in the C library by the next.
#include "libc.h"

FRAME static void third(int number)
{
    (void)number;
    fault();
}

FRAME static void second(int number)
{
    (void)number;
    handle(SIGALRM, third, 0);
    raise(SIGALRM);
}

FRAME static void first(int number)
{
    (void)number;
    handle(SIGUSR2, second, 0);
    raise(SIGUSR2);
}

int main(void)
{
    handle(SIGUSR1, first, 0);
    raise(SIGUSR1);
}
