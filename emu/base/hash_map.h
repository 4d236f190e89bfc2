// A hash map from byte strings to values of one size. A value stays where it is until its key is
// removed. A map is empty when zeroed, apart from value_size.

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_map {
    size_t value_size;
    size_t count;
    size_t bucket_count;
    struct hash_entry **buckets;
};

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15) // 2^64 over the golden ratio

uint64_t hash_bytes(const void *bytes, size_t size);

// A number's place in a cache of 2^bits slots.
static inline size_t hash_slot(uint64_t number, unsigned bits)
{
    return number * HASH_MULTIPLIER >> (64 - bits);
}

// The key's value, or NULL.
void *hash_map_find(const struct hash_map *map, const void *key, size_t key_size);

// The key's value, which starts out zeroed if the key is new.
void *hash_map_insert(struct hash_map *map, const void *key, size_t key_size)
    __attribute__((returns_nonnull));

// For a map that is used as a set: inserts the key, and returns whether it is new.
bool hash_map_add(struct hash_map *map, const void *key, size_t key_size);

// Returns whether the key was there.
bool hash_map_remove(struct hash_map *map, const void *key, size_t key_size);

struct hash_iterator {
    void *value;
    const void *key;
    size_t bucket;
    struct hash_entry *next;
};

// Steps from a zeroed iterator to the first entry, and from there to the next.
bool hash_map_next(const struct hash_map *map, struct hash_iterator *iterator);

// In no order. Keys must not be added meanwhile.
#define hash_map_each(entry, map) \
    for (struct hash_iterator entry = {0}; hash_map_next(map, &(entry));)

// Empties the map.
void hash_map_cleanup(struct hash_map *map);
