// What bpf/platform.h provides in a native build: the BPF declarations in terms of native_abi.h.
// NATIVE_IMAGE names the build, and everything else in it is static, so several link together.

#pragma once

#include <errno.h>

#include "engine/native_abi.h"

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define STRING_(text) #text
#define STRING(text) STRING_(text)
#define GATHERED_IN(suffix) __attribute__((used, section(STRING(PASTE(NATIVE_IMAGE, suffix)))))

#define FUNCTION static
#define INLINE static inline __attribute__((always_inline))

// A map's attributes become statements that fill in its description.
#define __uint(attribute, value) spec->attribute = (value)
#define __type(attribute, type) spec->attribute##_size = sizeof(type)
#define MAP(map, ...)                                 \
    INLINE void describe_##map(struct map_spec *spec) \
    {                                                 \
        spec->name = #map;                            \
        __VA_ARGS__                                   \
    }                                                 \
    static const struct native_map map GATHERED_IN(_maps) = {describe_##map};

#define PROGRAM(name)                                                                         \
    static int name(void *context);                                                           \
    static const struct native_program program_##name GATHERED_IN(_programs) = {#name, name}; \
    static int name(void *context)

// The linker defines __start_SECTION and __stop_SECTION.
#define BOUND(side, suffix) PASTE(side, PASTE(NATIVE_IMAGE, suffix))
extern const struct native_map BOUND(__start_, _maps)[], BOUND(__stop_, _maps)[];
extern const struct native_program BOUND(__start_, _programs)[], BOUND(__stop_, _programs)[];
const struct native_image NATIVE_IMAGE = {BOUND(__start_, _maps), BOUND(__stop_, _maps),
                                          BOUND(__start_, _programs), BOUND(__stop_, _programs)};

// The verifier inlines a lookup in an array, and a frame takes about ten of them. The description
// folds into constants.
INLINE void *inlined_lookup(const struct native_map *map, const void *key)
{
    struct map_spec spec = {0};
    map->describe(&spec);
    if (spec.type != BPF_MAP_TYPE_ARRAY && spec.type != BPF_MAP_TYPE_PERCPU_ARRAY)
        return stub_map_lookup_elem(map, key);
    uint32_t index;
    __builtin_memcpy(&index, key, sizeof index);
    uint8_t *elements = stub_arrays[map - BOUND(__start_, _maps)];
    return index < spec.max_entries ? elements + index * map_stride(&spec) : NULL;
}

// It inlines a loop too.
INLINE int64_t inlined_loop(uint32_t count, long (*body)(uint32_t, void *), void *argument,
                            uint64_t flags)
{
    if (flags)
        return -EINVAL;
    if (count > MAX_LOOPS)
        return -E2BIG;
    for (uint32_t i = 0; i < count; i++) {
        if (body(i, argument))
            return i + 1;
    }
    return count;
}

#define KERNEL_STRUCT
#define OPAQUE(variable) ((void)0)
#define ATOMIC_ADD(place, value) (*(place) += (value)) // An engine belongs to one thread.

#define config stub_config

// libbpf exports functions with some of these names, so the stubs have others.
#define bpf_map_lookup_elem inlined_lookup
#define bpf_map_update_elem stub_map_update_elem
#define bpf_map_delete_elem stub_map_delete_elem
#define bpf_ringbuf_output stub_ringbuf_output
#define bpf_probe_read_user stub_probe_read_user
#define bpf_probe_read_kernel stub_probe_read_kernel
#define bpf_tail_call stub_tail_call
#define bpf_loop inlined_loop
#define bpf_get_current_pid_tgid stub_get_current_pid_tgid
#define bpf_get_current_task_btf stub_get_current_task_btf
#define bpf_task_pt_regs stub_task_pt_regs
#define bpf_ktime_get_ns stub_ktime_get_ns
#define bpf_get_prandom_u32 stub_get_prandom_u32
#define bpf_get_stack stub_get_stack
#define bpf_ringbuf_query stub_ringbuf_query
