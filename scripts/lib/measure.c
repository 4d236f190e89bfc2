// measure RUNS COMMAND... [';' COMMAND...]...: runs the commands in turn, that many times. Prints
// for each its median processor time in milliseconds, and its highest peak of memory in KiB.

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_COMMANDS 4
#define MAX_RUNS 1000

// A command that could not do its work would be quick for nothing.
static struct rusage run(char *const *command)
{
    const pid_t child = fork();
    if (child == 0) {
        const int nowhere = open("/dev/null", O_WRONLY);
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
        execvp(command[0], command);
        _exit(127);
    }
    int status = 0;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) != child || status != 0) {
        fprintf(stderr, "measure: %s ended with wait status %#x\n", command[0], status);
        exit(2);
    }
    // Helpers that it has not waited for, such as perf's addr2line, did its work too.
    for (struct rusage orphan; wait4(-1, NULL, 0, &orphan) > 0;) {
        timeradd(&usage.ru_utime, &orphan.ru_utime, &usage.ru_utime);
        timeradd(&usage.ru_stime, &orphan.ru_stime, &usage.ru_stime);
    }
    return usage;
}

static double milliseconds(struct timeval time)
{
    return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    const size_t runs = argc > 2 ? strtoul(argv[1], NULL, 10) : 0;
    if (runs == 0 || runs > MAX_RUNS)
        return 2;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    char **commands[MAX_COMMANDS] = {argv + 2};
    size_t count = 1;
    for (char **word = argv + 2; *word; word++) {
        if (strcmp(*word, ";") == 0 && count < MAX_COMMANDS) {
            *word = NULL;
            commands[count++] = word + 1;
        }
    }

    static double times[MAX_COMMANDS][MAX_RUNS];
    long peaks[MAX_COMMANDS] = {0};
    for (size_t i = 0; i < runs * count; i++) {
        const struct rusage usage = run(commands[i % count]);
        times[i % count][i / count] = milliseconds(usage.ru_utime) + milliseconds(usage.ru_stime);
        peaks[i % count] = usage.ru_maxrss > peaks[i % count] ? usage.ru_maxrss : peaks[i % count];
    }
    for (size_t i = 0; i < count; i++) {
        qsort(times[i], runs, sizeof(double), compare);
        printf("%.2f %ld%c", times[i][runs / 2], peaks[i], i + 1 < count ? ' ' : '\n');
    }
    return 0;
}
