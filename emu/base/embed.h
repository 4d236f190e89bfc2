// Files built into the program.

#pragma once

#include <stdint.h>

// Defines NAME_start and NAME_end. The build tells the assembler where to look for the file.
#define EMBED(name, file)                                                        \
    __asm__(".pushsection .rodata\n"                                             \
            ".balign 8\n" #name "_start: .incbin \"" file "\"\n" #name "_end:\n" \
            ".popsection");                                                      \
    extern const uint8_t name##_start[] __attribute__((visibility("hidden")));   \
    extern const uint8_t name##_end[] __attribute__((visibility("hidden")))

#define EMBEDDED_SIZE(name) ((uintptr_t)name##_end - (uintptr_t)name##_start)
