// Puts the frames of a thread's runtimes among its native ones.

#pragma once

#include "replay/interpreted.h"
#include "replay/stack.h"

// `stack` is what loader_read_trace made of the trace. Each interpreted frame goes before the
// native frame that runs it, and each compiled frame is expanded. Unless the frames of every
// runtime all have a name and a native frame, none is added, and a complete stack ends in a runtime
// error instead. An incomplete stack gains those that are known to be within its reach.
void merge_interpreted(const struct trace *trace, const struct interpreted *interpreted,
                       struct stack *stack);
