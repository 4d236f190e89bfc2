// The processes of a profile, each a snapshot that events keep up to date. All share one set of
// modules and tables.

#pragma once

#include "profile/event.h"
#include "profile/sample.h"
#include "replay/loader.h"
#include "snapshot/excerpt.h"

struct process {
    uint64_t serial;
    char *name;      // Printable.
    char *container; // NULL if it is in none, or nobody has looked.
    struct snapshot *snapshot;
    struct excerpt *memory;  // The snapshot's.
    struct loader *loader;   // See processes_loader.
    struct hash_map threads; // The ids of those that are known to live.
    bool is_connected;       // See processes_connect.
};

struct processes;

// The tables and the finder must outlive them. `name` is for messages.
struct processes *processes_new(const char *name, const struct arch *arch, struct finder *finder,
                                struct tables *tables);

void processes_free(struct processes *processes);
DEFINE_CLEANUP(processes)

// For every event but samples. Returns the process that it changed, if that lives on.
struct process *processes_apply(struct processes *processes, const struct event *event);

// One that no event has told of starts out empty. It is good until the next event or new process.
struct process *processes_get(struct processes *processes, uint32_t pid);

// The process's loader, which is made on first use and freed when the process exits.
MUST_CHECK struct error *processes_loader(struct processes *processes, struct process *process,
                                          struct loader **out);

// For a process that runs on this machine: reads its memory, its root and its container from /proc
// from now on. One that is gone stays as it was.
void processes_connect(struct process *process);

// Takes its name and all its regions from /proc.
MUST_CHECK struct error *processes_read_proc(struct processes *processes, struct process *process);

// A sample of the process, with its stack and nothing of the kernel's. Takes note of any module
// that the stack ends for want of.
struct sample processes_sample(struct processes *processes, const struct process *process,
                               const struct stack *stack, uint64_t time);

// What the user should know, each thing once.
const struct strings *processes_notes(const struct processes *processes);
void processes_note(struct processes *processes, const char *text);
