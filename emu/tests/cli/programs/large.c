// Waits, or with $ABORT set aborts, at a size that the arguments give:
//     deep N         in N frames of recurse
//     threads N      with N threads in all, the others in idle
//     libraries N    below the function `pass` of each of ./lib1.so to ./libN.so
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "ready.h"

static int count;

FRAME void arrive(void)
{
    if (getenv("ABORT"))
        abort();
    announce_and_wait();
}

FRAME void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        arrive();
}

FRAME void *idle(void *unused)
{
    wait_forever();
}

FRAME void enter_library(void)
{
    char path[32];
    snprintf(path, sizeof path, "./lib%d.so", count);
    if (count-- == 0)
        arrive();
    void (*pass)(void (*)(void)) = dlsym(dlopen(path, RTLD_NOW), "pass");
    pass(enter_library);
}

int main(int argc, char **argv)
{
    count = atoi(argv[2]);
    if (strcmp(argv[1], "deep") == 0)
        recurse(count);
    if (strcmp(argv[1], "libraries") == 0)
        enter_library();

    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)sysconf(_SC_THREAD_STACK_MIN));
    while (--count > 0) {
        if (pthread_create(&thread, &small, idle, NULL) != 0)
            return 1;
    }
    arrive();
}
