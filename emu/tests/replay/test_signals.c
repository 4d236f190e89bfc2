// Signal frames, laid out as in Linux's <asm/sigcontext.h> and struct rt_sigframe.

#include "tests/support/scene.h"

// clang-format off
#define HANDLER {0x1000, 16}
#define IN_HANDLER CODE(0x1004)
#define SIGNAL_CIE {1, "zRS", DW_EH_PE_udata4}

// The interrupted function is at its first byte, with its CFA in a register that calls do not save.
#define AMD64_VICTIM {0x1200, 16, BYTES(DW_CFA_def_cfa, R10, 8)}
#define AMD64_SIGRETURN 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05
#define AMD64_CFI BYTES(DW_CFA_def_cfa_expression, 4, DW_OP_breg7, 0xa0, 1, DW_OP_deref, \
    DW_CFA_expression, RIP, 3, DW_OP_breg7, 0xa8, 1)
// The return address, then r10, rsp and rip in the ucontext; all of it above the victim's stack.
#define AMD64_STATE(trampoline) IN_HANDLER, {{RSP, STACK(4096)}}, {{4096, trampoline}, \
    {4104 + 56, STACK(128)}, {4104 + 160, STACK(64)}, {4104 + 168, CODE(0x1200)}, {128, TO_BOTTOM}}

// The interrupted function is a leaf, which returns through x30.
#define ARM64_VICTIM {0x1200, 16}
#define ARM64_SIGRETURN 0x68, 0x11, 0x80, 0xd2, 1, 0, 0, 0xd4
#define ARM64_NOP 0x1f, 0x20, 0x03, 0xd5
// regs[30], sp and pc follow a siginfo, the start of the ucontext and fault_address.
#define ARM64_STATE(trampoline) IN_HANDLER, {{X30, trampoline}}, {{312 + 240, TO_BOTTOM}, \
    {312 + 248, STACK(4096)}, {312 + 256, CODE(0x1200)}}

static const struct scenario scenarios[] = {
    {"a trampoline with glibc's CFI", "1004 1100 1200 c004 complete",
     AMD64(HANDLER, {0x1100, 10, AMD64_CFI, SIGNAL_CIE}, AMD64_VICTIM), AMD64_STATE(CODE(0x1101))},
    {"a trampoline is known by its code", "1004 10ff 1200 c004 complete",
     AMD64(HANDLER, {0x1100, .place = WITHOUT_CFI, .code = BYTES(AMD64_SIGRETURN)}, AMD64_VICTIM),
     AMD64_STATE(CODE(0x1100))},
    {"a trampoline directly after another function", "1004 100f 1200 c004 complete",
     AMD64(HANDLER, {0x1010, .place = WITHOUT_CFI, .code = BYTES(0xb8, 15, 0, 0, 0, 0x0f, 0x05)},
           AMD64_VICTIM), AMD64_STATE(CODE(0x1010))},
    {"a trampoline with CFI directly after another function", "1004 100f 1200 c004 complete",
     AMD64(HANDLER, {0x1010, 9, AMD64_CFI, SIGNAL_CIE, .code = BYTES(AMD64_SIGRETURN)},
           AMD64_VICTIM), AMD64_STATE(CODE(0x1010))},
    {"a trampoline that starts a table page", "1004 3fff 1200 c004 complete",
     AMD64(HANDLER, AMD64_VICTIM, {0x3ff0, 16},
           {0x4000, .place = WITHOUT_CFI, .code = BYTES(AMD64_SIGRETURN)}),
     AMD64_STATE(CODE(0x4000))},
    {"a trampoline in anonymous memory", "1004 ?ffff 1200 c004 complete",
     AMD64(HANDLER, AMD64_VICTIM), AMD64_STATE(ANONYMOUS),
     .anonymous_code = BYTES(AMD64_SIGRETURN)},
    {"another system call is no trampoline", "1004 10ff no_rule",
     AMD64(HANDLER, {0x1100, .place = WITHOUT_CFI, .code = BYTES(0xb8, 14, 0, 0, 0, 0x0f, 0x05)}),
     AMD64_STATE(CODE(0x1100))},
    {"a thread can stop inside a trampoline", "1107 c000 complete",
     AMD64({0x1100, .place = WITHOUT_CFI, .code = BYTES(AMD64_SIGRETURN)}), CODE(0x1107),
     .stack = {{160, STACK(512)}, {168, CODE(BOTTOM)}}},
    {"in rt_sigreturn a thread is just past its trampoline", "1109 c000 complete",
     AMD64({0x1100, 9, AMD64_CFI, SIGNAL_CIE, .code = BYTES(AMD64_SIGRETURN, 0x0f, 0x1f, 0)},
           {0x1110, 16}), CODE(0x1109), .stack = {{160, STACK(512)}, {168, CODE(BOTTOM)}}},
    {"a sigcontext must be there", "1100 read_failed",
     AMD64({0x1100, .place = WITHOUT_CFI, .code = BYTES(AMD64_SIGRETURN)}), CODE(0x1100),
     {{RSP, STACK(STACK_SIZE - 64)}}},
    {"any signal frame makes its caller exact", "1004 c000 complete",
     AMD64({0x1000, 16, .cie = SIGNAL_CIE}), IN_HANDLER, .stack = {{0, CODE(BOTTOM)}}},

    {"arm64: x30 is valid again after a signal", "1004 100f 1200 c004 complete",
     ARM64(HANDLER, {0x1010, .place = WITHOUT_CFI, .code = BYTES(ARM64_SIGRETURN)}, ARM64_VICTIM),
     ARM64_STATE(CODE(0x1010))},
    {"arm64: in rt_sigreturn a thread is just past its trampoline", "1108 1200 c004 complete",
     ARM64({0x1100, .place = WITHOUT_CFI, .code = BYTES(ARM64_SIGRETURN)}, ARM64_VICTIM), CODE(0x1108),
     .stack = {{312 + 240, TO_BOTTOM}, {312 + 248, STACK(4096)}, {312 + 256, CODE(0x1200)}}},
    {"arm64: CFI that skips the interrupted frame is overruled", "1004 1103 1200 c004 complete",
     ARM64(HANDLER, {0x1100, 12, BYTES(DW_CFA_def_cfa, X29, 0, DW_CFA_offset | X30, 1), SIGNAL_CIE,
                     .code = BYTES(ARM64_NOP, ARM64_SIGRETURN)}, ARM64_VICTIM),
     ARM64_STATE(CODE(0x1104))},
    {"arm64: a trampoline with CFI and no nop before it", "1004 10ff 1200 c004 complete",
     ARM64(HANDLER, {0x1100, 8, .cie = SIGNAL_CIE, .code = BYTES(ARM64_SIGRETURN)}, ARM64_VICTIM),
     ARM64_STATE(CODE(0x1100))},
};
// clang-format on

int main(void)
{
    return run_table(scenarios, replays_as_expected);
}
