// What the host needs to know of an architecture: one descriptor for each.

#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/rule.h"

enum arch_id {
    ARCH_AMD64,
    ARCH_ARM64,
    ARCH_COUNT,
};

// The general registers in NT_PRSTATUS, as 64-bit words.
#define MAX_REGSET_WORDS 34

struct arch_register {
    const char *name;
    uint8_t regset_word;
    uint8_t sigcontext_word;
};

// One spelling of a signal trampoline: it calls rt_sigreturn and does nothing else.
struct sigreturn_code {
    uint8_t size;
    uint8_t bytes[9];
};

// What the ABI and Linux say of calls. Registers go by their DWARF numbers.
struct calling_convention {
    uint8_t arguments[3]; // The first few; the same for system calls.
    uint8_t result;
    uint8_t frame_pointer;
    uint8_t system_number;
    uint64_t system_clobbers; // Bit n for register n, apart from the result.

    uint32_t clone;
    uint32_t clone3;
    uint32_t exit;
    uint32_t exit_group;
    uint32_t rt_sigreturn;
};

struct arch {
    enum arch_id id;
    const char *name; // As in testdata/.
    uint16_t machine; // EM_*

    struct arch_register registers[MAX_REGISTERS]; // By DWARF number; the last is pc.
    uint8_t sp;
    uint8_t pc;
    uint64_t callee_saved; // Bit n for register n.

    struct calling_convention calls;

    uint8_t regset_words;
    uint8_t tls_regset_word; // 0 if the TLS base has a register set of its own, NT_ARM_TLS.
    bool has_pointer_authentication;

    // Where a call leaves things: the CFA is sp + entry_cfa_offset.
    int32_t entry_cfa_offset;
    struct location entry_return_address;
    // What a PLT header pushes for the loader's resolver, if that ends with the return address.
    int32_t plt_record_size;

    int32_t sigcontext_offset; // From a trampoline's stack pointer.
    struct sigreturn_code sigreturn_codes[2];
    // Trampolines here have had CFI that follows the frame pointer, past the interrupted frame.
    bool distrusts_trampoline_cfi;
};

extern const struct arch arch_amd64;
extern const struct arch arch_arm64;

// NULL for any other machine.
const struct arch *arch_for_machine(uint16_t machine);

// The architecture that this program runs on.
const struct arch *arch_of_host(void);

// The bits of a return address that may be a signature, in a process with this highest address.
uint64_t arch_pac_mask(const struct arch *arch, uint64_t highest);
