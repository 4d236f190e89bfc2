// A walk's input: the registers that it started from and the memory that it read. That is enough
// to replay one sample of a profile, or to make a core of it.

#pragma once

#include "bpf/protocol.h"
#include "replay/merge.h"
#include "snapshot/excerpt.h"

struct walk_input {
    struct space *process; // For its regions and modules.
    const struct start_state *start;
    const struct pieces *memory;
    const struct interpreted *interpreted; // See replay_from.
};

// Makes and opens a core of the one thread whose walk gave `stack`. The rest of each page that a
// piece lies in is zeros.
MUST_CHECK struct error *walk_input_to_core(const struct walk_input *input,
                                            const struct stack *stack, struct space **out);
