// One process of a profile: an address space that changes, and the loaders that put it in engines'
// maps. It keeps only the files that it maps, and the last few that it has ceased to.

#pragma once

#include "replay/replay.h"
#include "samples/code_watch.h"
#include "samples/event_clock.h"
#include "samples/exec_window.h"
#include "samples/recorded_vdso.h"
#include "samples/walk_input.h"

// A live profile has a process in the maps of two engines: the kernel's, and one for replay.
#define MAX_LOADERS 2

#define ANCESTORS_KEPT 4

// What all the processes of a profile have in common.
struct process_context {
    char *name; // For messages.
    const struct arch *arch;
    struct space_options space_options;
    bool runtime_frames; // See struct replay_options.
    struct event_clock clock;
    struct recorded_vdso vdso;
    uint64_t last_serial;
};

// The kernel's name for a thread has at most 15 bytes, and each may take four to print.
struct thread_name {
    char text[15 * 4 + 1]; // Empty if it is not known.
};

struct process {
    struct process_context *context;
    uint64_t serial;
    char *name;      // Printable.
    char *container; // NULL if it is in none, or nobody has looked.
    struct space *space;
    struct excerpt *memory;              // That of the space's snapshot.
    struct loader *loaders[MAX_LOADERS]; // See process_loader.
    struct hash_map threads;             // Those that are known to live: id -> struct thread_name
    uint32_t last_exited; // A thread is still sampled for a moment after its exit is recorded.
    struct thread_name last_exited_name;
    struct hash_map uses; // Pointer to struct space_file -> struct file_use
    struct exec_window exec_window;
    struct range last_mapped; // The part of the last mapping that was new.
    bool is_described;        // Its exec, its parent or /proc has told all that it had mapped.
    uint64_t seen_at;         // The time of its last event or sample.

    // The rest is for a process that runs on this machine. See live_process.h.
    bool is_connected;
    bool are_modules_found;             // For whoever puts off process_find_modules.
    uint32_t proc_thread;               // Whose directory in /proc is read; 0 before any is.
    uint32_t ancestors[ANCESTORS_KEPT]; // Their pids, nearest first; 0 beyond those known.
    struct code_watch code_watch;
    uint64_t found_gone_at; // 0 until /proc is seen to lack it.
    uint64_t looked_at;     // See process_look_at.
    uint64_t
        known_from; // Since when it is right, if it was read from /proc after events were lost.
};

// What a process notes of one of its files.
struct file_use {
    uint32_t holds;      // See process_hold_stack.
    bool is_from_proc;   // /proc has had its say on where the file is mapped.
    uint64_t checked_at; // When it was last seen not to have been rewritten.
};

// One with nothing mapped. The context must outlive it.
struct process *process_new(struct process_context *context, uint32_t pid);

void process_free(struct process *process);

static inline pid_t process_pid(const struct process *process)
{
    return (pid_t)process->space->snapshot->pid;
}

void process_set_name(struct process *process, const char *name);

// Adds a thread if it is new. A name of NULL leaves it the one that it has.
void process_add_thread(struct process *process, uint32_t tid, const char *name);

// False if it was not known to live.
bool process_remove_thread(struct process *process, uint32_t tid);

// NULL if it is not known.
const char *process_thread_name(const struct process *process, uint32_t tid);

// Zeroed at first. It lasts as long as the file.
struct file_use *process_use_of(struct process *process, const struct space_file *file);

// Replaces what the process has in a range: by what an event tells of, by a region whose file is
// one of its own, by a region of another snapshot, or by nothing. Any file that is left with no
// region may be freed, and no frame must point to it unless its stack is held.
void process_map_event(struct process *process, const struct map_event *event, uint64_t time);
void process_map(struct process *process, struct region region);
void process_map_like(struct process *process, const struct region *region);
void process_unmap(struct process *process, struct range range);

// Takes a range out of the engines' maps, so that walks ask for it again.
void process_forget(struct process *process, struct range range);

// Gives a file's regions to a new one with the same identity, whose module is yet to be sought.
struct space_file *process_renew_file(struct process *process, const struct space_file *old);

// If it has more than `most` modules, renews the files of the oldest, and leaves half so many.
void process_close_modules(struct process *process, size_t most);

// Frees the files that are neither mapped nor held, apart from the `spared` newest.
void process_drop_files(struct process *process, size_t spared);

// Keeps the files of a stack's frames, from the first call to the second.
void process_hold_stack(struct process *process, const struct stack *stack);
void process_release_stack(struct process *process, const struct stack *stack);

// The process's loader for an engine's tables, made on first use.
MUST_CHECK struct error *process_loader(struct process *process, struct tables *tables,
                                        struct loader **out);

// Frees its loaders, which takes all of it out of the engines' maps.
void process_unload(struct process *process);

// Unwinds a thread from what was recorded of it.
MUST_CHECK struct error *process_replay(struct process *process, struct replayer *replayer,
                                        const struct walk_input *input, struct stack *out);
