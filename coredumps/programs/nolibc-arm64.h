// The arm64 half of nolibc.h.
#pragma once

enum {
    SYS_futex = 98,
    SYS_sched_yield = 124,
    SYS_kill = 129,
    SYS_rt_sigaction = 134,
    SYS_getpid = 172,
};

INLINE long system_call(long number, long a, long b, long c, long d, long e)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
    return x0;
}

// clang-format off
ASM_FUNCTION(_start,
    ".cfi_undefined x30\n"
    "mov x29, #0\n"
    "bl main\n"
    "mov x8, #94\n" // exit_group
    "svc #0\n");

// Without CLONE_PARENT_SETTID the kernel ignores the third argument, and the child inherits it.
ASM_FUNCTION(clone_thread,
    "mov x8, #220\n" // clone
    "svc #0\n"
    "cbz x0, thread_start\n"
    "ret\n");

ASM_FUNCTION(thread_start,
    ".cfi_undefined x30\n"
    "mov x29, #0\n"
    "blr x2\n"
    "brk #0\n");
// clang-format on

// Given no restorer, the kernel has handlers return to __kernel_rt_sigreturn in the vDSO.
#define SIGNAL_RETURN .restorer = 0
