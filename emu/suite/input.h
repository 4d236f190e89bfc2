// What a command works on, opened as an address space: a core, a case or a running process.

#pragma once

#include <sys/types.h>

#include "replay/replay.h"
#include "store/store.h"
#include "suite/case.h"

struct input_options {
    struct finder_options finder;
    struct store_options store;
    bool trusts_cfi; // See struct space_options. A case may ask for that itself.
};

struct input {
    struct space *space;
    struct test_case *test_case; // NULL unless it is a case.
    bool is_process;
    struct strings notes; // What the space has had to tell the user so far.

    struct store *store;
    struct source **blobs;  // Of the case's modules, checked and waiting to be used.
    struct hash_map places; // In the case's modules, by path. Of two with one path, the first.
    struct finder_options finder_options;
    struct space_options space_options; // It owns their finder.
};

// The options must outlive the input.

// A core, plain or compressed with zstd, a case or a bundle, whichever the file's content says.
MUST_CHECK struct error *input_open(const char *path, const struct input_options *options,
                                    struct input **out);

// Takes over the case, even on failure. Every blob that it lists is checked, used or not, and no
// file of this machine stands in for one.
MUST_CHECK struct error *input_open_case(struct test_case *test_case,
                                         const struct input_options *options, struct input **out);

// A running process, as a space that space_open_core made. This copies only what unwinding and
// trimming need; with `is_whole`, all the process's memory, and pauses it for as long as that
// takes.
MUST_CHECK struct error *input_open_process(pid_t pid, bool is_whole,
                                            const struct input_options *options,
                                            struct input **out);

// Whether a replay of the input shows runtime frames. Only a case that expects none does not.
bool input_has_runtime_frames(const struct input *input);

// How to replay it for whoever wants to see its stacks. `faults` gets a case's own, and must
// outlive the result.
struct replay_options input_replay_options(const struct input *input, struct numbers *faults);

// Appends the input's notes, and the problems of the missing modules that its stacks have met.
void input_list_notes(const struct input *input, struct strings *out);

void input_free(struct input *input);
DEFINE_CLEANUP(input)
