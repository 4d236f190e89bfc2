// A parent that takes a signal as vfork returns. The child shares its stack, so on x86-64 vfork
// keeps its return address in a register, and has no frame at all.
#include "libc.h"

FRAME static void spawn(int size)
{
    volatile char array[size];
    array[0] = 0;
    if (vfork() == 0) {
        kill(getppid(), SIGABRT);
        _exit(array[0]);
    }
    pause(); // On arm64, musl's vfork is a fork, and does not wait.
}

int main(void)
{
    volatile int size = 50;
    spawn(size);
}
