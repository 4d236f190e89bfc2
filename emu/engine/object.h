// The unwinder as BPF object files, embedded in the program.

#pragma once

#include "base/arch.h"
#include "base/reader.h"

// The object that unwinds a target architecture's stacks.
struct reader embedded_object(const struct arch *arch);
