// The host's half of the unwinder's protocol, for one process: it answers requests by filling in
// the maps, so only the mappings and table pages that a stack touches need ever be built.
//
// When `mappings` or `runtimes` is full, one process is taken out of the maps, and asks again for
// what it needs. That is the one that has gone longest without a walk, unless the one that wants
// room has more than all the others together.

#pragma once

#include "replay/stack.h"
#include "replay/tables.h"

struct loader;

// What a mapping's id stands for.
struct loaded_mapping {
    uint64_t id;
    struct space_file *file; // NULL unless the mapping is of a module whose headers are known.
    uint64_t bias;
    struct loaded_table *table; // NULL if it has none.
    uint64_t first;
    uint64_t last;
    uint32_t rule;              // The index of the one that it holds.
    struct runtime *runtime;    // NULL if its code is of none.
    enum frame_kind frame_kind; // Of the frames in it.
    enum program program;       // That of its runtime, if walks are to run it.
    bool is_runtime_loaded;
    uint64_t runtime_hash; // Of the data that was loaded.
};

// Both must outlive the loader. Freeing it takes the process out of the maps. For
// `runtime_frames`, see struct replay_options.
MUST_CHECK struct error *loader_new(struct tables *tables, struct space *space, bool runtime_frames,
                                    struct loader **out);

void loader_free(struct loader *loader);
DEFINE_CLEANUP(loader)

struct space *loader_space(const struct loader *loader);
struct tables *loader_tables(const struct loader *loader);

// `helped` says whether the unwinder will now get further. It will not if a map is full.
MUST_CHECK struct error *loader_answer(struct loader *loader, const struct request *request,
                                       bool *helped);

// Gives another loader of the same process the sites in generated code that this one has been asked
// for. A walk in the kernel can ask for only one.
MUST_CHECK struct error *loader_pass_on_sites(struct loader *loader, struct loader *to);

// Loads the mappings and pages of the modules' frames in a stack that another engine has given. A
// walk in the kernel would ask for them one sample at a time. Replay cannot give an interpreter's
// frames, so if the stack has one, its tables are preloaded too.
MUST_CHECK struct error *loader_load_stack(struct loader *loader, const struct stack *stack);

// Loads what is mapped in a region before anything asks for it, and calls tables_preload.
void loader_preload(struct loader *loader, const struct region *region);

// For when the snapshot's regions have changed, in a range or anywhere. The ids of what was there
// lapse. The first also releases the tables that no mapping is left to use.
void loader_forget(struct loader *loader, struct range range);
void loader_forget_all(struct loader *loader);

// NULL for an id that is another loader's, has lapsed, or was never given out.
const struct loaded_mapping *loader_mapping(const struct loader *loader, uint32_t id);

// The mapping with a table at an address that a walk has come to; NULL if there is none.
const struct loaded_mapping *loader_table_at(const struct loader *loader, uint64_t address);

// Takes note of what a walk has used, which is then the last to be evicted.
void loader_note_walk(struct loader *loader, const struct trace *trace);

// False if the frame's mapping is not this loader's.
bool loader_read_frame(const struct loader *loader, const struct trace_frame *frame,
                       struct frame *out);

// Replaces the content of `out`. The unwinder may have used a mapping that the process no longer
// had. Nothing from that frame on can be trusted, so the stack ends there, in mapping_pending.
void loader_read_trace(const struct loader *loader, const struct trace *trace, struct stack *out);
