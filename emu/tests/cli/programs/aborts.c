// Aborts in main > interrupted > (signal) > handler, while another thread spins in spin.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "ready.h"

static volatile int is_spinning;

FRAME void *spin(void *unused)
{
    for (;;)
        is_spinning = 1;
}

FRAME void handler(int number)
{
    abort();
}

FRAME void interrupted(void)
{
#ifdef OTHER_BUILD
    __asm__(".rept 32; nop; .endr");
#endif
    *(volatile int *)8 = 0;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, spin, NULL);
    while (!is_spinning)
        continue;
    signal(SIGSEGV, handler);
    interrupted();
}
