// What the unwinder knows of arm64. amd64.h defines the same names.

#pragma once

#include "../memory.h"
#include "arm64_abi.h"
#include "calls.h"

#define REGISTERS ARM64_REGISTERS
#define RESULT ARM64_RESULT
#define SP ARM64_SP
#define FP ARM64_FP
#define PC ARM64_PC
#define CALLEE_SAVED (ARM64_CALLEE_SAVED | 1ULL << REGISTER_VG)
#define FRAMELESS_KEEPS 0xfe00 // x9 to x15, which pass nothing and which no PLT uses.
#define RECORD_IS_AT_TOP false // A frame record can be anywhere in its frame.
#define FIRST_PINNED 27        // x27 and x28
#define HAS_VG true
#define SIGCONTEXT_OFFSET ARM64_SIGCONTEXT_OFFSET

#define call_at_end_of arm64_call_at_end_of

#define ON_TARGET(amd64, arm64) (arm64) // Picks what a runtime does differently on each.

#define PT_REGS_WORDS 34
#define PT_REGS_PSTATE 33
#define PSTATE_MODE 0x1f // All clear for AArch64 at EL0.

struct thread_struct {
    struct {
        uint64_t tp_value;
    } KERNEL_STRUCT uw;
    uint64_t others[10]; // See struct task_struct.
    uint32_t vl[2];      // The vector length in bytes, out of streaming mode and in it; 0 for none.
} KERNEL_STRUCT;

INLINE uint64_t thread_tls_base(const struct thread_struct *thread)
{
    return thread->uw.tp_value;
}

// 0 if it is not known. Only the processor knows whether a running thread is in streaming mode.
INLINE uint64_t thread_vg(const struct thread_struct *thread)
{
    const uint32_t length = thread->vl[0];
    const uint32_t streaming_length = thread->vl[1];
    return streaming_length && streaming_length != length ? 0 : length / 8;
}

INLINE bool in_user64_mode(const uint64_t *pt_regs)
{
    return (pt_regs[PT_REGS_PSTATE] & PSTATE_MODE) == 0;
}

INLINE bool register_holds(struct walk *walk, uint32_t number, uint64_t value)
{
    return load_register(walk, number) == END_NONE && walk->word == value;
}

// For a program counter outside all code: did a call put it there, so that the link register is
// its return address? After a `ret` to garbage the two are equal; after a jump it is stale.
INLINE bool arrived_by_call(struct walk *walk)
{
    const uint64_t pc = walk->registers.value[PC];
    if (load_register(walk, ARM64_LR) != END_NONE || walk->word == pc ||
        !read_word(walk, walk->word - 8))
        return false;

    const enum call_kind call = call_at_end_of(walk->word);
    if (call == CALL_INDIRECT && register_holds(walk, (uint32_t)(walk->word >> 37) & 31, pc))
        return true;
    // Tail calls and PLT entries jump through x16 or x17.
    return call != CALL_NONE && (register_holds(walk, 16, pc) || register_holds(walk, 17, pc));
}
