// Four threads, each waiting somewhere else: in pause, on a condition, in a signal handler, and in
// a function that the C library called back.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "ready.h"

static pthread_barrier_t arrived;

FRAME void *wait_on_condition(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_barrier_wait(&arrived);
    pthread_mutex_lock(&mutex);
    for (;;)
        pthread_cond_wait(&never, &mutex);
}

FRAME void handler(int number)
{
    pthread_barrier_wait(&arrived);
    wait_forever();
}

FRAME void *wait_in_handler(void *unused)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    return NULL;
}

FRAME int compare(const void *a, const void *b)
{
    pthread_barrier_wait(&arrived);
    wait_forever();
    return 0;
}

FRAME void *wait_in_callback(void *unused)
{
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof *numbers, compare);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&arrived, NULL, 4);
    pthread_create(&thread, NULL, wait_on_condition, NULL);
    pthread_create(&thread, NULL, wait_in_handler, NULL);
    pthread_create(&thread, NULL, wait_in_callback, NULL);
    pthread_barrier_wait(&arrived);
    announce_and_wait();
}
