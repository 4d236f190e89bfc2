// The two frames of OpenSSL's x86-64 assembly, written anew. Each aligns the stack pointer and
// keeps the old one in the frame: at a fixed offset, as its hashes do, or after an array whose
// length is in a register, as its Montgomery multiplication does.
#include "park.h"

// clang-format off
#define ENTER "mov %rsp, %rax\n .cfi_def_cfa_register rax\n" \
              "push %rbx\n .cfi_offset rbx, -16\n"           \
              "push %rbp\n .cfi_offset rbp, -24\n"           \
              "sub $200, %rsp\n"                             \
              "and $-64, %rsp\n"
#define LEAVE ".cfi_def_cfa rsi, 8\n"                        \
              "mov -16(%rsi), %rbp\n .cfi_restore rbp\n"     \
              "mov -8(%rsi), %rbx\n .cfi_restore rbx\n"      \
              "mov %rsi, %rsp\n .cfi_def_cfa_register rsp\n" \
              "ret\n"

ASM_FUNCTION(indexed,
    ENTER
    "mov $6, %r9d\n"
    "mov %rax, 8(%rsp, %r9, 8)\n"
    // DW_CFA_def_cfa_expression: [rsp + 8 + r9 * 8] + 8
    ".cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8\n"
    "xor %eax, %eax\n"
    "xor %ebp, %ebp\n"
    "mov 8(%rsp, %r9, 8), %rsi\n"
    LEAVE);

ASM_FUNCTION(fixed,
    ENTER
    "mov %rax, 40(%rsp)\n"
    // DW_CFA_def_cfa_expression: [rsp + 40] + 8
    ".cfi_escape 0x0f, 5, 0x77, 40, 0x06, 0x23, 8\n"
    "xor %ebp, %ebp\n"
    "call indexed\n"
    "mov 40(%rsp), %rsi\n"
    LEAVE);
// clang-format on

void fixed(void);

FRAME static void caller(void)
{
    fixed();
}

int main(void)
{
    park_threads(caller, 40);
}
