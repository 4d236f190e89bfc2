// A signal at a function's first instruction. The byte before it belongs to a function with
// another frame size, so taking 1 from this address gives a wrong name and a wrong rule.
#include "libc.h"

// clang-format off
#ifdef __x86_64__
ASM_FUNCTION(neighbour, "sub $40, %rsp\n .cfi_adjust_cfa_offset 40\n"
                        "ud2\n .balign 4\n");
ASM_FUNCTION(illegal, "ud2\n");
#else
ASM_FUNCTION(neighbour, "str x30, [sp, #-48]!\n .cfi_adjust_cfa_offset 48\n .cfi_offset x30, -48\n"
                        "udf #0\n");
ASM_FUNCTION(illegal, "udf #0\n");
#endif
// clang-format on

void illegal(void);

FRAME static void handler(int number)
{
    (void)number;
    fault();
}

FRAME static void caller(void)
{
    illegal();
}

int main(void)
{
    handle(SIGILL, handler, 0);
    caller();
}
