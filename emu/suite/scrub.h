// Wipes a process's arguments and environment from the pages that go into a trimmed core.

#pragma once

#include "snapshot/snapshot.h"

// Shorter strings are wiped only where the kernel put them: a copy cannot be told from other data.
#define SCRUB_SHORTEST_COPY 8

struct scrubber {
    struct snapshot *snapshot;
    struct range original; // Where the kernel put them.
    struct buffer strings;
    struct hash_map by_start; // A string's first bytes -> 1 + index of the first such in `secrets`.
    struct VECTOR_OF(struct secret) secrets;
};

// Fails if the snapshot does not say where they are.
MUST_CHECK struct error *scrubber_init(struct scrubber *scrubber, struct snapshot *snapshot);

// Zeroes the originals, and in writable memory any copy of an argument, a variable or its value.
// `context` is the scrubber.
void scrub_page(void *context, uint64_t address, uint8_t page[MEMORY_PAGE]);

void scrubber_cleanup(struct scrubber *scrubber);
