// What has been read from a descriptor and not yet taken. Bytes that were taken can be kept in
// place for a while, which saves a reader who must hold them back from copying them.

#pragma once

#include "base/error.h"
#include "base/range.h"
#include "base/vector.h"

// Small enough to stay in the processor's cache.
#define WINDOW_PIECE (32 * MEMORY_PAGE)

// Zeroed, it is empty.
struct window {
    struct buffer bytes;
    size_t start; // Of the next byte.

    uint64_t age;
    uint64_t pinned_until; // The age at which the bytes may be overwritten.
    struct VECTOR_OF(struct old_bytes) old;
    size_t old_size; // Their memory.
};

void window_cleanup(struct window *window);

static inline size_t window_waiting(const struct window *window)
{
    return window->bytes.count - window->start;
}

// Reads until `size` bytes are waiting, or the input ends. Those that are not pinned may move.
MUST_CHECK struct error *window_fill(struct window *window, int descriptor, size_t size);

// Makes its bytes stay where they are until it has aged twice.
static inline void window_pin(struct window *window)
{
    window->pinned_until = window->age + 2;
}

void window_age(struct window *window);
