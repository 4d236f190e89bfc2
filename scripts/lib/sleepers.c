// sleepers THREADS DEPTH MAPPINGS: makes that many threads, itself included, that wait at the end
// of DEPTH calls, and that many more mappings. Then it prints "ready".

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_barrier_t all_there;
static long depth;

// NOLINTNEXTLINE(misc-no-recursion): it makes the stack.
__attribute__((noipa)) static void descend(long left)
{
    if (left > 1) {
        descend(left - 1);
        return;
    }
    if (pthread_barrier_wait(&all_there) == PTHREAD_BARRIER_SERIAL_THREAD) {
        puts("ready");
        fflush(stdout);
    }
    pause();
}

static void *start(void *result)
{
    descend(depth);
    return result;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    const long threads = strtol(argv[1], NULL, 10);
    depth = strtol(argv[2], NULL, 10);
    // Neighbours that differ in their access are not merged.
    for (long i = strtol(argv[3], NULL, 10); i > 0; i--) {
        if (mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
            MAP_FAILED)
            return 1;
    }
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)sysconf(_SC_THREAD_STACK_MIN) + 32768);
    pthread_barrier_init(&all_there, NULL, (unsigned)threads);
    for (long i = 1; i < threads; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, start, NULL) != 0)
            return 1;
    }
    return start(NULL) != NULL;
}
