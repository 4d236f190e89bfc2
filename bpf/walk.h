// The state of one walk up a stack.

#pragma once

#include "platform.h"

#define TRY(call)                     \
    do {                              \
        const enum end end_ = (call); \
        if (end_ != END_NONE)         \
            return end_;              \
    } while (0)

// A read of 1 KiB costs the kernel little more than one of 8. Windows are aligned to their
// size, so none crosses a page.
#define WINDOW_WORDS 128
#define WINDOW_SIZE (WINDOW_WORDS * sizeof(uint64_t))

// A stack goes back and forth between a few pages of tables.
#define RECENT_PAGES 8

struct recent_page {
    struct page_key key;
    struct page page;
};

// What each runtime keeps from one frame to the next.
#define RUNTIME_STATE(NAME, name, ...) struct name##_walk name;
struct runtime_states {
    uint64_t entered; // Bit n: this walk has zeroed the state of runtime n.
    RUNTIMES(RUNTIME_STATE)
};
#undef RUNTIME_STATE

// A profile meets the same few hundred return addresses over and over. Within a revision, a table
// keeps its id, a row that has a rule keeps it, and a rule keeps its index.
#define REMEMBERED_BITS 10

struct remembered_rules {
    struct remembered_rule {
        uint64_t elf_address;
        uint32_t table;
        uint32_t revision;
        uint32_t rule;
    } slots[1 << REMEMBERED_BITS];
};

#define MEMO_BITS 14

// Processors share these with no lock, so the key is stored with the value mixed in.
struct memo {
    uint64_t key_and_value;
    uint64_t value;
};

// A runtime may reserve registers that calls preserve. Only the native walk can recover them, so
// it notes them at the first frame in the mapping's pinning code. A value that is lost is 0.
#define PINNED_REGISTERS 2
struct pinned {
    uint64_t is_noted;
    uint64_t values[PINNED_REGISTERS];
};

// What a walk has seen of the runtime that a program is for.
struct meeting {
    struct mapping mapping; // The first.
    struct pinned pinned;
};

// The state of the program that is adding frames.
struct interpreting {
    struct pinned pinned;
    uint32_t first_frame; // Those before it are of other runtimes.
    uint32_t loop_end;    // An enum end: that of the last turn of a loop.
    uint64_t epoch;       // Memos last as long as this stays the same.

    uint64_t hash; // Of the description so far.
    uint64_t word_count;
    uint64_t text_start; // Of the text that is being added to it.
    uint64_t text_end;
    uint64_t text_next;
    bool is_terminated; // A NUL ends it.
};

struct walk {
    struct registers registers; // Those of the frame in hand.
    uint64_t pac_mask;
    uint64_t tls_base;
    bool exact; // The program counter is not a return address.
    // Rules leave scratch registers as they were in the last exact frame. These were known there.
    uint64_t known_when_exact;
    uint64_t stack_entered_at; // The first stack pointer on the stack in hand, or UINT64_MAX.
    uint64_t sigcontext;       // With SVE: the last that the walk has crossed, or 0.

    // Results of global functions, which can return only one scalar.
    uint64_t word;        // read_word, load_register
    uint64_t cfa;         // find_cfa
    uint32_t rule;        // find_row
    bool row_ends;        // find_row: the address is the last of its row
    uint64_t row_address; // find_row

    // The caller's registers, held back while other locations still refer to the callee's.
    uint64_t staged[MAX_SAVED];

    uint32_t programs_due;      // Bit n: the walk has met a mapping whose runtime has program n.
    uint32_t programs_done;     // Bit n: that has added all of its frames.
    uint32_t interpreted_count; // Of the frames in the `interpreted` map.
    uint32_t runtime;           // The RUNTIME_* whose step or program is running.
    struct meeting met[PROGRAM_COUNT]; // For each program that is due.
    struct interpreting interpreting;
    struct runtime_states runtimes;

    // Neighbouring frames mostly share these.
    struct mapping mapping;
    struct recent_page recent_pages[RECENT_PAGES];
    uint64_t window_address;
    uint64_t window_first; // The lowest address that it holds; UINT64_MAX if it cannot be read.
    uint64_t first_sp;
    uint64_t window[WINDOW_WORDS];

    // These outlast the walk: the ticks that are left of this period, and the one to walk at.
    uint32_t ticks_left;
    uint32_t chosen_tick;

    uint32_t counts[COUNTER_COUNT];
    uint32_t copied_pages;
    uint64_t last_copied_page;
    union {
        struct request request;
        struct step_record explanation;
        struct read_record read;
        struct start_record start;
        struct page_record page;
    };
    struct trace trace;
};

INLINE uint64_t bit(uint32_t number)
{
    return 1ULL << (number & 63);
}

// Zeroing a runtime's state only now spares the many walks that never come to it.
#define ENTER(walk, NAME, name)                            \
    if (!((walk)->runtimes.entered & bit(RUNTIME_##NAME))) \
        (walk)->runtimes.name = (struct name##_walk){0};   \
    (walk)->runtimes.entered |= bit(RUNTIME_##NAME)
