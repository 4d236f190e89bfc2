// Between the native engine and a native build of the unwinder: what the build offers, and the
// stub helpers that it calls. Each stub behaves as bpf-helpers(7) says of the real one.

#pragma once

#include <stddef.h>

#include "bpf/protocol.h"
#include "engine/map_spec.h"

#define MAX_LOOPS (1U << 23) // The kernel's BPF_MAX_LOOPS.

struct native_map {
    void (*describe)(struct map_spec *spec);
};

struct native_program {
    const char *name;
    int (*run)(void *context);
};

// The linker gathers these arrays from the declarations, so there is no list to keep.
struct native_image {
    const struct native_map *maps;
    const struct native_map *maps_end;
    const struct native_program *programs;
    const struct native_program *programs_end;
};

extern const struct native_image native_image_amd64;
extern const struct native_image native_image_arm64;

extern _Thread_local struct config stub_config;

void *stub_map_lookup_elem(const void *map, const void *key);
int64_t stub_map_update_elem(const void *map, const void *key, const void *value, uint64_t flags);
int64_t stub_map_delete_elem(const void *map, const void *key);
int64_t stub_ringbuf_output(const void *map, const void *record, uint64_t size, uint64_t flags);
int64_t stub_probe_read_user(void *out, uint32_t size, const void *address);
int64_t stub_probe_read_kernel(void *out, uint32_t size, const void *address);
int64_t stub_tail_call(void *context, const void *map, uint32_t index);
uint64_t stub_get_current_pid_tgid(void);
void *stub_get_current_task_btf(void);
const void *stub_task_pt_regs(const void *task);
uint64_t stub_ktime_get_ns(void);
uint32_t stub_get_prandom_u32(void);
int64_t stub_get_stack(void *context, void *out, uint32_t size, uint64_t flags);
uint64_t stub_ringbuf_query(const void *map, uint64_t what);

// The elements of each array in the engine that this thread is running, in the order of the image's
// maps.
extern _Thread_local uint8_t *const *stub_arrays;
