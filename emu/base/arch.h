// What the host needs to know of an architecture: one descriptor for each.
//
// No other code asks which architecture it has. A fact is a field here. What needs a higher layer's
// types is in a descriptor of that layer, which PER_ARCH picks.

#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/arch/arm64_abi.h"
#include "bpf/arch/calls.h"
#include "bpf/rule.h"

// Calls X(name, ID, argument) for each architecture.
#define EACH_ARCH(X, argument) X(amd64, ARCH_AMD64, argument) X(arm64, ARCH_ARM64, argument)
#define ARCH_NAMES "x86-64 or arm64" // For messages.

#define ARCH_ID_(name, id, unused) id,
#define ARCH_DECLARE_(name, id, prefix) extern const struct prefix prefix##_##name;
#define ARCH_ADDRESS_(name, id, prefix) &prefix##_##name,

enum arch_id {
    EACH_ARCH(ARCH_ID_, ) ARCH_COUNT,
};

// Declares a `struct PREFIX PREFIX_NAME` for each architecture.
#define DECLARE_PER_ARCH(prefix) EACH_ARCH(ARCH_DECLARE_, prefix)

// The address of the variable PREFIX_NAME for an architecture. The build fails if any lacks one.
#define PER_ARCH(prefix, arch) \
    ((__typeof__(&prefix##_amd64)[]){EACH_ARCH(ARCH_ADDRESS_, prefix)}[(arch)->id])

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
    uint8_t pop_offset; // Of the instruction that pops the call's number, if it is pushed; else 0.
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

// The bits are those of perf_event_attr.sample_regs_user.
struct perf_registers {
    uint64_t general;
    uint64_t requested;                   // By perf, for --call-graph dwarf.
    uint64_t optional;                    // It requests these too where the processor has them.
    uint8_t dwarf_numbers[MAX_REGISTERS]; // Of the general ones, by bit.
};

// The types of the dynamic relocations that fill a slot with an address, or tell of a thread's own
// variable.
struct relocation_types {
    uint32_t relative;
    uint32_t global_data;
    uint32_t jump_slot;
    uint32_t thread_offset;
    uint32_t thread_descriptor;
};

struct arch {
    enum arch_id id;
    const char *name;   // As in testdata/.
    const char *uname;  // As `uname -m` prints it.
    uint16_t machine;   // EM_*
    uint8_t sframe_abi; // SFRAME_ABI_*
    struct relocation_types relocations;

    struct arch_register registers[MAX_REGISTERS]; // By DWARF number, up to pc; and VG's name.
    uint8_t sp;
    uint8_t pc;
    uint64_t callee_saved; // Bit n for register n.

    struct calling_convention calls;

    uint8_t instruction_alignment; // In bytes, as are the sizes.
    uint8_t instruction_size;      // 0 if it varies.
    uint8_t system_call_size;
    enum call_kind (*call_at_end_of)(uint64_t code); // See bpf/arch/calls.h.
    // The spellings of code that points the frame pointer at a record.
    uint8_t frame_prologues[2][4];
    const char *padding_starts[5]; // How the padding between functions begins, up to a NULL.
    // The 4 bytes of an instruction that rounds some register down to a multiple of 16.
    struct {
        uint32_t bits;
        uint32_t mask;
    } rounding;

    uint8_t regset_words;
    uint8_t tls_regset_word; // 0 if the TLS base has a register set of its own, NT_ARM_TLS.
    bool has_pointer_authentication;
    bool has_sve; // The Scalable Vector Extension, with its register VG.
    struct perf_registers perf;

    // Where a call leaves things: the CFA is sp + entry_cfa_offset.
    int32_t entry_cfa_offset;
    struct location entry_return_address;
    // What a PLT header pushes for the loader's resolver, if that ends with the return address.
    int32_t plt_record_size;

    int32_t sigcontext_offset;                // From a trampoline's stack pointer.
    struct sigreturn_code sigreturn_codes[4]; // Up to one of size 0.
    // Trampolines here have had CFI that follows the frame pointer, past the interrupted frame.
    bool distrusts_trampoline_cfi;
};

DECLARE_PER_ARCH(arch)

extern const struct arch *const all_archs[ARCH_COUNT];

// Whether a call pushes its return address. If not, it leaves it in a register.
static inline bool pushes_return_address(const struct arch *arch)
{
    return arch->entry_return_address.kind == LOCATION_SLOT;
}

// The register whose value on entry to a function is the return address; pc if that is pushed.
static inline uint8_t link_register(const struct arch *arch)
{
    return pushes_return_address(arch) ? arch->pc : arch->entry_return_address.base;
}

// Whether a register's number in DWARF, or in perf's masks, is VG's.
static inline bool is_vg_number(const struct arch *arch, uint64_t number)
{
    return arch->has_sve && number == ARM64_VG;
}

// NULL for any other machine.
const struct arch *arch_for_machine(uint16_t machine);

// The architecture that this program runs on.
const struct arch *arch_of_host(void);

// The bits of a return address that may be a signature, in a process with this highest address.
uint64_t arch_pac_mask(const struct arch *arch, uint64_t highest);
