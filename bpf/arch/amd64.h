// What the unwinder knows of x86-64. arm64.h defines the same names.

#pragma once

#include "../memory.h"
#include "amd64_abi.h"
#include "calls.h"

#define REGISTERS AMD64_REGISTERS
#define RESULT AMD64_RESULT
#define SP AMD64_SP
#define FP AMD64_FP
#define PC AMD64_PC
#define CALLEE_SAVED AMD64_CALLEE_SAVED
#define FRAMELESS_KEEPS 0     // Every call uses the stack.
#define RECORD_IS_AT_TOP true // A frame record is the highest thing in its frame.
#define FIRST_PINNED 14       // r14 and r15
#define HAS_VG false
#define SIGCONTEXT_OFFSET AMD64_SIGCONTEXT_OFFSET

#define call_at_end_of amd64_call_at_end_of

#define ON_TARGET(amd64, arm64) (amd64) // Picks what a runtime does differently on each.

#define PT_REGS_WORDS 21
#define PT_REGS_CS 17
#define USER64_CS 0x33

struct thread_struct {
    uint64_t fsbase;
} KERNEL_STRUCT;

INLINE uint64_t thread_tls_base(const struct thread_struct *thread)
{
    return thread->fsbase;
}

INLINE uint64_t thread_vg(const struct thread_struct *thread)
{
    (void)thread;
    return 0;
}

INLINE bool in_user64_mode(const uint64_t *pt_regs)
{
    return (pt_regs[PT_REGS_CS] & 0xffff) == USER64_CS;
}

// For a program counter outside all code: did a call put it there, and not a `ret` to garbage?
// The psABI (3.2.2) has rsp + 8 a multiple of 16 on entry to a function, so rsp is one after `ret`.
INLINE bool arrived_by_call(struct walk *walk)
{
    const uint64_t sp = walk->registers.value[SP];
    // A direct one leads there through a tail call or the PLT.
    return sp % 16 == 8 && read_word(walk, sp) && read_word(walk, walk->word - 8) &&
           call_at_end_of(walk->word) != CALL_NONE;
}
