// The kernel engine: the BPF object behind the real verifier, JIT and helpers, as a perf_event
// program. The embedded one stays loaded for the next engine, until this process ends.

#pragma once

#include "engine/engine.h"

// `object` is a file, or NULL for the embedded one. The engine runs only on the calling thread.
MUST_CHECK struct error *kernel_open(const char *object, const struct arch *arch,
                                     const struct config *config, struct engine **out);
