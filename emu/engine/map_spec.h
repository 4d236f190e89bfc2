// A map as it is declared.

#pragma once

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
