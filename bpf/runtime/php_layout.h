// What the host tells the unwinder of one PHP in one process, and the state of a walk in it.

#pragma once

#include <stdbool.h>
#include <stdint.h>

// Where a version keeps what the walk reads, as offsets in bytes. scripts/php-layouts takes them
// from the version's headers.
struct php_offsets {
    // executor_globals
    uint16_t globals_frame;
    uint16_t globals_fiber;
    uint16_t globals_throwing; // Three opcodes that a frame runs while an exception leaves it.
    uint16_t globals_thrower;  // The opcode that it ran before those.
    uint16_t fiber_bottom;

    // zend_execute_data
    uint16_t frame_opcode;
    uint16_t frame_function;
    uint16_t frame_generator;
    uint16_t frame_object;
    uint16_t frame_flags;
    uint16_t frame_previous;

    // zend_function
    uint16_t function_name;
    uint16_t function_class;
    uint16_t function_opcodes; // This and the next three are only of PHP code.
    uint16_t function_opcode_count;
    uint16_t function_file;
    uint16_t function_first_line;
    uint16_t class_name;

    uint16_t opcode_size;
    uint16_t opcode_line;
    uint16_t generator_frame;
    uint16_t generator_flags;
    uint16_t generator_delegate; // The one that it yields from.
    uint16_t string_length;
    uint16_t string_text;
};

// The script checks all of these. A function starts with its type.
#define PHP_INTERNAL_FUNCTION 1
#define PHP_USER_FUNCTION 2
#define PHP_EVAL_CODE 4
#define PHP_IS_OBJECT 8         // In the lowest byte of a frame's flags.
#define PHP_CALL_TOP (1U << 17) // Its loop returns with it.
#define PHP_CALL_GENERATOR (1U << 24)
#define PHP_IS_RUNNING 1
#define PHP_THROWING_OPCODES 3

// A function's description has, in order: its type, the names of its class and of itself, its file
// and its first line.

struct php_data {
    uint64_t globals;
    struct php_offsets offsets;
};

struct php_walk {
    struct php_data data;
    uint64_t frame; // The next to take.
    uint64_t fiber_bottom;
    uint64_t last_function; // Recursion gives the same one again and again.
    uint64_t last_description;
    bool has_frames;
    bool is_outside_fiber;

    // Of the generators that yield from the one that runs.
    uint64_t generator;
    uint32_t generator_count;   // Of those that are left.
    uint32_t next_generator_at; // Among the interpreted frames.
};
