// Goes through much of a C library, for sweep. The argument is how many rounds to run.

#include <dirent.h>
#include <fnmatch.h>
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <search.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

static volatile double sink;
static jmp_buf back;

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void use_text(int round)
{
    char line[256];
    char word[32];
    wchar_t wide[32];
    int number = 0;
    double real = 0;
    snprintf(line, sizeof line, "%d %-8s %#x %5.2f %e %c %p", round, "text", round, round / 3.0,
             round * 1e10, 'c', (void *)line);
    sscanf(line, "%d %31s %*x %lf", &number, word, &real);
    swprintf(wide, 32, L"%d %s", number, word);
    sink = strtod("12.5e3", NULL) + (double)strtol("0x7f", NULL, 0) + (double)wcslen(wide);
    sink = (strstr(line, "xt") != NULL) + (double)strspn(line, "0123456789") +
           fnmatch("*t?xt*", line, 0);
}

static void use_containers(int round)
{
    char *words[12];
    void *tree = NULL;
    for (int i = 0; i < 12; i++) {
        words[i] = realloc(calloc(1, 8), 16 + (size_t)(i * round) % 300);
        snprintf(words[i], 16, "%x", (i * 7919 + round) % 1009);
    }
    qsort(words, 12, sizeof *words, compare);
    for (int i = 0; i < 12; i++)
        tsearch(words[i], &tree, compare_keys);
    for (int i = 0; i < 12; i++)
        tdelete(words[i], &tree, compare_keys);
    for (int i = 0; i < 12; i++)
        free(words[i]);
}

static void use_patterns(void)
{
    regex_t pattern;
    regmatch_t matches[2];
    regcomp(&pattern, "(a|b)+c[0-9]", REG_EXTENDED);
    sink = regexec(&pattern, "xabac7", 2, matches, 0);
    regfree(&pattern);
}

static void use_system(int round)
{
    char text[64];
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof text, "%F %T %a", gmtime_r(&now.tv_sec, &parts));
    FILE *file = tmpfile();
    fputs(text, file);
    rewind(file);
    sink = fgets(text, sizeof text, file) != NULL;
    fclose(file);
    DIR *directory = opendir("/");
    sink = readdir(directory) != NULL;
    closedir(directory);
    sink = sin(round * 1e6) + pow(round, 1.5) + exp(round % 9) + atan2(round, 3) +
           tgamma(round % 5 + 0.5);
}

static void on_signal(int number)
{
    use_text(number);
}

static void *in_thread(void *argument)
{
    use_containers(3);
    return argument;
}

__attribute__((noinline)) static void jump_back(void)
{
    longjmp(back, 1);
}

static void use_control(void)
{
    pthread_t thread;
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    if (!setjmp(back))
        jump_back();
    if (pthread_create(&thread, NULL, in_thread, NULL) == 0)
        pthread_join(thread, NULL);
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    for (int round = 1; round <= (argc > 1 ? atoi(argv[1]) : 1); round++) {
        use_text(round);
        use_containers(round);
        use_patterns();
        use_system(round);
        use_control();
    }
    return 0;
}
