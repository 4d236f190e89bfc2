// Calls that are their function's last instruction: each return address lies outside its function.
#include "libc.h"

FRAME _Noreturn static void give_up(void)
{
    for (;;)
        fault();
}

FRAME _Noreturn static void inner(void)
{
    volatile char locals[100];
    locals[0] = 0;
    locals[1] = locals[0];
    give_up();
}

FRAME _Noreturn static void outer(void)
{
    inner();
}

int main(void)
{
    outer();
}
