// What a trimmed core keeps for an adapter.
//
// Our own unwinder says which words it used. Of an adapter we know only what it read, which may be
// whole pages. So what it read is filtered as a stack is, and a word that the filter would drop is
// kept only if the adapter gives another stack without it. Code and constants are kept as they are.

#pragma once

#include "adapter/walker.h"

struct adapter_reads {
    struct ranges used;     // To be kept as they are.
    struct ranges filtered; // Their addresses and small integers are to be kept.
};

void adapter_reads_cleanup(struct adapter_reads *reads);

// Appends to `out`. `threads` stand for the snapshot's own, and the regions that have any of
// `stacks` count as stacks. `kept` is normalized, and will be kept in any case.
MUST_CHECK struct error *list_adapter_reads(struct space *space, struct walker_options options,
                                            const struct thread *threads,
                                            const struct ranges *stacks, const struct ranges *kept,
                                            struct adapter_reads *out);
