// The x86-64 half of nolibc.h.
#pragma once

enum {
    SYS_rt_sigaction = 13,
    SYS_sched_yield = 24,
    SYS_getpid = 39,
    SYS_kill = 62,
    SYS_futex = 202,
};

INLINE long system_call(long number, long a, long b, long c, long d, long e)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8)
                     : "rcx", "r11", "memory");
    return number;
}

// clang-format off
ASM_FUNCTION(_start,
    ".cfi_undefined rip\n"
    "xor %ebp, %ebp\n"
    "call main\n"
    "mov %eax, %edi\n"
    "mov $231, %eax\n" // exit_group
    "syscall\n");

// Without CLONE_PARENT_SETTID the kernel ignores the third argument, and the child inherits it.
ASM_FUNCTION(clone_thread,
    "mov $56, %eax\n" // clone
    "syscall\n"
    "test %eax, %eax\n"
    "jz thread_start\n"
    "ret\n");

ASM_FUNCTION(thread_start,
    ".cfi_undefined rip\n"
    "xor %ebp, %ebp\n"
    "call *%rdx\n"
    "ud2\n");

// A handler returns here with rsp at the kernel's struct ucontext, whose registers start at byte
// 40. The offsets are two-byte LEB128, so that one form fits them all.
__asm__(
    ".macro cfi_in_context register, slot\n"
    // DW_CFA_expression: DW_OP_breg7 (rsp) + offset
    ".cfi_escape 0x10, \\register, 3, 0x77, (40 + 8 * \\slot) | 0x80, (40 + 8 * \\slot) >> 7\n"
    ".endm\n"

    ".pushsection .text\n"
    ".cfi_startproc simple\n"
    ".cfi_signal_frame\n"
    // DW_CFA_def_cfa_expression: DW_OP_breg7 (rsp) + 160; DW_OP_deref
    ".cfi_escape 0x0f, 4, 0x77, 0xa0, 0x01, 0x06\n"
    "cfi_in_context 8, 0;   cfi_in_context 9, 1;   cfi_in_context 10, 2\n" // r8, r9, r10
    "cfi_in_context 11, 3;  cfi_in_context 12, 4;  cfi_in_context 13, 5\n" // r11, r12, r13
    "cfi_in_context 14, 6;  cfi_in_context 15, 7;  cfi_in_context 5, 8\n"  // r14, r15, rdi
    "cfi_in_context 4, 9;   cfi_in_context 6, 10;  cfi_in_context 3, 11\n" // rsi, rbp, rbx
    "cfi_in_context 1, 12;  cfi_in_context 0, 13;  cfi_in_context 2, 14\n" // rdx, rax, rcx
    "cfi_in_context 7, 15;  cfi_in_context 16, 16\n"                       // rsp, rip
    // Unwinders look up a return address minus 1, so the CFI starts a byte early.
    "nop\n"
    ".type signal_return, %function\n"
    "signal_return:\n"
    "mov $15, %rax\n" // rt_sigreturn
    "syscall\n"
    ".cfi_endproc\n"
    ".size signal_return, . - signal_return\n"
    ".popsection\n");
// clang-format on

void signal_return(void);

// The x86-64 kernel has no trampoline of its own to offer.
enum {
    SA_RESTORER = 0x04000000
};
#define SIGNAL_RETURN .flags = SA_RESTORER, .restorer = signal_return
