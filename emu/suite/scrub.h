// Wipes a process's arguments and environment from the pages that go into a trimmed core.

#pragma once

#include "snapshot/snapshot.h"

struct scrubber {
    struct snapshot *snapshot;
    struct range original;    // Where the kernel put them.
    struct numbers fragments; // Every 8 bytes in a row of any of them, sorted.
};

// Fails if the snapshot does not say where they are.
MUST_CHECK struct error *scrubber_init(struct scrubber *scrubber, struct snapshot *snapshot);

// Zeroes the originals. In writable memory, it overwrites any copy of 8 or more bytes of one; a
// shorter copy cannot be told from other data. It spares every aligned word there that is an
// address in the process, as return addresses and frame pointers are. `context` is the scrubber.
void scrub_page(void *context, uint64_t address, uint8_t page[MEMORY_PAGE]);

void scrubber_cleanup(struct scrubber *scrubber);
