// Every instruction of a function that has two early exits, described by nested
// DW_CFA_remember_state and DW_CFA_restore_state. It is called once for each way out.
#include "park.h"

// clang-format off
#ifdef __x86_64__
ASM_FUNCTION(exits,
    "push %rbp\n .cfi_adjust_cfa_offset 8\n .cfi_offset rbp, -16\n"
    "sub $32, %rsp\n .cfi_adjust_cfa_offset 32\n"
    "mov %edi, %ebp\n"
    "cmp $1, %edi\n"
    "ja 2f\n"
    ".cfi_remember_state\n"
    "lea 32(%rsp), %rsp\n .cfi_adjust_cfa_offset -32\n"
    "je 1f\n"
    ".cfi_remember_state\n"
    "pop %rbp\n .cfi_adjust_cfa_offset -8\n .cfi_restore rbp\n"
    "ret\n"
    "1: .cfi_restore_state\n"
    "pop %rbp\n .cfi_adjust_cfa_offset -8\n .cfi_restore rbp\n"
    "ret\n"
    "2: .cfi_restore_state\n"
    "add $32, %rsp\n .cfi_adjust_cfa_offset -32\n"
    "pop %rbp\n .cfi_adjust_cfa_offset -8\n .cfi_restore rbp\n"
    "ret\n");
#else
ASM_FUNCTION(exits,
    "str x30, [sp, #-16]!\n .cfi_adjust_cfa_offset 16\n .cfi_offset x30, -16\n"
    "sub sp, sp, #32\n .cfi_adjust_cfa_offset 32\n"
    "mov x30, #0\n"
    "cmp w0, #1\n"
    "b.hi 2f\n"
    ".cfi_remember_state\n"
    "add sp, sp, #32\n .cfi_adjust_cfa_offset -32\n"
    "b.eq 1f\n"
    ".cfi_remember_state\n"
    "ldr x30, [sp], #16\n .cfi_adjust_cfa_offset -16\n .cfi_restore x30\n"
    "ret\n"
    "1: .cfi_restore_state\n"
    "ldr x30, [sp], #16\n .cfi_adjust_cfa_offset -16\n .cfi_restore x30\n"
    "ret\n"
    "2: .cfi_restore_state\n"
    "add sp, sp, #32\n .cfi_adjust_cfa_offset -32\n"
    "ldr x30, [sp], #16\n .cfi_adjust_cfa_offset -16\n .cfi_restore x30\n"
    "ret\n");
#endif
// clang-format on

void exits(unsigned way);

FRAME static void caller(void)
{
    exits(0);
    exits(1);
    exits(2);
}

int main(void)
{
    park_threads(caller, 42);
}
