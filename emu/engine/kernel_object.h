// The unwinder, loaded into the running kernel. Nothing of it outlives this process.

#pragma once

#include "engine/libbpf.h"

#define KERNEL_NEEDS "the kernel engine needs root, or CAP_BPF and CAP_PERFMON"

// The kernel allocates an array whole, so a map may be made smaller than it is declared.
struct map_size {
    const char *name; // NULL ends a list of them.
    uint32_t max_entries;
};

// As an engine, it has maps but no `run`. The kernel engine embeds it as its first member.
struct kernel_object {
    struct engine engine;
    struct opened_object opened;
    struct VECTOR_OF(struct mapped_map) mapped;
    struct ring_buffer *ring;
    int ring_descriptor;    // To poll.
    record_handler *handle; // While it is drained.
    void *context;
};

// Fills in a zeroed object, which needs its cleanup even on failure, and must not be moved. `path`
// is NULL for the embedded one.
MUST_CHECK struct error *kernel_object_load(const char *path, const struct arch *arch,
                                            const struct config *config,
                                            const struct map_size *sizes,
                                            struct kernel_object *out);

void kernel_object_cleanup(struct kernel_object *object);

// Leaves every map as it was once loaded. No program may be attached.
MUST_CHECK struct error *kernel_object_clear(struct kernel_object *object);

// Runs a program for each sample of a perf event, and of those that inherit from it.
MUST_CHECK struct error *kernel_object_attach(const struct kernel_object *object,
                                              const char *program, int event);

// Hands over the records that are in the ring buffer.
void kernel_object_drain(struct kernel_object *object, record_handler *handle, void *context);

MUST_CHECK struct error *kernel_check_privileges(void);
