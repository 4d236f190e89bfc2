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

uint64_t hash_bytes(const void *bytes, size_t size);

// The key's value, or NULL.
void *hash_map_find(const struct hash_map *map, const void *key, size_t key_size);

// The key's value, which starts out zeroed if the key is new.
void *hash_map_insert(struct hash_map *map, const void *key, size_t key_size)
    __attribute__((returns_nonnull));

// Returns whether the key was there.
bool hash_map_remove(struct hash_map *map, const void *key, size_t key_size);

// Visits every value, in no order. The visitor must not add or remove keys.
typedef void hash_map_visitor(void *context, void *value, const void *key, size_t key_size);
void hash_map_visit(const struct hash_map *map, hash_map_visitor *visit, void *context);

// Empties the map.
void hash_map_cleanup(struct hash_map *map);
