// What every program uses to shape its stack, with a C library or without.
#pragma once

// Makes a function a frame under its own name: never inlined, cloned or merged with a twin.
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

#define INLINE static inline __attribute__((always_inline))

#define ASM_FUNCTION(name, body)                       \
    __asm__(".pushsection .text\n"                     \
            ".balign 4\n"                              \
            ".globl " #name "\n"                       \
            ".type " #name ", %function\n" #name ":\n" \
            ".cfi_startproc\n" body ".cfi_endproc\n"   \
            ".size " #name ", . - " #name "\n"         \
            ".popsection\n")

// Dies of SIGSEGV in the calling function. The compiler cannot see that the pointer is null, so
// it keeps the code around the store as it is.
INLINE void fault(void)
{
    volatile int *volatile nowhere = 0;
    *nowhere = 0;
}
