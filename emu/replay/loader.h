// The host's half of the unwinder's protocol: it answers requests by filling in the maps, so only
// the mappings and table pages that a stack touches are ever built.

#pragma once

#include "engine/engine.h"
#include "table/rules.h"

struct loader;

// What a mapping's id stands for.
struct loaded_mapping {
    struct mapped_file *file; // NULL unless the mapping is of a module whose headers are known.
    uint64_t bias;
    uint32_t table; // 0 if it has none.
};

// The engine and the snapshot must outlive the loader.
MUST_CHECK struct error *loader_new(struct engine *engine, struct snapshot *snapshot,
                                    struct loader **out);

void loader_free(struct loader *loader);
DEFINE_CLEANUP(loader)

// `helped` says whether the unwinder will now get further. It will not if a map is full.
MUST_CHECK struct error *loader_answer(struct loader *loader, const struct request *request,
                                       bool *helped);

// For when the snapshot's regions have changed. Tables stay loaded, and old ids stay valid.
void loader_forget_mappings(struct loader *loader);

// NULL for an id or an index that the loader never gave out.
const struct loaded_mapping *loader_mapping(const struct loader *loader, uint32_t id);
const struct rule *loader_rule(const struct loader *loader, uint32_t index);
