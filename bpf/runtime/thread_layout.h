// How the unwinder finds a value that each thread has of its own.

#pragma once

#include <stdint.h>

#define MAX_THREAD_LOADS 4

// Starting from the thread pointer: add an offset and load a word, `count` times.
struct thread_loads {
    uint32_t count;
    int32_t offsets[MAX_THREAD_LOADS];
};
