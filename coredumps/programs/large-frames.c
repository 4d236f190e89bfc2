// Frames whose sizes overflow 15 bits, 16 bits, and 16 bits counted in words.
#include <sys/resource.h>

#include "libc.h"

FRAME static void crash(void)
{
    fault();
}

#define WITH_FRAME(size, call)          \
    FRAME static int frame_##size(void) \
    {                                   \
        volatile char locals[size];     \
        locals[0] = 1;                  \
        call;                           \
        return locals[0];               \
    }

WITH_FRAME(40000, crash())
WITH_FRAME(70000, frame_40000())
WITH_FRAME(600000, frame_70000())

int main(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_STACK, &limit) == 0);
    limit.rlim_cur = 1024 * 1024;
    CHECK(setrlimit(RLIMIT_STACK, &limit) == 0);
    return frame_600000();
}
