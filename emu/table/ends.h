// The names and explanations of the ways that a walk ends, from the list in bpf/outcomes.h.

#pragma once

#include "bpf/outcomes.h"

// "complete", or the error's name.
const char *end_name(enum end end);

// For errors only.
const char *end_cause(enum end end);
const char *end_cure(enum end end);

// END_NONE if no error has that name.
enum end error_named(const char *name);

const char *counter_name(enum counter counter);
