// go:build cgo

#include <pthread.h>
#include <unistd.h>

#include "_cgo_export.h"

// With an array of variable length, the frame is found through a register that Go overwrites.
__attribute__((noinline)) void call_back(int depth)
{
    volatile char scratch[depth + 1];
    scratch[0] = 1;
    calledBack(depth * scratch[0]);
}

static void *new_thread(void *unused)
{
    call_back(0);
    return unused;
}

void call_back_from_new_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, new_thread, NULL);
}

void wait_in_c(void)
{
    for (;;)
        pause();
}
