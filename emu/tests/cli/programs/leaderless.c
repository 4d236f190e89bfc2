// The main thread exits, and leaves one other, which waits in survivor.
#include <pthread.h>

#include "ready.h"

FRAME void *survivor(void *unused)
{
    announce_and_wait();
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, survivor, NULL);
    pthread_exit(NULL);
}
