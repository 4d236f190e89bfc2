// What the host and the unwinder share about V8's code. Its rules are those of sites.

#pragma once

#include <stdbool.h>
#include <stdint.h>

// What a step notes of a frame, for the host to name it by. A note's `code` and `check` are:
//
//   the frame's marker            0, in a frame that V8 marks with a type of its own
//   its function's shared info    v8_identity; this one is untagged, and so even
//   its function                  the low bits of its bytecode, if the heap could not be read
//   0                             0, in compiled code that is entering or leaving its frame
enum v8_action {
    V8_PLAIN, // Nothing.
    // That, if the frame is its own. The `position` is the interpreter's, or else 0.
    V8_BUILTIN,
    // That, with V8_IS_COMPILED in `code`, and v8_stamp as `position`. The site's offset leads from
    // the program counter to a pointer in the code's header. The argument has two more: of the
    // code's data in what that points to, or 0 if it points to the data; and of the number in the
    // data.
    V8_COMPILED,
    // The same with no stamp, if the frame has a function. The host found no object for the code:
    // it is WebAssembly, or the collector was just moving it.
    V8_UNSTAMPED,
};

#define V8_ACTIONS "V8", "V8 builtin", "compiled JavaScript", "V8 code"

#define V8_MARKERS 256 // A marker is even, and less than this.
#define V8_IS_COMPILED (UINT64_C(1) << 63)

// From the frame pointer, on both architectures.
#define V8_MARKER (-8) // A function has its context there.
#define V8_FUNCTION (-16)
#define V8_BYTECODE (-32)
#define V8_BYTECODE_OFFSET (-40)

// An argument has two offsets. Those of a mapping's or a row's rule are of the shared info in a
// function, and of the script in that.
static inline uint16_t v8_argument(uint16_t first, uint16_t second)
{
    return (uint16_t)(second << 8 | (first & 0xff));
}

// The words whose high halves number a function in its script, and a script in its isolate. The
// first is counted from where the script is in the shared info.
#define V8_FUNCTION_NUMBER 16
#define V8_SCRIPT_NUMBER 64

// Tells a function from another that takes the address of its shared info.
static inline uint32_t v8_identity(uint64_t function_word, uint64_t script_word)
{
    return (uint32_t)(script_word >> 32) * 0x9e3779b1 + (uint32_t)(function_word >> 32);
}

// Tells code from what takes its place, which often gets the same addresses for everything. The
// data of optimized code has a number that no other's has. That of baseline code is its bytecode.
static inline uint32_t v8_stamp(uint64_t header, uint64_t number)
{
    return (((uint32_t)header * 0x9e3779b1 + (uint32_t)number) * 0x9e3779b1 +
            (uint32_t)(number >> 32)) *
               2 +
           1;
}

// The `position` of a note that foretells what a copy of the stack will not show: it stands for the
// words of the note that a replay will make.
static inline uint32_t v8_foretold_for(uint64_t function, uint32_t bytecode)
{
    return (uint32_t)function * 0x9e3779b1 + bytecode;
}

// Any other word is a small integer, in its high half.
static inline bool v8_is_object(uint64_t word)
{
    return word & 1;
}

struct v8_walk {
    uint64_t first_fp; // At the first of its frames.
    uint64_t code;     // Of the note for the frame in hand.
    uint32_t position;
    uint32_t check;
    uint16_t offsets; // See v8_argument; 0 if the version is not known.
};
