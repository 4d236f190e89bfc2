// Unwind tables as the unwinder reads them: pages of 4-byte rows that point at interned rules.

#pragma once

#include <stdint.h>

// A page covers 16 KiB of a module's addresses. A row holds the offset in the page at which it
// starts, above the index of its rule, so rows sort as plain integers. A page's first row is at
// offset 0, and a row lasts until the next.
#define PAGE_BITS 14
#define PAGE_SPAN (1U << PAGE_BITS)
#define RULE_BITS (32 - PAGE_BITS)
#define MAX_RULES (1U << RULE_BITS)

static inline uint32_t row_pack(uint32_t offset, uint32_t rule)
{
    return offset << RULE_BITS | rule;
}

static inline uint32_t row_offset(uint32_t row)
{
    return row >> RULE_BITS;
}

static inline uint32_t row_rule(uint32_t row)
{
    return row & (MAX_RULES - 1);
}

// Registers go by their DWARF numbers; the program counter follows the last of them.
#define MAX_REGISTERS 33
#define BASE_CFA 0xff // In place of a register: the canonical frame address.

enum location_kind {
    LOCATION_UNDEFINED,   // The caller's value is lost.
    LOCATION_UNSUPPORTED, // Lost to us: the unwind data says what no other kind can.
    LOCATION_VALUE,       // base + offset
    LOCATION_SLOT,        // [base + offset]
};

// Where the caller's value of one register is.
struct location {
    uint8_t target;
    uint8_t kind;
    uint8_t base;
    uint8_t unused;
    int32_t offset;
};

enum cfa_kind {
    CFA_REGISTER, // base + offset
    CFA_DEREF,    // [base + index * scale + offset] + addend; no index when scale is 0
    CFA_PLT,      // base + offset, and 8 more once pc % 16 reaches addend
};

struct cfa {
    uint8_t kind;
    uint8_t base;
    uint8_t index;
    uint8_t scale;
    int32_t offset;
    int32_t addend;
};

enum rule_kind {
    RULE_GAP,       // No unwind data, and the host has not yet looked at the code. Always rule 0.
    RULE_STOP,      // The walk ends here, for the reason in `end`.
    RULE_STEP,      // The rest of the rule leads to the caller.
    RULE_GO,        // The same, once the walk has followed the switch of stacks in `go`.
    RULE_GENERATED, // The rule depends on the code that is there now: see runtime/jit.h.
};

enum rule_flag {
    // The caller was interrupted, not calling: its program counter is exact.
    RULE_INTERRUPTS = 1 << 0,
    // The stack pointer is at the kernel's signal frame, which holds all the caller's registers.
    RULE_SIGCONTEXT = 1 << 1,
    // The row starts where functions return to although no call precedes it.
    RULE_RETURNED_TO = 1 << 2,
    // Just after clone, parent and child run the same code. The child has the result 0, and no
    // caller.
    RULE_AFTER_CLONE = 1 << 3,
    // The caller's frame may be on another stack, at any address.
    RULE_CHANGES_STACK = 1 << 4,
};

enum rule_source {
    SOURCE_NONE,
    SOURCE_EH_FRAME,
    SOURCE_DEBUG_FRAME,
    SOURCE_CODE,
    SOURCE_GOPCLNTAB,
    SOURCE_FRAME_POINTER,
};

// What a frame of Go's runtime does to the stack pointer. runtime/go.h tells the story.
enum go_action {
    GO_SCHEDULE,     // Nothing, but the goroutine that started this system stack is gone.
    GO_TO_SAVED,     // To the registers that the goroutine saved, if it is still this thread's.
    GO_TO_GOROUTINE, // To this function's frame on the goroutine's stack.
    GO_TO_SYSTEM,    // To this function's frame on the system stack.
};

struct go_switch {
    uint16_t action;
    uint16_t curg_offset; // Of the current goroutine in the runtime's m; it moves between versions.
};

// Room for arm64's x19 to x29 and its stack pointer.
#define MAX_SAVED 12

// How to get from a frame to its caller. Unless `saved` lists them, callee-saved registers keep
// their values and the caller's stack pointer is the CFA. Unused bytes are zero.
struct rule {
    uint8_t kind;
    uint8_t flags;
    uint8_t end;
    uint8_t saved_count;
    uint8_t source; // For people only.
    uint8_t reason; // For people only: why the rule is unsupported.
    // Set in the map only: the return address and all saved registers are in slots at the CFA, and
    // the stack pointer is not among them.
    uint8_t is_plain;
    uint8_t unused;
    struct go_switch go;
    struct cfa cfa;
    struct location return_address;
    struct location saved[MAX_SAVED]; // Sorted by target.
};
