// Recursion with frames of SIZE bytes, until the stack pointer leaves the stack. With HANDLED, a
// handler on an alternate stack catches that and aborts.
#include "libc.h"

static volatile int forever = 1;

FRAME static int recurse(void)
{
    volatile char locals[SIZE];
    locals[0] = 1;
    return forever ? recurse() + locals[0] : 0;
}

#ifdef HANDLED
FRAME static void handler(int number)
{
    (void)number;
    abort();
}
#endif

int main(void)
{
#ifdef HANDLED
    static char memory[65536];
    CHECK(sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL) == 0);
    handle(SIGSEGV, handler, SA_ONSTACK);
#endif
    return recurse();
}
