// The two failures that no function returns, as a program meets them that may not exit or catch
// signals: memory runs out, or a file in use is lost. The command has cli/mishaps.h instead.

#pragma once

#include <setjmp.h>

#include "base/error.h"

struct guard {
    jmp_buf no_memory;  // out_of_memory jumps here, past all cleanups.
    struct error *loss; // About the first file that was lost. Whoever made the guard frees it.
    struct guard *outer;
};

// Between these two, the guard is the calling thread's.
void guard_enter(struct guard *guard);
void guard_leave(const struct guard *guard);

// For a file that has shrunk, or cannot be opened for want of a descriptor. Much code does without
// what it cannot read, and this keeps it from passing that off as the file's content or absence.
void guard_note_loss(const struct error *error);

// Whether the program catches the SIGBUS of a mapped file that shrinks, so that files may be
// mapped. It does not, unless it defines its own.
bool catches_lost_pages(void);
