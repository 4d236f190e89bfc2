// For programs without a C library, which have few steps and no code but their own. Build them
// with -nostdlib -static. main's result is the exit status.
#pragma once

#include <sys/syscall.h>

#define FRAME __attribute__((noipa))

#ifdef __x86_64__
#define START ".cfi_undefined rip\n call main\n mov %eax, %edi\n mov $231, %eax\n syscall\n"
#else
#define START ".cfi_undefined x30\n bl main\n mov x8, #94\n svc #0\n"
#endif

#define ASSEMBLY_FUNCTION(name, body)                                     \
    __asm__(".text\n.globl " #name "\n.type " #name ", %function\n" #name \
            ":\n.cfi_startproc\n" body ".cfi_endproc\n.size " #name ", . - " #name "\n")

ASSEMBLY_FUNCTION(_start, START);
