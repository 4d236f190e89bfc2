// A program counter outside all code has a caller only if a call put it there.

#include "tests/support/scene.h"

// clang-format off
// The code ends at 0x1008, to which a call would return.
#define AMD64_CALLER(...) {&arch_amd64, {{0x1000, 16, BYTES(DW_CFA_undefined, RIP), \
    .code = BYTES(__VA_ARGS__)}}}
#define ARM64_CALLER(...) {&arch_arm64, {{0x1000, 16, BYTES(DW_CFA_undefined, X30), \
    .code = BYTES(0, 0, 0, 0, __VA_ARGS__)}}}
#define RETURN CODE(0x1008)
#define JUST_CALLED 0, {{RSP, STACK(8)}}, {{8, RETURN}}
#define CALL_RAX 0, 0, 0, 0, 0, 0, 0xff, 0xd0
#define BLR_X1 0x20, 0, 0x3f, 0xd6
#define BL 1, 0, 0, 0x94
#define FOUND "?0 1007 complete"

static const struct scenario scenarios[] = {
    {"call *%rax through NULL", FOUND, AMD64_CALLER(CALL_RAX), JUST_CALLED},
    {"call *8(%rax)", FOUND, AMD64_CALLER(0, 0, 0, 0, 0, 0xff, 0x50, 8), JUST_CALLED},
    {"call *8(%rsp)", FOUND, AMD64_CALLER(0, 0, 0, 0, 0xff, 0x54, 0x24, 8), JUST_CALLED},
    {"call *1(%rip)", FOUND, AMD64_CALLER(0, 0, 0xff, 0x15, 1, 0, 0, 0), JUST_CALLED},
    {"call *256(%rsp)", FOUND, AMD64_CALLER(0, 0xff, 0x94, 0x24, 0, 1, 0, 0), JUST_CALLED},
    {"a direct call to a tail call", FOUND, AMD64_CALLER(0, 0, 0, 0xe8, 1, 0, 0, 0), JUST_CALLED},
    {"a call into a module's data", "100 1007 complete", AMD64_CALLER(CALL_RAX), CODE(0x100),
     {{RSP, STACK(8)}}, {{8, RETURN}}},
    {"an address after a jump is no return address", "?0 no_mapping",
     AMD64_CALLER(0, 0, 0, 0, 0, 0, 0xff, 0xe0), JUST_CALLED},
    {"a return to garbage has no caller, whatever is on the stack", "?4141 no_mapping",
     AMD64_CALLER(CALL_RAX), 0x4141, {{RSP, STACK(16)}}, {{16, RETURN}}},
    {"garbage on the stack is no caller", "?0 no_mapping", AMD64_CALLER(CALL_RAX), 0,
     {{RSP, STACK(8)}}, {{8, 0x4141}}},

    {"arm64: blr through NULL",
     FOUND, ARM64_CALLER(BLR_X1), 0, {{X30, RETURN}, {X16, 1}, {X17, 1}}},
    {"arm64: bl to a jump through x16", "?40 1007 complete", ARM64_CALLER(BL), 0x40,
     {{X30, RETURN}, {X16, 0x40}}},
    {"arm64: bl to a jump through x17", "?40 1007 complete", ARM64_CALLER(BL), 0x40,
     {{X30, RETURN}, {X17, 0x40}}},
    {"arm64: a blr that went elsewhere is stale", "?40 no_mapping", ARM64_CALLER(BLR_X1), 0x40,
     {{X30, RETURN}, {X1, 0x80}}},
    {"arm64: an address after no call is stale",
     "?0 no_mapping", ARM64_CALLER(0x1f, 0x20, 0x03, 0xd5), 0,
     {{X30, RETURN}}},
    {"arm64: a return to garbage has no caller", "?4140 no_mapping", ARM64_CALLER(BLR_X1), 0x4140,
     {{X30, 0x4140}, {X1, 0x4140}}},
};
// clang-format on

int main(void)
{
    return run_table(scenarios, replays_as_expected);
}
