// What the test programs share: telling the harness that they have arrived, and staying there.
#pragma once

#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

// A function that keeps its own frame and its own name.
#define FRAME __attribute__((noipa))

static inline __attribute__((always_inline)) void wait_forever(void)
{
    for (;;)
        pause();
}

static inline __attribute__((always_inline)) void announce_and_wait(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // Under Yama, only ancestors may trace otherwise.
    puts("ready");
    fflush(stdout);
    wait_forever();
}
