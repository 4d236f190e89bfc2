// What the host tells the unwinder of one CPython in one process, and the state of a walk in it.

#pragma once

#include <stdbool.h>

#include "thread_layout.h"

// Where a version keeps what the walk reads: offsets in bytes, and 0 for a field that it lacks.
// scripts/python-layouts takes them from the version's headers, or finds them in _Py_DebugOffsets.
struct python_offsets {
    // PyThreadState
    uint16_t thread_frame;     // The innermost frame, unless the cframe has that.
    uint16_t thread_cframe;    // To 3.12: the innermost evaluation loop's record on the C stack.
    uint16_t thread_root;      // The cframe that ends their list, in the state itself.
    uint16_t thread_stack_top; // 3.11 and 3.12: where the next frame will go.
    uint16_t thread_base;      // From 3.15: the frame that ends their list.
    uint16_t thread_tracing;
    uint16_t thread_id;        // This and the next to 3.11.
    uint16_t holder_below_key; // From the key down to the state that holds the GIL.

    uint16_t cframe_previous;
    uint16_t cframe_frame; // It is at 0 in 3.12.

    // _PyInterpreterFrame, or in 3.10 PyFrameObject
    uint16_t frame_previous;
    uint16_t frame_code;        // It is at 0 from 3.12 on.
    uint16_t frame_instruction; // A pointer, or in 3.10 an `int` index.
    uint16_t frame_owner;
    uint16_t frame_copy;      // Without the GIL: which thread's copy of the bytecode it runs.
    uint16_t frame_is_entry;  // 3.11 has this in place of entry frames.
    uint16_t frame_depth;     // To 3.11: of its stack of values, or -1 while a loop has that.
    uint16_t frame_generator; // This and the next are 3.10's.
    uint16_t frame_state;

    // PyCodeObject
    uint16_t code_size; // Not an offset: what the type says of its objects.
    uint16_t code_name; // The qualified one, from 3.11 on.
    uint16_t code_file;
    uint16_t code_first_line;
    uint16_t code_lines;
    uint16_t code_first_traceable; // This and the rest from 3.11 on.
    uint16_t code_instructions;
    uint16_t code_copies;

    // Any object, a type, bytes and a str
    uint16_t object_type;
    uint16_t object_length; // Of bytes, of a str in characters, and of code in its units.
    uint16_t type_size;
    uint16_t type_flags;
    uint16_t bytes_data;
    uint16_t string_state;
    uint16_t string_kind_bit; // Not an offset: where the bits below start in the state.
    uint16_t ascii_data;
    uint16_t string_data; // Of a compact str that is not ASCII. Any other has a pointer there.
};

// The script checks all of these.
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_C_STACK 3 // And any above.
#define PYTHON_EXECUTING 0
#define PYTHON_CODE_UNIT 2
#define PYTHON_YIELD_VALUE 86 // In 3.11.
#define PYTHON_REFERENCE_TAG 3
#define PYTHON_STRING_KIND 7
#define PYTHON_STRING_COMPACT 8
#define PYTHON_STRING_ASCII 16
#define PYTHON_TYPE_BYTES (1U << 27)
#define PYTHON_TYPE_STRING (1U << 28)

// A function's description has, in order: the minor version; its first line; its name and its file,
// each as the bytes of a character and a text; and its line table. Of a longer table it has only
// this much, followed by the size and the address of the whole.
#define PYTHON_DESCRIBED_LINES 16384

struct python_data {
    struct thread_loads thread; // To its state.
    uint8_t minor_version;

    // If the state is under a key. A Py_tss_t is two ints: whether the key is made, and the key.
    uint32_t key;
    uint64_t key_address;

    // The code with which an evaluation loop fills in the cframe that it has just listed.
    uint64_t opening;
    uint64_t opening_size;

    struct python_offsets offsets;
};

struct python_walk {
    struct python_data data;
    uint64_t frame; // The next to take.
    uint64_t base_frame;
    uint64_t cframe;
    uint64_t root_cframe; // It is no loop's, and in 3.10 it is not even filled in.
    uint64_t outer_cframe;
    uint64_t outer_frame; // The innermost of that.
    uint64_t stack_top;
    uint64_t fallback;  // If the innermost loop is only just starting: the cframe of the next.
    uint64_t last_code; // Recursion gives the same one again and again.
    uint64_t last_description;
    uint64_t code_type; // These three have been seen to be what they should.
    uint64_t string_type;
    uint64_t bytes_type;
    uint32_t is_tracing;
    bool is_past_entry;  // The last frame taken is the one that its loop was called with.
    bool may_pass_throw; // The next is the innermost of an outer loop, or follows one that does.
};
