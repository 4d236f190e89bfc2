// A fault inside a signal handler. On arm64 the interrupted function is a leaf, so the way on to
// its caller is the x30 that the kernel saved in the signal frame.
#include "nolibc.h"

static volatile int handled;

FRAME static int in_handler(int number)
{
    fault();
    return number;
}

FRAME static void handler(int number)
{
    handled = in_handler(number);
}

FRAME static int interrupted(void)
{
    signal_self(SIGUSR1);
    return handled;
}

FRAME static int work(void)
{
    return interrupted() + 1;
}

int main(void)
{
    signal_handle(SIGUSR1, handler);
    return work() + 1;
}
