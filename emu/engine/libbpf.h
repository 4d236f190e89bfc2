// libbpf, loaded on first use, and a build of the unwinder opened with it.

#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/lazy.h"
#include "engine/engine.h"

#define LIBBPF_FUNCTIONS(FUNCTION)             \
    FUNCTION(bpf_map__fd)                      \
    FUNCTION(bpf_map__initial_value)           \
    FUNCTION(bpf_map__is_internal)             \
    FUNCTION(bpf_map__key_size)                \
    FUNCTION(bpf_map__map_flags)               \
    FUNCTION(bpf_map__max_entries)             \
    FUNCTION(bpf_map__name)                    \
    FUNCTION(bpf_map__set_initial_value)       \
    FUNCTION(bpf_map__set_max_entries)         \
    FUNCTION(bpf_map__type)                    \
    FUNCTION(bpf_map__value_size)              \
    FUNCTION(bpf_map_delete_elem)              \
    FUNCTION(bpf_map_get_next_key)             \
    FUNCTION(bpf_map_update_elem)              \
    FUNCTION(bpf_object__close)                \
    FUNCTION(bpf_object__find_map_by_name)     \
    FUNCTION(bpf_object__find_program_by_name) \
    FUNCTION(bpf_object__gen_loader)           \
    FUNCTION(bpf_object__load)                 \
    FUNCTION(bpf_object__next_map)             \
    FUNCTION(bpf_object__next_program)         \
    FUNCTION(bpf_object__open_mem)             \
    FUNCTION(bpf_program__fd)                  \
    FUNCTION(bpf_program__insn_cnt)            \
    FUNCTION(bpf_program__insns)               \
    FUNCTION(bpf_program__name)                \
    FUNCTION(libbpf_num_possible_cpus)         \
    FUNCTION(libbpf_probe_bpf_prog_type)       \
    FUNCTION(libbpf_set_print)                 \
    FUNCTION(ring_buffer__consume)             \
    FUNCTION(ring_buffer__free)                \
    FUNCTION(ring_buffer__new)

struct libbpf {
    LIBBPF_FUNCTIONS(LAZY_MEMBER)
};

MUST_CHECK struct error *libbpf_load(struct libbpf *out);

// Zeroed, it is closed.
struct opened_object {
    struct libbpf libbpf;
    const char *name;    // For messages.
    struct source *file; // NULL for an embedded one.
    struct reader bytes;
    struct bpf_object *object;
};

// Opens the file at `path`, or else the embedded object, and sets its constants. One whose maps or
// constants are not laid out as this program's are is refused. `log` is for the verifier; it may be
// NULL.
MUST_CHECK struct error *opened_object_open(const char *path, const struct arch *arch,
                                            const struct config *config, struct buffer *log,
                                            struct opened_object *out);

void opened_object_cleanup(struct opened_object *opened);

struct map_spec opened_object_map(const struct opened_object *opened, const struct bpf_map *map);
