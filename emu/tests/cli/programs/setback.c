// Preloaded, this counts the calls that change a file system. At number $KILL_AT the program is
// killed, and from number $FULL_FROM on the disk is full. The write in question is half done.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_due(void)
{
    static int calls;
    return ++calls >= atoi(getenv("KILL_AT") ?: getenv("FULL_FROM"));
}

static int set_back(void)
{
    if (getenv("KILL_AT"))
        raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

#define UNLESS_DUE(...) (is_due() ? set_back() : (int)syscall(__VA_ARGS__))

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    const bool fails = is_due();
    const ssize_t put = syscall(SYS_pwrite64, descriptor, bytes, fails ? size / 2 : size, offset);
    return fails ? set_back() : put;
}

int fsync(int descriptor)
{
    return UNLESS_DUE(SYS_fsync, descriptor);
}

int mkdir(const char *path, mode_t mode)
{
    return UNLESS_DUE(SYS_mkdirat, AT_FDCWD, path, mode);
}

int linkat(int from_directory, const char *from, int to_directory, const char *to, int flags)
{
    return UNLESS_DUE(SYS_linkat, from_directory, from, to_directory, to, flags);
}

int renameat2(int from_directory, const char *from, int to_directory, const char *to,
              unsigned flags)
{
    return UNLESS_DUE(SYS_renameat2, from_directory, from, to_directory, to, flags);
}
