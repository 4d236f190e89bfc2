// Unpacks a snapshot into plain files that gdb, or any other tool, can open:
//
//     core
//     sysroot/    the modules and debug files, at the process's paths
//     links/      harmless names for the modules
//     gdbinit     the gdb commands that load all of it
//
// Paths come from strangers. None can lead out of the directory, and none appears in gdbinit.

#pragma once

#include "snapshot/snapshot.h"

#define EXTRACTED_SCRIPT "gdbinit"

// The snapshot is one that core_open made. The directory is made if need be, and must be empty.
MUST_CHECK struct error *extract_snapshot(struct snapshot *snapshot, const char *directory);
