// What the host tells the unwinder about one address in generated code.

#pragma once

#include <stdint.h>

// Generated code is replaced without notice, so its first bytes are part of the key.
struct site_key {
    uint32_t pid;
    uint32_t is_exact;
    uint64_t address; // As a frame has it.
    uint64_t code;    // The 8 bytes at the program counter; 0 if they cannot be read.
};

// When a site's own rule holds. At other times, the frame pointer is followed.
enum site_condition {
    SITE_ALWAYS,
    SITE_IF_SP_IS_EXACT, // It counts on the stack pointer, in a frame that has a frame record.
    SITE_IF_FRAMELESS,   // There is a return address at the stack pointer plus `top`.
};

struct site {
    uint32_t rule;
    uint32_t chain_rule; // The rule that follows the frame pointer.
    int32_t top;
    uint16_t condition;
    uint16_t gives_exact_sp; // `rule` does. Otherwise the caller's stack pointer may be higher.
};
