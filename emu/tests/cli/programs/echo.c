// Prints a line for each SIGUSR1, from a second thread, to show that it still runs.
#include <pthread.h>
#include <signal.h>

#include "ready.h"

static sigset_t signals;

static void *answer(void *unused)
{
    for (int number; sigwait(&signals, &number) == 0; fflush(stdout))
        puts("alive");
    return NULL;
}

int main(void)
{
    pthread_t thread;
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_create(&thread, NULL, answer, NULL);
    announce_and_wait();
}
