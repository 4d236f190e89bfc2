// Three threads asleep in a system call, each at its own depth, while the main thread faults.
#include "nolibc.h"

enum {
    FUTEX_WAIT = 0,
    FUTEX_REQUEUE = 3
};
enum {
    SLEEPERS = 3
};

static struct thread threads[SLEEPERS];
static int arrivals, counted;
static volatile int result;

FRAME static int sleep_forever(void)
{
    return system_call(SYS_futex, (long)&arrivals, FUTEX_WAIT, 0, 0, 0);
}

FRAME static int descend(int depth)
{
    result = depth > 1 ? descend(depth - 1) : sleep_forever();
    return result;
}

FRAME static void first(void)
{
    result = sleep_forever();
}

FRAME static void second(void)
{
    result = descend(1);
}

FRAME static void third(void)
{
    result = descend(3);
}

// A flag would be set before its thread sleeps. Requeueing counts only those already asleep in the
// kernel, and does not wake them.
FRAME static void await_sleepers(void)
{
    for (long asleep = 0; asleep < SLEEPERS;) {
        system_call(SYS_sched_yield, 0, 0, 0, 0, 0);
        asleep +=
            system_call(SYS_futex, (long)&arrivals, FUTEX_REQUEUE, 0, SLEEPERS, (long)&counted);
    }
}

FRAME static int crash(void)
{
    fault();
    return 0;
}

int main(void)
{
    thread_create(&threads[0], first);
    thread_create(&threads[1], second);
    thread_create(&threads[2], third);
    await_sleepers();
    return crash() + 1;
}
