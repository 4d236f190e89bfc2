// Where the caller of generated code is, found by running forward from an address to a return.
//
// Nothing says where such a function starts, and it may break the C ABI: pop its arguments, move
// its return address, or run in its caller's frame. But it has to find its way out from here.

#pragma once

#include "base/range.h"
#include "bpf/rule.h"
#include "code/decoder.h"
#include "code/machine.h"
#include "code/sigreturn.h"

enum way_kind {
    WAY_LOST,   // No path shows anything.
    WAY_JUMPS,  // One jumps to where it cannot be followed, with the frame pointer untouched.
    WAY_RECORD, // One builds a frame record, or takes it down, or jumps back. No more is known.
    WAY_RETURNS,
};

// Values are in terms of the registers at the address.
struct way_out {
    enum way_kind kind;
    struct value return_address;           // From WAY_JUMPS on.
    struct value registers[MAX_REGISTERS]; // The caller's; likewise.
    bool is_sp_exact;        // If not, it is right only in lying above the callee's frame.
    bool has_record;         // The frame pointer is saved beside the return address.
    bool is_by_dispatch;     // See struct dispatch.
    bool may_return_by_jump; // Some path jumps to what a register holds now.
    bool is_call_next; // A call comes before any branch, and any use of the stack or the frame.
    bool calls;        // Some path makes a call before it builds a frame, so it has one already.
};

// Code that an interpreter generates does not return when it is done. It jumps on to what is next,
// and whenever it does, its frame is the same.
struct dispatch {
    uint8_t base;         // It jumps to a word that it loads from where this register points,
    bool jumps_to_result; // or perhaps to what a call has returned,
    struct range loop;    // or into the interpreter's loop, at these addresses of the process.
    struct rule frame;    // Its CFA is a register plus an offset.
};

struct generated_code {
    const struct arch *arch;
    struct decoder *decoder;
    code_reader *read;
    void *context;
    const struct dispatch *dispatch; // May be NULL.
};

// `is_exact` is false for a return address, where only the stack and frame pointers can be trusted.
struct way_out find_way_out(const struct generated_code *code, uint64_t pc, bool is_exact);
