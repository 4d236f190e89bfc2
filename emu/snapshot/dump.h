// A core of a running process, taken without harming it.

#pragma once

#include <sys/types.h>

#include "snapshot/snapshot.h"

// Stops every thread, writes a core to a scratch file, lets the process run on, and opens the core.
// The kernel itself releases the process if this one dies first, with no signal lost or added.
MUST_CHECK struct error *dump_process(pid_t pid, struct finder *finder, struct snapshot **out);
