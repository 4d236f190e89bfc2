// Writes a snapshot as an ELF core that gdb and eu-stack open too.

#pragma once

#include "snapshot/snapshot.h"

// Writes every thread and region to a scratch file, and opens that under `name`. Of the memory it
// holds only `kept`: normalized ranges of whole pages, less those that the snapshot cannot read.
// The rest is absent. Vector registers and the command line are never written.
MUST_CHECK struct error *core_write(struct snapshot *snapshot, const struct ranges *kept,
                                    const char *name, struct source **out);
