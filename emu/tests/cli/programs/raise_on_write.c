// Preloaded, this raises SIGNAL at a program's first write to a file.
#define _GNU_SOURCE
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    static int writes;
    if (writes++ == 0)
        raise(SIGNAL);
    return syscall(SYS_pwrite64, descriptor, bytes, size, offset);
}
