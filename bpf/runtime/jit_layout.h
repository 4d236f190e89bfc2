// What the host and the unwinder share about generated code. Its rules are those of sites.

#pragma once

#include <stdbool.h>
#include <stdint.h>

#define JIT_ACTIONS "generated code"

// When a site's own rule holds. At other times, the frame pointer is followed.
enum site_condition {
    SITE_ALWAYS,
    SITE_IF_SP_IS_EXACT, // It counts on the stack pointer, in a frame that has a frame record.
    SITE_IF_FRAMELESS,   // There is a return address at the stack pointer plus `top`.
    // The same, or always if `top` is -1, for code that goes on as an interpreter's loop does.
    SITE_IF_IN_LOOP,
};

struct jit_walk {
    // The number of frames in the trace when the last of them has a stack pointer that may be too
    // low, because a frame pointer led to it.
    uint32_t inexact_sp_at;
    int32_t offset; // These two are of the site in hand.
    uint32_t stamp;
    bool gives_exact_sp; // The rule for the frame in hand does.
    bool is_in_loop;     // It is that of a site with SITE_IF_IN_LOOP.
};
