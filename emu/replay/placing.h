// Works out which native frame runs each group of an interpreter's frames.
//
// Where it can, the unwinder gives an address on the C stack. That holds in the unnamed parts of a
// stripped interpreter too. Otherwise loops are counted from the bottom of the stack, since at the
// top a frame may be waiting for its loop to start, or a loop may have finished its last frame.

#pragma once

#include "replay/stack.h"

#define NO_HOLDER SIZE_MAX

// Frames of one runtime that one native frame runs. Only the last can have an anchor.
struct group {
    const struct interpreted_frame *first;
    const struct interpreted_frame *last;
    size_t holder; // The index of that native frame. The group is left out if it has none.
};

// From a native frame's stack pointer to its caller's. It must have one.
uint64_t trace_frame_size(const struct trace_frame *frame);

// How far above the frame's stack pointer the address of a group's anchor is.
uint64_t anchor_distance(const struct group *group, const struct trace_frame *frame);

// Whether the native frames alone show that no runtime has frames of its own on a stack.
bool stack_is_only_native(const struct stack *native);

// Places the groups of one interpreter, which come leaf first. `runtime` is that of its innermost
// native frame. Gives END_NONE, or a runtime error if its frames and its loops do not match.
enum end place_groups(const struct trace *trace, const struct stack *native,
                      struct runtime *runtime, struct group *groups, size_t count);
