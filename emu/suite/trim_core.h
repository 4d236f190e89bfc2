// A core with only what unwinding needs, small and harmless enough for git or a bug report.

#pragma once

#include "snapshot/snapshot.h"

// Keeps, in whole pages: the live part of each thread's stack, whatever else replay reads, the
// vDSO, the first page of each module, and the essentials of modules that exist only in memory.
// The arguments and the environment are scrubbed. The snapshot is one that core_open made.
MUST_CHECK struct error *trim_core(struct snapshot *snapshot, struct source **out);
