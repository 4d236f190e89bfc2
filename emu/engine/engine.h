// Something that runs the programs of bpf/ over a snapshot. An engine belongs to one thread, and
// any number of engines can run at once.

#pragma once

#include "bpf/protocol.h"
#include "engine/map.h"
#include "snapshot/snapshot.h"

// One of the maps in bpf/maps.h.
struct engine_map {
    uint32_t id;
    uint32_t max_entries;
    void *elements; // If it is BPF_F_MMAPABLE.
};

struct engine_cost {
    uint64_t nanoseconds;
    uint64_t instructions; // Of BPF. Only the vm engine counts these two.
    uint64_t helper_calls;
};

// A kind of engine embeds this as its first member.
struct engine {
    const struct engine_ops *ops;
    struct engine_cost cost; // Of the last run.
};

struct engine_ops {
    struct error *(*find_map)(struct engine *engine, const char *name, struct engine_map *out);

    // As the bpf() calls: 0 or a negative errno.
    int64_t (*update)(struct engine *engine, const struct engine_map *map, const void *key,
                      const void *value);
    int64_t (*remove)(struct engine *engine, const struct engine_map *map, const void *key);

    // Runs on_sample once with the snapshot as the process, then hands over the records.
    struct error *(*run)(struct engine *engine, struct snapshot *snapshot, record_handler *handle,
                         void *context);

    void (*free)(struct engine *engine);

    // Returns once every walk that is under way has ended. NULL if walks happen only in `run`.
    void (*await_walks)(struct engine *engine);
};

// Zeroed, it is the native engine.
struct engine_choice {
    const char *kind;   // As --engine takes it.
    const char *object; // A file in place of the embedded BPF object.
};

// An error code that neither bpf() nor perf_event_open() gives.
#define ENGINE_OTHER_ARCH EMEDIUMTYPE

// Loads the unwinder for a target architecture, with its tail calls linked. An object for another
// architecture has the code ENGINE_OTHER_ARCH.
MUST_CHECK struct error *engine_open(struct engine_choice choice, const struct arch *arch,
                                     const struct config *config, struct engine **out);

// Fails if no engine_open with this choice could succeed.
MUST_CHECK struct error *engine_check_choice(struct engine_choice choice);

void engine_free(struct engine *engine);
DEFINE_CLEANUP(engine)

// For the kinds of engine.

#define ENTRY_PROGRAM "on_sample"
#define SWITCH_PROGRAM "on_switch"

const char *tail_program_name(enum program slot);

// In nanoseconds.
uint64_t engine_clock(void);
