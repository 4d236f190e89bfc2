// Each architecture's part of the decoder. `out` is zeroed, apart from its address.

#pragma once

#include <capstone/capstone.h>

#include "base/reader.h"
#include "code/instruction.h"

// From Capstone's account of an instruction, and of the registers that it writes.
void lift_amd64(const cs_insn *decoded, const uint16_t *written, size_t written_count,
                struct instruction *out);

// Capstone 4 lacks much of AVX-512 and gets the lengths of some wrong, and it lacks a few other
// recent instructions. Returns whether this is one of those.
bool lift_amd64_extension(struct reader code, struct instruction *out);

// Capstone 4 knows no pointer authentication, atomics or SVE, but arm64's encoding is regular
// enough to be read by groups.
void lift_arm64(uint32_t word, struct instruction *out);
