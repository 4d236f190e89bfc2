// A call through NULL. With HANDLED, a handler catches the fault and aborts, as crash reporters do.
#include "libc.h"

#ifdef HANDLED
FRAME static void handler(int number)
{
    (void)number;
    abort();
}
#endif

FRAME static void caller(void (*function)(void))
{
    function();
}

int main(void)
{
#ifdef HANDLED
    handle(SIGSEGV, handler, 0);
#endif
    void (*volatile nothing)(void) = NULL;
    caller(nothing);
}
