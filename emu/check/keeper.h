// Runs a program freely, in such a way that neither it nor any descendant outlives this process.
//
// Only ptrace has the kernel kill a whole family when a process dies, even of SIGKILL. So a thread
// traces the family, and lets it go on from every stop.

#pragma once

#include "check/target.h"

struct keeper;

MUST_CHECK struct error *keeper_start(const char *path, const struct launch *launch,
                                      struct keeper **out);

// Of the first process. It names no other until keeper_finish.
pid_t keeper_pid(const struct keeper *keeper);

// Waits for the first process to end, kills the rest and frees the keeper. Returns the wait status.
int keeper_finish(struct keeper *keeper);
