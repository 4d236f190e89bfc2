// The exec window: the time in execve when a process has given up the old program, but still has
// its saved registers. A sample taken then has no user stack, and unwinding it would make one up.
//
// The kernel maps the vDSO last, and no event says when it has set the registers after that. So the
// program counter has to tell. Where both programs have code at it, the sample is given up.

#pragma once

#include "samples/event.h"
#include "symbols/kernel_names.h"

// Zeroed, the window is closed.
struct exec_window {
    bool is_open;
    uint64_t old_pc;    // That of its first sample; 0 before.
    uint64_t loaded_at; // When the vDSO was mapped; 0 before.
    struct ranges old_code;
    struct ranges new_code;
};

void exec_window_cleanup(struct exec_window *window);

// Opens a window at an exec event. Takes over the ranges, which are those of the old program's code
// as far as they are known.
struct exec_window exec_window_begin(struct ranges old_code);

// Tells the window of a mapping that the process has made.
void exec_window_map(struct exec_window *window, uint64_t time, const struct map_event *map);

// How a sample's stack ends if it has no user frames: END_COMPLETE if its registers are the old
// program's, and END_NO_USER_STATE if they may be. END_NONE if it is to be unwound. It must be
// asked about each sample in turn, with its user registers' `pc`, and the first that is not in the
// window closes it.
enum end exec_window_end(struct exec_window *window, uint64_t time, uint64_t pc,
                         struct kernel_stack kernel);
