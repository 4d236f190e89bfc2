// A map as it is declared.

#pragma once

#include <stddef.h>
#include <stdint.h>

// The members have the names that libbpf's syntax gives them.
struct map_spec {
    const char *name;
    uint32_t type;
    uint32_t map_flags;
    uint32_t max_entries;
    uint32_t key_size;
    uint32_t value_size;
};

// From one value to the next.
static inline size_t map_stride(const struct map_spec *spec)
{
    return ((size_t)spec->value_size + 7) / 8 * 8;
}
