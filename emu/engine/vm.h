// The vm engine: the BPF object itself, interpreted. It needs no privilege, and shows what clang's
// BPF back end made of the unwinder.

#pragma once

#include "engine/engine.h"

// `object` is a file, or NULL for the embedded one.
MUST_CHECK struct error *vm_open(const char *object, const struct arch *arch,
                                 const struct config *config, struct engine **out);
