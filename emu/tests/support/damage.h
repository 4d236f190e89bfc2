// A case of the corpus whose runtime vouched for its stacks, replayed with one word damaged.

#pragma once

#include "tests/support/test.h"

#include "replay/replay.h"
#include "suite/input.h"

#define UNMAPPED UINT64_C(0x1234567890)

// The snapshot's memory, with one word changed or lost.
struct damage {
    struct memory memory;
    struct memory *beneath;
    uint64_t address;
    uint64_t value;
    bool is_lost;
    size_t read_count; // Since the damage was set.
};

struct subject {
    struct input *input;
    struct damage *damage;
    struct replayer *replayer;
    struct stack stack;
    bool is_compiled; // Its runtime's frames stand in place of native ones.
};

// `name` is such as "amd64/java".
void subject_open(const char *name, struct subject *out);
void subject_cleanup(struct subject *subject);

struct reads VECTOR_OF(struct read_record);

// Replays a thread as it is, and appends what the unwinder read for its runtimes.
void list_runtime_reads(struct subject *subject, size_t thread, struct reads *out);

// Each fails the test if a complete stack is not the case's. Unless the subject is compiled, any
// other must have the case's native frames.
enum end replay_checked(struct subject *subject, size_t thread);
enum end replay_damaged(struct subject *subject, size_t thread, uint64_t address, uint64_t value,
                        bool is_lost);
