// The unwinder's maps. Every engine finds them here; the host knows them by name.

#pragma once

#include "platform.h"
#include "walk.h"

#define DEADLINE_SLOTS 512 // For requests, and as many for copies.

// clang-format off

#define KEYED_MAP(name, map_type, flags, size, key_type, value_type) \
    MAP(name,                                                        \
        __uint(type, map_type);                                      \
        __uint(map_flags, flags);                                    \
        __uint(max_entries, size);                                   \
        __type(key, key_type);                                       \
        __type(value, value_type);                                   \
    )

// A hash map that takes memory only for the entries that it has.
#define HASH_MAP(name, size, key_type, value_type) \
    KEYED_MAP(name, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, size, key_type, value_type)

// An array that the host maps into its own memory.
#define SHARED_ARRAY_MAP(name, size, value_type) \
    KEYED_MAP(name, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, size, uint32_t, value_type)

// One value for each processor, at index 0.
#define PER_CPU_MAP(name, value_type) \
    KEYED_MAP(name, BPF_MAP_TYPE_PERCPU_ARRAY, 0, 1, uint32_t, value_type)

// Filled by the host: what is mapped where, by process and address.
KEYED_MAP(mappings, BPF_MAP_TYPE_LPM_TRIE, BPF_F_NO_PREALLOC, 1 << 20,
          struct mapping_key, struct mapping)

// Filled by the host: where each page of each table has its rows.
HASH_MAP(pages, 1 << 18, struct page_key, struct page)

// Filled by the host: the rows of all pages. One array, because the verifier inlines its look-ups.
SHARED_ARRAY_MAP(rows, 1 << 14, struct row_block)

// Filled by the host: the rules that all tables share.
SHARED_ARRAY_MAP(rules, MAX_RULES, struct rule)

// Set by the host: how often it has corrected rows that were in the maps, or freed rules.
SHARED_ARRAY_MAP(revision, 1, uint64_t)

// Filled by the host: the data of each language runtime, by the id of its mapping.
HASH_MAP(runtimes, 1 << 12, uint32_t, struct runtime_data)

// Filled by the host: a mapping of each process whose data is there, for each program that it needs.
HASH_MAP(interpreters, 1 << 12, struct interpreter_key, struct mapping)

// Filled by the host: the rules for the sites that walks have met.
HASH_MAP(sites, 1 << 16, struct site_key, struct site)

// Filled by the host in replay mode: the thread to unwind, and the reads that must fail.
SHARED_ARRAY_MAP(replay, 1, struct replay)

// Filled by the host for replay in the kernel: where each page of the snapshot is, by its address.
HASH_MAP(staged_pages, 1 << 16, uint64_t, struct staged_page)

// Filled by the host from TAIL_PROGRAMS.
KEYED_MAP(programs, BPF_MAP_TYPE_PROG_ARRAY, 0, PROGRAM_COUNT, uint32_t, uint32_t)

// The walk in progress: too large for the BPF stack, and it has to outlive tail calls.
PER_CPU_MAP(walks, struct walk)

// The frames that interpreters add to the walk in progress, which would not fit in struct walk.
PER_CPU_MAP(interpreted, struct interpreted_trace)

// The description that an interpreter is putting together.
PER_CPU_MAP(description, struct description_record)

// What interpreters have worked out or sent of late, by the hash of a key.
KEYED_MAP(memos, BPF_MAP_TYPE_ARRAY, 0, 1 << MEMO_BITS, uint32_t, struct memo)

// With config.is_profile: the rules of the return addresses that earlier walks have met.
PER_CPU_MAP(remembered, struct remembered_rules)

// When each kind of message may next be sent, by its hash.
KEYED_MAP(deadlines, BPF_MAP_TYPE_ARRAY, 0, 2 * DEADLINE_SLOTS, uint32_t, uint64_t)

// Read by the host: traces, requests and explanations.
MAP(records,
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 22);
)

// Read by the host: totals over all walks.
SHARED_ARRAY_MAP(counters, 1, struct counters)

// clang-format on

INLINE void *array_element(const void *map, uint32_t index)
{
    return bpf_map_lookup_elem((void *)map, &index);
}
