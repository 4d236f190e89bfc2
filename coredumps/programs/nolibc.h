// All the runtime that a program has without a C library, on x86-64 and arm64: an entry point that
// calls main, system calls, threads and signal handlers. Include it from one file per program.
#pragma once

#include "frame.h"

// struct sigaction as the kernel takes it, which is not as a C library does.
struct signal_action {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)(void);
    unsigned long mask;
};

// Calls clone. The new thread runs function on the given stack, above a frame of thread_start
// whose return address is undefined.
long clone_thread(unsigned long flags, void *stack_top, void (*function)(void));

// Each defines _start, clone_thread, system_call, the SYS_ numbers and SIGNAL_RETURN.
#if defined(__x86_64__)
#include "nolibc-amd64.h"
#elif defined(__aarch64__)
#include "nolibc-arm64.h"
#endif

enum {
    SIGUSR1 = 10
};

// The signal is delivered as the system call returns, so it interrupts the calling function.
INLINE void signal_self(int number)
{
    system_call(SYS_kill, system_call(SYS_getpid, 0, 0, 0, 0, 0), number, 0, 0, 0);
}

INLINE void signal_handle(int number, void (*handler)(int))
{
    struct signal_action action = {.handler = handler, SIGNAL_RETURN};
    system_call(SYS_rt_sigaction, number, (long)&action, 0, sizeof action.mask, 0);
}

struct thread {
    _Alignas(16) char stack[8192];
};

// function must not return.
INLINE void thread_create(struct thread *thread, void (*function)(void))
{
    enum {
        CLONE_VM = 0x100,
        CLONE_SIGHAND = 0x800,
        CLONE_THREAD = 0x10000
    };
    clone_thread(CLONE_VM | CLONE_SIGHAND | CLONE_THREAD, thread + 1, function);
}
