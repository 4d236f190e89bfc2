// The two failures that no function returns, as a program meets them that may not exit or catch
// signals: memory runs out, or a file in use is lost. The command has cli/mishaps.h instead.

#pragma once

#include <setjmp.h>

#include "base/alloc.h"

struct guard {
    jmp_buf no_memory; // out_of_memory jumps here, past all cleanups.
    char *loss;        // The message about the first file that was lost; for free().
    struct guard *outer;
};

// Between these two, the guard is the calling thread's.
void guard_enter(struct guard *guard);
void guard_leave(const struct guard *guard);

// Much code does without what it cannot read. This keeps it from passing that off as the content.
void guard_note_loss(const char *message);

// Whether the program catches the SIGBUS of a mapped file that shrinks, so that files may be
// mapped. It does not, unless it defines its own.
bool catches_lost_pages(void);
