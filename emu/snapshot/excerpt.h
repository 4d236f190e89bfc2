// The memory of a process of which only a few pieces were recorded, such as the top of a stack.

#pragma once

#include "snapshot/snapshot.h"

struct piece {
    struct range range;
    const uint8_t *bytes; // Borrowed.
};

// What is in no piece comes from `beneath`. Without that, it comes from the mapped file, unless the
// process could have written to it.
struct excerpt {
    struct memory memory;
    const struct snapshot *snapshot;
    struct VECTOR_OF(struct piece) pieces;
    struct memory *beneath; // Owned; may be NULL.
};

// Becomes the snapshot's memory.
struct excerpt *excerpt_new(struct snapshot *snapshot);
