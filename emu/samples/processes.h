// The processes of a profile, which events keep up to date. All share one set of modules and
// tables. A process is freed soon after it exits, or once it is found to be gone.

#pragma once

#include "samples/live_process.h"
#include "samples/sample.h"

struct processes;

struct processes_options {
    struct finder *finder;
    bool trusts_cfi;          // See struct space_options.
    bool runtime_frames;      // See struct replay_options.
    struct event_clock clock; // If it is live, so are the processes.
    enum which_kernel kernel;
};

// The finder and all tables must outlive them. `name` is for messages.
struct processes *processes_new(const char *name, const struct arch *arch,
                                struct processes_options options);

void processes_free(struct processes *processes);

// For every event but samples. Returns the process that it changed, if that lives on.
struct process *processes_apply(struct processes *processes, const struct event *event);

// One that no event has told of starts out empty. It is good until the next event or new process.
struct process *processes_get(struct processes *processes, uint32_t pid);

// Forgets all that is known of a process, and gives it with nothing mapped.
struct process *processes_renew(struct processes *processes, uint32_t pid, uint64_t time);

// processes_get, for a process that is sampled at `time`. A live one is then attached, and read
// from /proc if nothing has described it. Any other process may be freed.
struct process *processes_attend(struct processes *processes, uint32_t pid, uint64_t time);

// A sample of the process, with its stack and nothing of the kernel's. Takes note of any module
// that the stack ends for want of.
struct sample processes_sample(struct processes *processes, const struct process *process,
                               const struct stack *stack, uint64_t time);

// Takes a note to be sent with the others. Only so many are kept.
struct notifier processes_notifier(const struct processes *processes);

// Sends the notes that all processes have given rise to since the last call, each text once.
void processes_send_notes(struct processes *processes, struct notifier notifier);
