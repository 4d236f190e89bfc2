// Cases that opentelemetry-ebpf-profiler ("otel") has written: the names that they use and
// corewind's do not, and how they spell the same stack.

#pragma once

#include "suite/text_stack.h"

// Whether otel has an error of this name.
bool otel_has_error(const char *name);

// Whether this is otel's name for a runtime.
bool otel_has_runtime(const char *name);

// otel's name for the runtime that a frame's source file identifies, or NULL. A file that any
// runtime could name, such as "<string>" or "", identifies none.
const char *otel_runtime_for_source(const char *file);

// Our name for one of otel's runtimes.
const char *otel_our_name(const char *name);

// If a line stands for frames that otel left out, what they were; else NULL.
const char *otel_omission(const char *line);

// Whether a thread as otel spells it is the one that we spell so. `runtime` may be NULL.
bool otel_agrees(const char *runtime, const struct strings *theirs, const struct strings *ours);
