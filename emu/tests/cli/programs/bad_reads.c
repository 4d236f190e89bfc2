// Preloaded, this fails each pread of the file $BAD_FILE from number $BAD_FROM on: with EIO, or
// with $CUT_SHORT as if the file had ended. If it never gets that far, it says so on exit.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int calls;

ssize_t pread(int descriptor, void *bytes, size_t size, off_t offset)
{
    struct stat bad, given;
    if (stat(getenv("BAD_FILE"), &bad) != 0 || fstat(descriptor, &given) != 0 ||
        bad.st_ino != given.st_ino || ++calls < atoi(getenv("BAD_FROM")))
        return syscall(SYS_pread64, descriptor, bytes, size, offset);
    errno = EIO;
    return getenv("CUT_SHORT") ? 0 : -1;
}

__attribute__((destructor)) static void report(void)
{
    if (calls < atoi(getenv("BAD_FROM")))
        fputs("no read failed\n", stderr);
}
