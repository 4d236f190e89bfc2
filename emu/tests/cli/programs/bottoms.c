// Crashes above one kind of stack bottom, which its last argument names.
#include <pthread.h>
#include <string.h>

#include "ready.h"

FRAME void *crash(void *nowhere)
{
    *(volatile int *)nowhere = 0;
    return NULL;
}

#ifdef CONSTRUCTOR
__attribute__((constructor)) FRAME void construct(void)
{
    crash(NULL);
}
#else
int main(int argc, char **argv)
{
    pthread_t thread;
    if (strcmp(argv[argc - 1], "thread") == 0) {
        pthread_create(&thread, NULL, crash, NULL);
        pthread_join(thread, NULL);
    }
#ifdef __aarch64__
    if (strcmp(argv[argc - 1], "zero-link") == 0)
        __asm__ volatile("mov x30, #0; b crash");
#endif
    crash(NULL);
    return 0;
}
#endif
