// Just after the system call, the code of a clone with no CFI runs in two threads.

#include "tests/support/scene.h"

// clang-format off
#define CLONE AMD64({0x1100, 32, .place = WITHOUT_CFI, .name = "clone", .code = BYTES(            \
    0xb8, 56, 0, 0, 0, 0x0f, 0x05,   /* mov $56,%eax; syscall */                                  \
    0x48, 0x85, 0xc0, 0x74, 1, 0xc3, /* test %rax,%rax; jz 1f; ret */                             \
    0x31, 0xed, 0x58, 0xff, 0xd0, 0xf4) /* 1: xor %ebp,%ebp; pop %rax; call *%rax; hlt */})

static const struct scenario scenarios[] = {
    {"the parent has a caller", "1107 c004 complete", CLONE, CODE(0x1107), {{RAX, 72}}, {{0, TO_BOTTOM}}},
    {"so it has if the call failed", "1107 c004 complete", CLONE, CODE(0x1107), {{RAX, -EAGAIN}},
     {{0, TO_BOTTOM}}},
    {"the child has none, whatever is on its stack", "1107 complete", CLONE, CODE(0x1107), {{RAX, 0}},
     {{0, TO_BOTTOM}}},
};
// clang-format on

int main(void)
{
    return run_table(scenarios, replays_as_expected);
}
