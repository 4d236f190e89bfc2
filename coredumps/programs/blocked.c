// Threads asleep in the C library's system calls, while the main thread faults.
#include <dirent.h>
#include <poll.h>
#include <string.h>

#include "libc.h"

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, idle = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static int channel[2];

FRAME static void *locker(void *unused)
{
    pthread_mutex_lock(&held);
    return unused;
}

FRAME static void *waiter(void *unused)
{
    pthread_mutex_lock(&idle);
    pthread_cond_wait(&never, &idle);
    return unused;
}

FRAME static void *reader(void *unused)
{
    char byte;
    CHECK(read(channel[0], &byte, 1) == 1);
    return unused;
}

FRAME static void *sleeper(void *unused)
{
    sleep(1000);
    return unused;
}

FRAME static void *poller(void *unused)
{
    poll(NULL, 0, -1);
    return unused;
}

static int count_asleep(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    for (struct dirent *task; (task = readdir(tasks));) {
        char text[300];
        snprintf(text, sizeof text, "/proc/self/task/%s/stat", task->d_name);
        FILE *file = task->d_name[0] == '.' ? NULL : fopen(text, "r");
        if (file) {
            count += fgets(text, sizeof text, file) && strstr(text, ") S ");
            fclose(file);
        }
    }
    closedir(tasks);
    return count;
}

int main(void)
{
    void *(*const functions[])(void *) = {locker, waiter, reader, sleeper, poller};
    CHECK(pipe(channel) == 0 && pthread_mutex_lock(&held) == 0);
    // One at a time, so that none is asleep on a lock that another holds on its way.
    for (int i = 0; i < 5; i++) {
        start_thread(functions[i], NULL, SMALL_STACK);
        while (count_asleep() <= i)
            usleep(1000);
    }
    fault();
}
