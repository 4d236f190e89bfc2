// Puts every instruction of a piece of code into one core. Thread N is single-stepped N
// instructions into the code by a child process, and is still held there when the program faults.
#pragma once

#include <elf.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "libc.h"

// The program counter's place in NT_PRSTATUS.
#ifdef __x86_64__
#define PC_WORD 16
#else
#define PC_WORD 32
#endif

static void (*parked_code)(void);
static int arrivals[2], gate[2], finished[2];

FRAME static void *parked(void *unused)
{
    const pid_t self = syscall(SYS_gettid);
    char byte;
    CHECK(write(arrivals[1], &self, sizeof self) == sizeof self);
    // Not read(): its atomic operations may never succeed while they are single-stepped.
    syscall(SYS_read, gate[0], &byte, 1);
    for (;;)
        parked_code();
    return unused;
}

static void resume_and_wait(int request, pid_t thread)
{
    CHECK(ptrace(request, thread, 0, 0) == 0);
    CHECK(waitpid(thread, NULL, __WALL) == thread);
}

static unsigned long program_counter(pid_t thread)
{
    unsigned long words[34];
    struct iovec registers = {words, sizeof words};
    CHECK(ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &registers) == 0);
    return words[PC_WORD];
}

static void trace_threads(const pid_t *threads, int count)
{
    for (int i = 0; i < count; i++) {
        CHECK(ptrace(PTRACE_SEIZE, threads[i], 0, 0) == 0);
        resume_and_wait(PTRACE_INTERRUPT, threads[i]);
    }
    for (int i = 0; i < count; i++) {
        CHECK(write(gate[1], "", 1) == 1);
        while (program_counter(threads[i]) != (unsigned long)parked_code)
            resume_and_wait(PTRACE_SINGLESTEP, threads[i]);
        for (int step = 0; step < i; step++)
            resume_and_wait(PTRACE_SINGLESTEP, threads[i]);
    }
    CHECK(write(finished[1], "", 1) == 1);
    while (waitpid(-1, NULL, __WALL) > 0) {
    }
    _exit(0);
}

// A thread that comes to the end of the code starts it again, so `count` may be generous. A
// recipe shows that it was enough by expecting threads that are back in `parked`.
FRAME static void park_threads(void (*code)(void), int count)
{
#ifdef SWEEP // A process has only one tracer, and that one sees every instruction anyway.
    code();
    exit(0);
#endif
    pid_t threads[count];
    char byte;
    parked_code = code;
    prctl(PR_SET_PTRACER, getpid()); // Where Yama rules, this admits the descendants.
    CHECK(pipe(arrivals) == 0 && pipe(gate) == 0 && pipe(finished) == 0);
    for (int i = 0; i < count; i++) {
        start_thread(parked, NULL, SMALL_STACK);
        CHECK(read(arrivals[0], &threads[i], sizeof(pid_t)) == sizeof(pid_t));
    }
    if (fork() == 0)
        trace_threads(threads, count);
    close(finished[1]);
    CHECK(read(finished[0], &byte, 1) == 1);
    fault();
}
