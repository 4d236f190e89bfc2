// interrupted SECONDS: reads the clock for that long, 30 frames deep. Prints the microseconds that
// it lost to interrupts, plus those of processor time that its parent used meanwhile.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// In nanoseconds. A longer gap is another process's turn.
#define SHORTEST_INTERRUPT 1000
#define LONGEST_INTERRUPT 300000

#define SETTLING_MICROSECONDS 200000 // For a profiler to load its tables.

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
    clockid_t parent;
    if (argc != 2 || clock_getcpuclockid(getppid(), &parent) != 0)
        return 2;
    const int64_t duration = strtol(argv[1], NULL, 10) * 1000000000;
    usleep(duration ? SETTLING_MICROSECONDS : 0);
    const int64_t before = read_clock(parent);
    const int64_t gaps = sum_gaps(24, duration);
    printf("%" PRId64 "\n", (gaps + read_clock(parent) - before) / 1000);
    return 0;
}
