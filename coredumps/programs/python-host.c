// Runs libpython as the python command does. Keys for thread-specific data are taken first, so that
// CPython's is not among those that glibc keeps in the thread's own structure.

#include <pthread.h>

#define KEYS_TAKEN 40

int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
    for (int i = 0; i < KEYS_TAKEN; i++)
        pthread_key_create(&(pthread_key_t){0}, NULL);
    return Py_BytesMain(argc, argv);
}

// Neither Debian nor conda-forge builds CPython for musl. One built for glibc runs there, given the
// few of glibc's own names that it uses.
#ifndef __GLIBC__

#include <fcntl.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define AS(type, name, parameters, call) \
    type name parameters                 \
    {                                    \
        return call;                     \
    }
#define VARIADIC_AS(name, parameters, call) \
    int name parameters                     \
    {                                       \
        va_list rest;                       \
        va_start(rest, format);             \
        const int result = call;            \
        va_end(rest);                       \
        return result;                      \
    }
#define NEVER_CALLED(name) \
    void name(void)        \
    {                      \
        abort();           \
    }

// clang-format off
AS(int, __finite, (double x), isfinite(x))
AS(int, __isinf, (double x), isinf(x))
AS(int, __isnan, (double x), isnan(x))
AS(void *, __memcpy_chk, (void *to, void *from, size_t size), memcpy(to, from, size))
AS(void *, __memmove_chk, (void *to, void *from, size_t size), memmove(to, from, size))
AS(char *, __strcpy_chk, (char *to, char *from), strcpy(to, from))
AS(void *, __rawmemchr, (void *bytes, int byte), memchr(bytes, byte, PTRDIFF_MAX))
AS(int, __open64_2, (char *path, int flags), open(path, flags))
AS(char *, __realpath_chk, (char *path, char *out), realpath(path, out))
AS(int, __vfprintf_chk, (FILE *file, int flag, char *format, va_list rest), vfprintf(file, format, rest))
AS(int, __vsnprintf_chk, (char *out, size_t size, int flag, size_t room, char *format, va_list rest),
   vsnprintf(out, size, format, rest))
VARIADIC_AS(__fprintf_chk, (FILE *file, int flag, char *format, ...), vfprintf(file, format, rest))
VARIADIC_AS(__sprintf_chk, (char *out, int flag, size_t room, char *format, ...), vsprintf(out, format, rest))
VARIADIC_AS(__snprintf_chk, (char *out, size_t size, int flag, size_t room, char *format, ...),
            vsnprintf(out, size, format, rest))
NEVER_CALLED(__isinff)
NEVER_CALLED(__printf_chk)
NEVER_CALLED(__sched_cpualloc)
NEVER_CALLED(__sched_cpufree)
// clang-format on

#endif
