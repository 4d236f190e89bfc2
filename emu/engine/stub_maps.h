// What the native and vm engines have in common: maps outside the kernel, and the kernel's limits.

#pragma once

#include "engine/engine.h"

// The kernel's MAX_TAIL_CALL_CNT.
#define MAX_TAIL_CALLS 33

// Such an engine embeds this as its first member. A program array holds 1 more than a program's
// index, or 0 for none.
struct stub_engine {
    struct engine engine;
    struct VECTOR_OF(struct map *) maps;
};

MUST_CHECK struct error *stub_engine_add_map(struct stub_engine *stubs,
                                             const struct map_spec *spec);

// Finds a program's index by its name.
typedef struct error *program_finder(struct engine *engine, const char *name, uint32_t *out);

MUST_CHECK struct error *stub_engine_link_programs(struct stub_engine *stubs, program_finder *find);

// bpf_tail_call: the program to go on in, unless there is none or `calls_made` is at the limit.
bool stub_tail_call_target(struct map *programs, uint32_t slot, uint32_t *calls_made,
                           uint32_t *out);

// bpf_ringbuf_output
int64_t stub_output(struct map *ring, const void *record, uint64_t size, uint64_t flags);

void stub_engine_drain(struct stub_engine *stubs, record_handler *handle, void *context);
void stub_engine_free_maps(struct stub_engine *stubs);

// For struct engine_ops.
struct error *stub_engine_find_map(struct engine *engine, const char *name, struct engine_map *out);
int64_t stub_engine_update(struct engine *engine, const struct engine_map *map, const void *key,
                           const void *value);
int64_t stub_engine_remove(struct engine *engine, const struct engine_map *map, const void *key);
