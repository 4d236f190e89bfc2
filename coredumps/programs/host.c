// Loads the library that is named after it, and faults in a call back from there.
//   DELETED   the library is unlinked once it is loaded
//   MEMFD     it is loaded from a copy in a memfd
//   BETWEEN   it must have landed between this program's segments
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "libc.h"

extern char __executable_start[];

FRAME static void callback(void)
{
    fault();
}

FRAME static void *load(const char *program)
{
    char path[300];
    snprintf(path, sizeof path, "%s.so", program);
#ifdef MEMFD
    const int copy = memfd_create("plugin", 0);
    CHECK(sendfile(copy, open(path, O_RDONLY), NULL, 1 << 30) > 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
#endif
    void *library = dlopen(path, RTLD_LAZY);
    CHECK(library);
#ifdef DELETED
    CHECK(unlink(path) == 0);
#endif
    return library;
}

int main(int count, char **arguments)
{
    CHECK(count == 1);
    void (*call)(void (*)(void)) = dlsym(load(arguments[0]), "library_call");
#ifdef BETWEEN
    CHECK(__executable_start < (char *)call && (char *)call < (char *)callback);
#endif
    call(callback);
}
