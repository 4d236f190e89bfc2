// A module with only what any unwinder needs for some stacks.

#pragma once

#include "replay/stack.h"

// Keeps headers, notes, unwind data and symbols; and of the code, the entry stub, the trampolines,
// and each function on the stacks that has no unwind data. Only that last part depends on the
// stacks, so most modules trim to the same bytes for every case.
MUST_CHECK struct error *trim_module(struct module *module, const struct stacks *stacks,
                                     struct source **out);

// Appends the file offsets that trimming would keep, normalized.
MUST_CHECK struct error *list_essentials(struct module *module, const struct stacks *stacks,
                                         struct ranges *out);
