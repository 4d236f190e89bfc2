// A function that uses the frame pointer's register for data, between two whose CFA depends on it.
#include "libc.h"

FRAME int inner(int size)
{
    volatile char array[size];
    array[0] = 0;
    fault();
    return array[0];
}

// clang-format off
#ifdef __x86_64__
ASM_FUNCTION(borrower,
    "push %rbp\n .cfi_adjust_cfa_offset 8\n .cfi_offset rbp, -16\n"
    "mov $0x1234, %ebp\n"
    "call inner\n"
    "pop %rbp\n .cfi_adjust_cfa_offset -8\n .cfi_restore rbp\n"
    "ret\n");
#else
// The two are saved the other way round from a frame record.
ASM_FUNCTION(borrower,
    "stp x30, x29, [sp, #-16]!\n .cfi_adjust_cfa_offset 16\n"
    ".cfi_offset x30, -16\n .cfi_offset x29, -8\n"
    "mov x29, #0x1234\n"
    "bl inner\n"
    "ldp x30, x29, [sp], #16\n .cfi_adjust_cfa_offset -16\n .cfi_restore x30\n .cfi_restore x29\n"
    "ret\n");
#endif
// clang-format on

int borrower(int size);

FRAME static int outer(int size)
{
    volatile char array[size];
    array[0] = 0;
    return borrower(size) + array[0];
}

int main(void)
{
    volatile int size = 50;
    return outer(size);
}
