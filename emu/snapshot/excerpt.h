// The memory of a process of which only a few pieces were recorded, such as the top of a stack.

#pragma once

#include "snapshot/snapshot.h"

struct piece {
    struct range range;
    const uint8_t *bytes; // Borrowed.
};

struct pieces VECTOR_OF(struct piece);

// What is in no piece comes from `beneath`, or else from the mapped file, unless the process could
// have written to it since; generated code is taken to last. With no pieces, the excerpt is of the
// present, and all of `beneath` counts.
struct excerpt {
    struct memory memory;
    const struct snapshot *snapshot;
    struct pieces pieces;   // Borrowed.
    struct memory *beneath; // Owned; may be NULL.
};

// Becomes the snapshot's memory.
struct excerpt *excerpt_new(struct snapshot *snapshot);
