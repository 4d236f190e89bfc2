// The moment in execve when a process has the new program's mappings, but still the old one's saved
// registers. A sample taken then has no user stack, and unwinding it would make one up.
//
// No event marks its end. It is over once a sample is in user code or has another program counter,
// once code is mapped after the vDSO, which the kernel maps last, or a while after the vDSO.

#pragma once

#include "profile/event.h"

// Zeroed, it is over.
struct changeover {
    bool is_on;
    uint64_t old_pc;    // That of its first sample; 0 before.
    uint64_t loaded_at; // When the vDSO was mapped; 0 before.
};

// For each of the process's mappings and execs.
void changeover_follow(struct changeover *changeover, const struct event *event);

// For each of its samples: whether the user registers may be the old program's.
bool changeover_holds(struct changeover *changeover, uint64_t time, bool is_in_kernel, uint64_t pc);
