// Handing a case over: out of one project into a bundle, and out of that into another.
//
// Both take an opened case, so every blob has been checked before anything is written.

#pragma once

#include "suite/input.h"

// testdata/ARCH/NAME.json: where the case belongs in a project. The caller frees it.
char *handover_path(const struct input *input);

// Writes a bundle of a case that is not in one.
MUST_CHECK struct error *handover_export(struct input *input, const char *path,
                                         enum if_exists if_exists);

// Adds a bundled case's blobs to the store, and only then writes the case, byte for byte.
MUST_CHECK struct error *handover_import(struct input *input, struct store *store, const char *path,
                                         enum if_exists if_exists);
