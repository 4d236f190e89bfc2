// interrupted SECONDS: reads the clock for that long, 30 frames deep, and prints for how many
// microseconds it was interrupted, and then how many of processor time it was charged.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// In nanoseconds. A longer gap is another process's turn.
#define SHORTEST_INTERRUPT 1000
#define LONGEST_INTERRUPT 300000

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

// NOLINTNEXTLINE(misc-no-recursion): it makes the stack.
__attribute__((noinline)) static int64_t sum_gaps(int32_t depth, int64_t duration)
{
    volatile int64_t sum = depth ? sum_gaps(depth - 1, duration) : 0;
    int64_t last = read_clock(CLOCK_MONOTONIC);
    for (const int64_t end = last + duration; !depth && last < end;) {
        const int64_t now = read_clock(CLOCK_MONOTONIC);
        if (now - last >= SHORTEST_INTERRUPT && now - last <= LONGEST_INTERRUPT)
            sum += now - last;
        last = now;
    }
    return sum;
}

int main(int argc, char **argv)
{
    const int64_t gaps = sum_gaps(24, argc > 1 ? strtol(argv[1], NULL, 10) * 1000000000 : 0);
    printf("%" PRId64 " %" PRId64 "\n", gaps / 1000, read_clock(CLOCK_PROCESS_CPUTIME_ID) / 1000);
    return 0;
}
