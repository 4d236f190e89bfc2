// For scripts/bench: threads that each take a random path through 512 functions with frames of
// many sizes, and wait at the end of it. Then it aborts.

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define THREADS 200
#define DEPTH 128
#define FUNCTIONS 512
#define STACK_SIZE (128 << 10)

typedef uint64_t step(uint64_t seed, int depth);

static step *const steps[FUNCTIONS];
static pthread_barrier_t all_arrived;

static uint64_t wait_at_end(void)
{
    pthread_barrier_wait(&all_arrived);
    return (uint64_t)pause();
}

// Numbers are in octal.
// clang-format off
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) \
                         EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define ALL(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) SIXTY_FOUR(X, 02) SIXTY_FOUR(X, 03) \
               SIXTY_FOUR(X, 04) SIXTY_FOUR(X, 05) SIXTY_FOUR(X, 06) SIXTY_FOUR(X, 07)
// clang-format on

// Every eighth has an array of variable length, and so a frame pointer.
#define DEFINE(n)                                                                     \
    static uint64_t step_##n(uint64_t seed, int depth)                                \
    {                                                                                 \
        volatile uint64_t locals[(n) % 8 ? 1 + (n) % 19 : 1 + depth % 19];            \
        locals[0] = n;                                                                \
        const uint64_t next = seed * 6364136223846793005 + 1442695040888963407;       \
        const uint64_t result =                                                       \
            depth ? steps[(next >> 40) % FUNCTIONS](next, depth - 1) : wait_at_end(); \
        return result + locals[0] + ((n)&1 ? seed : 0) + ((n)&2 ? next ^ result : 0); \
    }
#define NAME(n) step_##n,

ALL(DEFINE)
static step *const steps[FUNCTIONS] = {ALL(NAME)};

static void *run(void *seed)
{
    return (void *)steps[0]((uintptr_t)seed, DEPTH);
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_barrier_init(&all_arrived, NULL, THREADS + 1);
    for (uintptr_t i = 0; i < THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, run, (void *)i) != 0)
            return 1;
    }
    pthread_barrier_wait(&all_arrived);
    abort();
}
