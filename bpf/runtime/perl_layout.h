// What the host tells the unwinder of one Perl in one process, and the state of a walk in it.

#pragma once

#include <stdbool.h>

#include "thread_layout.h"

// The interpreter's variables that the walk starts from.
enum perl_variable {
    PERL_OP,
    PERL_STATEMENT,
    PERL_STACK,
    PERL_HANDLER, // The innermost JMPENV, which starts with the address of the next.
    PERL_VARIABLE_COUNT,
};

// Where a version keeps what the walk reads: offsets in bytes, and 0 for a field that it lacks.
// scripts/perl-layouts takes them from the version's headers.
struct perl_offsets {
    // A stack of contexts. Code that C calls back gets another, which leads to the one before.
    uint16_t stack_contexts;
    uint16_t stack_previous;
    uint16_t stack_top;
    uint16_t stack_top_call; // The last context that is a call: of a sub, an eval or a format.
    uint16_t stack_type;

    // A context, which starts with its type
    uint16_t context_size;
    uint16_t context_statement; // That of its caller.
    uint16_t context_return;    // The op to return to; 0 if its loop returns with it.
    uint16_t context_previous_call;
    uint16_t context_sub;
    uint16_t context_format;

    // An op, and the kind that starts a statement
    uint16_t op_next;
    uint16_t op_sibling; // Or else its parent.
    uint16_t op_function;
    uint16_t op_target; // Of one that was optimized away: its type before that.
    uint16_t op_bits;   // Its type and flags.
    uint16_t op_first_child;
    uint16_t statement_line;
    uint16_t statement_file; // With threads it is a text, and else a glob.
    uint16_t statement_serial;

    // A value, which starts with its body; and the bodies of a sub, a glob and a package
    uint16_t value_flags;
    uint16_t glob_slots;
    uint16_t slots_glob; // The one that they were first of.
    uint16_t sub_flags;
    uint16_t sub_glob; // Or else its name.
    uint16_t sub_package;
    uint16_t sub_root;
    uint16_t glob_name;
    uint16_t glob_package;
    uint16_t package_name;
    uint16_t package_name_count; // If it is not 0, there is an array of names.

    // Not offsets: types of ops.
    uint16_t next_statement;
    uint16_t go_to;
    uint16_t scope;
    uint16_t leaving[4];
};

// The script checks all of these.
#define PERL_CONTEXT_TYPE 0xf
#define PERL_SORT_BLOCK 0
#define PERL_SUB 9
#define PERL_FORMAT 10
#define PERL_EVAL 11
#define PERL_DEFER 13
#define PERL_SUB_IS_OF_C 0x10 // C keeps the context for many calls.
#define PERL_SUB_IS_OF_PATTERN 0x40
#define PERL_SUB_IS_FAKE 0x80 // A block in a pattern, of the sub that has the pattern.
#define PERL_EVAL_IS_BLOCK 0x40
#define PERL_EVAL_IS_TRY 0x80
#define PERL_SORT_STACK 3
#define PERL_DESTROY_STACK 6
#define PERL_OP_TYPE 0x1ff
#define PERL_OP_HAS_SIBLING (1U << 14)
#define PERL_OP_HAS_CHILDREN (1U << 18)
#define PERL_VALUE_TYPE 0xff
#define PERL_CODE_VALUE 13
#define PERL_FORMAT_VALUE 14
#define PERL_HAS_NAMES 0x02000000
#define PERL_SUB_IS_NAMED 0x8000 // It has a name in place of a glob.
#define PERL_SUB_IS_LEXICAL 0x10000
#define PERL_KEY_LENGTH 4 // A name is a hash key: this offset, the next, then a NUL and its flags.
#define PERL_KEY_TEXT 8
#define PERL_KEY_IS_UTF8 1

// A function's description has, in order: an enum perl_code; for a sub, the keys of its package and
// of itself, from their texts to their flags; and its file, which in a glob's name follows "_<".
enum perl_code {
    PERL_TOP_LEVEL,
    PERL_IN_EVAL,
    PERL_IN_SUB,
    PERL_IN_LEXICAL_SUB,
};

struct perl_data {
    // With threads: to its interpreter, which is under a key. Otherwise the count is 0.
    struct thread_loads thread;
    uint32_t key;
    uint64_t key_address;
    uint64_t variables[PERL_VARIABLE_COUNT]; // Offsets in the interpreter, or else addresses.
    struct perl_offsets offsets;
};

#define PERL_DEEPEST_OP 128

struct perl_walk {
    struct perl_data data;
    uint64_t stack;
    uint64_t contexts;
    int64_t index;        // Of the next call on that stack, or -1.
    int64_t next_context; // Of any type.
    uint64_t handler;
    bool has_no_idle_loop; // See ANCHOR_NO_IDLE_LOOP.

    // Where the next frame is: its statement, and there either its op or the op after that.
    uint64_t statement;
    uint64_t op;
    bool is_leaf;
    bool is_at_goto;

    uint64_t last_sub; // Recursion gives the same two again and again.
    uint64_t last_statement;
    uint64_t last_description;

    // Of the search for a line: the op in hand, and the line so far at each level down to it.
    uint64_t cursor;
    uint64_t depth;
    bool is_climbing;
    uint32_t lines[PERL_DEEPEST_OP];
};
