// Keeps a pipe empty while its reader is busy. A recorder that cannot write drops samples within
// some 15 ms, and reading one module's DWARF can take longer than that.

#pragma once

#include "base/error.h"

struct backlog;

// Takes over `*descriptor`, and puts in its place a pipe that gives the same bytes.
MUST_CHECK struct error *backlog_start(int *descriptor, struct backlog **out);

// Gives the error that ended the input, if one has.
MUST_CHECK struct error *backlog_check(const struct backlog *backlog);

// The pipe that it gave out must be closed first.
void backlog_free(struct backlog *backlog);
DEFINE_CLEANUP(backlog)
