// busy MILLISECONDS [DEPTH [BYTES]]: uses that much processor time at the end of a chain of calls,
// below a frame with BYTES of locals. Built with -DFAMILY, so do a thread and a forked child.

#include <alloca.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa)) static

static long milliseconds;
static long depth;
static long bytes;

static long time_used(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

FUNCTION void spin(void)
{
    for (const long end = time_used() + milliseconds; time_used() < end;) {
        for (volatile int i = 0; i < 20000; i++) {
        }
    }
}

FUNCTION void descend(long left)
{
    if (left > 1)
        descend(left - 1);
    else
        spin();
}

FUNCTION void *work(void *result)
{
    volatile char *locals = alloca((size_t)bytes + 1);
    locals[0] = 0;
    descend(depth);
    return result;
}

int main(int argc, char **argv)
{
    milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    depth = argc > 2 ? strtol(argv[2], NULL, 10) : 2;
    bytes = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
#ifdef FAMILY
    pthread_t thread;
    if (fork() == 0)
        _exit(work(NULL) != NULL);
    if (pthread_create(&thread, NULL, work, NULL) != 0 || pthread_join(thread, NULL) != 0)
        return 1;
    wait(NULL);
#endif
    return work(NULL) != NULL;
}
