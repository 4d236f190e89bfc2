// Runs the threads of an address space through the unwinder.
//
// A thread is unwound again after each request that the loader answers, and each review that finds
// faults. Only the last pass, which needed nothing, is reported, counted or explained.

#pragma once

#include "replay/host.h"

struct replayer;

struct replay_options {
    struct engine_choice engine;
    const struct numbers *faults; // Any read that covers one of these addresses fails. May be NULL.
    bool explain;
    // Outside the mapping of the stack pointer, only the words that the walk uses are read.
    bool has_windows_on_stack_only;
    bool is_profile;     // Its many walks may gain from each other, so none has a cost of its own.
    bool runtime_frames; // Stacks show the frames that runtimes have of their own, not only native
                         // ones.
};

// The space must outlive the replayer, and any stack that it gives.
MUST_CHECK struct error *replayer_new(struct space *space, const struct replay_options *options,
                                      struct replayer **out);

// A replayer for any number of processes, each with a loader that must be freed before it is.
MUST_CHECK struct error *replayer_for_arch(const struct arch *arch,
                                           const struct replay_options *options,
                                           struct replayer **out);
struct tables *replayer_tables(const struct replayer *replayer);

// Where the walk of a snapshot's thread starts.
struct start_state thread_start(const struct snapshot *snapshot, const struct thread *thread);

// As replay_thread, for a thread of that loader's process. Unless `given` is NULL, it has what
// interpreters added to an earlier walk from the same start, and they are not asked again.
MUST_CHECK struct error *replay_from(struct replayer *replayer, struct loader *loader,
                                     const struct start_state *start,
                                     const struct interpreted *given, struct stack *out);

void replayer_free(struct replayer *replayer);
DEFINE_CLEANUP(replayer)

// Replaces the content of `out`. An incomplete stack is no error.
MUST_CHECK struct error *replay_thread(struct replayer *replayer, const struct thread *thread,
                                       struct stack *out);

// To be called when the snapshot's regions have changed.
void replayer_forget_mappings(struct replayer *replayer);

// The unwinder's counters, summed over the threads so far.
const struct counters *replayer_counters(const struct replayer *replayer);

// What the last pass of the last thread cost, and the BPF instructions of all threads so far.
struct engine_cost replayer_last_cost(const struct replayer *replayer);
uint64_t replayer_instructions(const struct replayer *replayer);

// Appends the fault addresses that no read has covered so far.
void replayer_unread_faults(const struct replayer *replayer, struct numbers *out);

// With `explain`: what the unwinder reported as it walked the last thread.
const struct observations *replayer_observations(const struct replayer *replayer);
