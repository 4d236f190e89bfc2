// Two handlers on alternate stacks. A thread's is in the main thread's stack, above its own, so the
// walk moves down at the signal frame. The main thread's is in .bss, below its own.
#include "libc.h"

#define SIZE 65536

static int entered[2];

FRAME static void handler(int number)
{
    if (number == SIGUSR2)
        fault();
    CHECK(write(entered[1], "", 1) == 1);
    for (;;)
        pause();
}

FRAME static void interrupted(int number, char *memory)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIZE}, NULL) == 0);
    handle(number, handler, SA_ONSTACK);
    raise(number);
}

FRAME static void *worker(void *memory)
{
    interrupted(SIGUSR1, memory);
    return NULL;
}

int main(void)
{
    static char below[SIZE];
    char above[SIZE], byte;
    CHECK(pipe(entered) == 0);
    start_thread(worker, above, SMALL_STACK);
    CHECK(read(entered[0], &byte, 1) == 1);
    interrupted(SIGUSR2, below);
}
