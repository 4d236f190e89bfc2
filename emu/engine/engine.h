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

// A kind of engine embeds this as its first member.
struct engine {
    const struct engine_ops *ops;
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
};

// Loads the unwinder for a target architecture, with its tail calls linked. `kind` is a name as
// --engine takes it, or NULL for the default.
MUST_CHECK struct error *engine_open(const char *kind, const struct arch *arch,
                                     const struct config *config, struct engine **out);

// Fails as engine_open would for a kind that does not exist.
MUST_CHECK struct error *engine_check_kind(const char *kind);

void engine_free(struct engine *engine);
DEFINE_CLEANUP(engine)
