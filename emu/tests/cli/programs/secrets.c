// Waits in hold > inner, with its second argument, $SECRET and a piece from the middle of that
// copied to the stack, and "heap-only-secret" in the heap. The first argument says on what stack.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "ready.h"

#define STACK_SIZE (64 * 1024)

static const char *argument;

FRAME void inner(char *copies)
{
    announce_and_wait();
}

FRAME void hold(void)
{
    char copies[256] = "local-stays";
    strcpy(copies + 20, argument);
    strcpy(copies + 80, getenv("SECRET"));
    strcpy(copies + 160, getenv("SECRET") + 7);
    inner(copies);
}

// The text is made here so that no file has it. It starts two pages into the block.
FRAME void fill_heap(void)
{
    volatile char *block = malloc(3 * 4096);
    for (int i = 0; i < 16; i++)
        block[2 * 4096 + i] = "HEAP\rONLY\rSECRET"[i] + ' ';
}

static void run_on(char *stack)
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    makecontext(&context, hold, 0);
    setcontext(&context);
}

int main(int argc, char **argv)
{
    argument = argv[2];
    fill_heap();
    char *stack = malloc(STACK_SIZE);
    fill_heap();

    pthread_t thread;
    if (strcmp(argv[1], "thread") == 0) {
        pthread_create(&thread, NULL, (void *(*)(void *))hold, NULL);
        wait_forever();
    } else if (strcmp(argv[1], "alternate") == 0) {
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_SIZE}, NULL);
        sigaction(SIGUSR1,
                  &(struct sigaction){.sa_handler = (void (*)(int))hold, .sa_flags = SA_ONSTACK},
                  NULL);
        raise(SIGUSR1);
    } else if (strcmp(argv[1], "coroutine") == 0) {
        run_on(stack);
    } else if (strcmp(argv[1], "argument") == 0) {
        run_on(argv[3]);
    }
    hold();
}
