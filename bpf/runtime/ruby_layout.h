// What the host tells the unwinder of one Ruby in one process, and the state of a walk in it.

#pragma once

#include <stdbool.h>

#include "thread_layout.h"

// Where a version keeps what the walk reads: offsets in bytes, and 0 for a field that it lacks.
// scripts/ruby-layouts takes them from the version's headers.
struct ruby_offsets {
    // rb_execution_context_t, which a thread or a fiber has
    uint16_t context_stack;
    uint16_t context_stack_size;
    uint16_t context_frame;
    uint16_t context_tag;

    // rb_control_frame_t
    uint16_t frame_size;
    uint16_t frame_pc;
    uint16_t frame_iseq;
    uint16_t frame_environment;

    // An instruction sequence, and its body
    uint16_t iseq_body;
    uint16_t body_type;
    uint16_t body_size;
    uint16_t body_instructions;
    uint16_t body_path;
    uint16_t body_base_label;
    uint16_t body_label;
    uint16_t body_lines;
    uint16_t body_line_count;
    uint16_t body_line_index;
    uint16_t body_parent;
    uint16_t body_local_iseq;
    uint16_t line_size; // Of an entry, which starts with its line.

    // A method entry, its definition, and the special variables that may stand in for it
    uint16_t method_definition;
    uint16_t method_owner;
    uint16_t definition_id;
    uint16_t variables_method;
    uint16_t last_operator; // Not an offset. An ID above it has a scope in its low bits.

    // A class. 3.1 has its name in a table of variables, and 3.2 in an array that a shape indexes.
    uint16_t class_extension; // To 3.1: a pointer to the rest. The offsets below are within that.
    uint16_t class_variables;
    uint16_t class_name;
    uint16_t class_attached;
    uint16_t class_is_named; // In bits: whether the name is permanent.
    uint16_t singleton_flag; // Not an offset.
    uint16_t table_bound;
    uint16_t table_entries;
    uint16_t shape_size;
    uint16_t shape_name;
    uint16_t shape_count;
    uint16_t shape_parent;

    uint16_t string_embedded; // To 3.1 this is where the length would be, and the flags have that.
};

// The script checks all of these.
#define RUBY_TYPE_MASK 0x1f
#define RUBY_CLASS 2
#define RUBY_MODULE 3
#define RUBY_STRING 5
#define RUBY_ARRAY 7
#define RUBY_INTERNAL_MASK 0xf01f // The type of an internal object.
#define RUBY_VARIABLES 0x201a
#define RUBY_METHOD_ENTRY 0x601a
#define RUBY_ISEQ 0x701a
#define RUBY_STORAGE_FLAG (1U << 13) // A string is not embedded, or an array is.
#define RUBY_STRING_LENGTH_SHIFT 14
#define RUBY_STRING_LENGTH_MASK 31
#define RUBY_LENGTH 16 // This and the next three are offsets.
#define RUBY_STRING_POINTER 24
#define RUBY_ARRAY_EMBEDDED 16
#define RUBY_ARRAY_POINTER 32
#define RUBY_SHAPE_SHIFT 32
#define RUBY_ID_SCOPE_BITS 4
#define RUBY_ISEQ_METHOD 1
#define RUBY_ISEQ_RESCUE 4 // An ensure clause is between these two.
#define RUBY_ISEQ_EVAL 6

// The flags of a frame, which its environment starts with
#define RUBY_FRAME_KIND 0x7fff0001
#define RUBY_FRAME_METHOD 0x11110001
#define RUBY_FRAME_BLOCK 0x22220001
#define RUBY_FRAME_CLASS 0x33330001
#define RUBY_FRAME_TOP 0x44440001
#define RUBY_FRAME_C_METHOD 0x55550001
#define RUBY_FRAME_C_BLOCK 0x66660001
#define RUBY_FRAME_EVAL 0x77770001
#define RUBY_FRAME_RESCUE 0x78880001
#define RUBY_FRAME_DUMMY 0x79990001
#define RUBY_FRAME_LOCAL 0x2   // The environment is a method's, and not within another.
#define RUBY_FRAME_FINISH 0x20 // Its loop returns with it.

// The names of IDs are in an array of arrays, with a string and a symbol for each.
#define RUBY_IDS_A_PART 512

// A function's description has, in order: an enum ruby_owner; that one's name; its label, the end
// of that label which names a method, and its path. The last two are empty for a method in C.
enum ruby_owner {
    RUBY_NO_OWNER,
    RUBY_OF_INSTANCES,
    RUBY_OF_MODULE, // It is a singleton method.
};

struct ruby_data {
    struct thread_loads thread; // To its execution context.
    bool merges_clauses;        // A rescue clause is no frame of its own, and an eval has no label.
    bool fills_frames_late;
    uint64_t ids; // The address of the variable that has that array.
    uint64_t shapes;
    uint64_t name_id; // To 3.2: those of the variables that a class has these in.
    uint64_t attached_id;
    struct ruby_offsets offsets;
};

struct ruby_walk {
    struct ruby_data data;
    uint64_t frame; // The next to take.
    uint64_t end;
    uint64_t last_iseq; // Recursion gives the same two again and again.
    uint64_t last_method;
    uint64_t last_description;
    uint32_t line; // Of the frame in hand, or of the rescue clause that it is running.
    bool is_in_rescue;
    bool has_frames;

    // Of the search in hand: for a method entry, a label, or a variable of a class.
    uint64_t cursor;
    uint64_t sought;
    uint64_t left;
};
