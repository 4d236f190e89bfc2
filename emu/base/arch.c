#include "base/arch.h"

#include <elf.h>

#include "bpf/arch/amd64_abi.h"
#include "bpf/arch/arm64_abi.h"

#define DESCRIBE(name, number, regset_word, sigcontext_word) \
    [number] = {#name, regset_word, sigcontext_word},
#define SAME_NUMBER(name, number, ...) [number] = number,

const struct arch arch_amd64 = {
    .id = ARCH_AMD64,
    .name = "amd64",
    .uname = "x86_64",
    .machine = EM_X86_64,
    .sframe_abi = 3,
    .relocations = {R_X86_64_RELATIVE, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT, R_X86_64_TPOFF64,
                    R_X86_64_TLSDESC},
    .registers = {AMD64_REGISTERS(DESCRIBE)},
    .sp = AMD64_SP,
    .pc = AMD64_PC,
    .callee_saved = AMD64_CALLEE_SAVED,
    .calls = {.arguments = {5, 4, 1},
              .result = AMD64_RESULT,
              .frame_pointer = AMD64_FP,
              .system_number = 0,
              .system_clobbers = 1U << 2 | 1U << 11,
              .clone = 56,
              .clone3 = 435,
              .exit = 60,
              .exit_group = 231,
              .rt_sigreturn = 15},
    .instruction_alignment = 1,
    .system_call_size = 2,
    .call_at_end_of = amd64_call_at_end_of,
    .padding_starts = {"\x90", "\x66", "\x0f\x1f", "\xcc"}, // The nops, and int3.
    // push %rbp; mov %rsp, %rbp
    .frame_prologues = {{0x55, 0x48, 0x89, 0xe5}, {0x55, 0x48, 0x8b, 0xec}},
    .rounding = {0xf0e08348, 0xfff8fffe},
    .regset_words = 27,
    .tls_regset_word = 21, // fs_base
    // ax, bx, cx, dx, si, di, bp, sp and ip. The flags and six segments lie between these and r8.
    .perf = {.general = 0xff01ff,
             .requested = 0xff0fff,
             .dwarf_numbers = {0, 3, 2, 1, 4, 5, 6, 7, 16, [16] = 8, 9, 10, 11, 12, 13, 14, 15}},
    .entry_cfa_offset = 8,
    .entry_return_address = {.kind = LOCATION_SLOT, .base = BASE_CFA, .offset = -8},
    .sigcontext_offset = AMD64_SIGCONTEXT_OFFSET,
    .sigreturn_codes =
        {
            {9, {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05}, 0}, // mov $15, %rax; syscall
            {7, {0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05}, 0},             // mov $15, %eax; syscall
            {5, {0x6a, 0x0f, 0x58, 0x0f, 0x05}, 2},                // push $15; pop %rax; syscall
        },
};

const struct arch arch_arm64 = {
    .id = ARCH_ARM64,
    .name = "arm64",
    .uname = "aarch64",
    .machine = EM_AARCH64,
    .sframe_abi = 2,
    .relocations = {R_AARCH64_RELATIVE, R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT,
                    R_AARCH64_TLS_TPREL, R_AARCH64_TLSDESC},
    .registers = {ARM64_REGISTERS(DESCRIBE)[REGISTER_VG] = {.name = "vg"}},
    .sp = ARM64_SP,
    .pc = ARM64_PC,
    .callee_saved = ARM64_CALLEE_SAVED,
    .calls = {.arguments = {0, 1, 2},
              .result = ARM64_RESULT,
              .frame_pointer = ARM64_FP,
              .system_number = 8,
              .clone = 220,
              .clone3 = 435,
              .exit = 93,
              .exit_group = 94,
              .rt_sigreturn = 139},
    .instruction_alignment = 4,
    .instruction_size = 4,
    .system_call_size = 4,
    .call_at_end_of = arm64_call_at_end_of,
    .padding_starts = {"\x1f\x20\x03\xd5"},                                  // nop
    .frame_prologues = {{0xfd, 0x03, 0x00, 0x91}, {0xfd, 0x03, 0x00, 0x91}}, // mov x29, sp
    .rounding = {0x927cec00, 0xfffffc00},
    .regset_words = 34,
    .has_pointer_authentication = true,
    .has_sve = true,
    .perf = {.general = 0x1ffffffff,
             .requested = 0x1ffffffff,
             .optional = UINT64_C(1) << ARM64_VG,
             .dwarf_numbers = {ARM64_REGISTERS(SAME_NUMBER)}},
    .entry_return_address = {.kind = LOCATION_VALUE, .base = ARM64_LR},
    .sigcontext_offset = ARM64_SIGCONTEXT_OFFSET,
    .sigreturn_codes =
        {
            {8, {0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4}, 0}, // mov x8, #139; svc #0
            {8, {0x68, 0x11, 0x80, 0x52, 0x01, 0, 0, 0xd4}, 0}, // mov w8, #139; svc #0
        },
    .distrusts_trampoline_cfi = true,
    .plt_record_size = 16, // stp x16, x30, [sp, #-16]!
};

const struct arch *const all_archs[] = {EACH_ARCH(ARCH_ADDRESS_, arch)};

const struct arch *arch_for_machine(uint16_t machine)
{
    for (size_t i = 0; i < ARCH_COUNT; i++) {
        if (all_archs[i]->machine == machine)
            return all_archs[i];
    }
    return NULL;
}

const struct arch *arch_of_host(void)
{
#if defined(__x86_64__)
    return &arch_amd64;
#elif defined(__aarch64__)
    return &arch_arm64;
#else
#error "corewind runs on x86-64 and arm64"
#endif
}

// A signature takes the bits above the address space, whose size is the kernel's choice, from 36
// bits up. No bit above the highest mapping can be part of a valid address.
uint64_t arch_pac_mask(const struct arch *arch, uint64_t highest)
{
    return arch->has_pointer_authentication
               ? ~(UINT64_MAX >> __builtin_clzll(highest | UINT64_C(1) << 35))
               : 0;
}
