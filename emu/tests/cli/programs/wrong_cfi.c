// main > outer > liar, three times. At the labels bad_1 and bad_2, liar's unwind data is 16 bytes
// short, and leads to a decoy return address. With -DHONEST it is right.
#include "bare.h"

#ifdef __x86_64__
#define ENTER "lea decoy+1(%rip), %rax\n push %rax\n .cfi_adjust_cfa_offset 8\n"
#define GROW "sub $16, %rsp\n"
#define PLANT "mov %rax, -8(%rsp)\n"
#define SHRINK "add $16, %rsp\n"
#define LEAVE "pop %rax\n .cfi_adjust_cfa_offset -8\n ret\n"
#else
#define ENTER "str x30, [sp, #-16]!\n .cfi_adjust_cfa_offset 16\n .cfi_offset x30, -16\n"
#define PLANT "adr x0, decoy+4\n"
#define GROW "str x0, [sp, #-16]!\n"
#define SHRINK "add sp, sp, #16\n"
#define LEAVE "ldr x30, [sp], #16\n .cfi_adjust_cfa_offset -16\n .cfi_restore x30\n ret\n"
#endif

#ifdef HONEST
#define DIRECTIVE ".cfi_adjust_cfa_offset 16\n"
#else
#define DIRECTIVE ".cfi_adjust_cfa_offset 0\n"
#endif

void liar(void);
ASSEMBLY_FUNCTION(liar, ENTER PLANT ".cfi_remember_state\n" GROW DIRECTIVE "bad_1: nop\n"
                                    "bad_2: " SHRINK ".cfi_restore_state\n" LEAVE);
ASSEMBLY_FUNCTION(decoy, "nop\n ret\n");

FRAME void outer(void)
{
    liar();
}

int main(void)
{
    for (int i = 0; i < 3; i++)
        outer();
}
