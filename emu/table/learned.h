// Rules that have been learned from a module's code. The first to claim an address keeps it.

#pragma once

#include "base/hash_map.h"
#include "table/rows.h"

struct learned {
    struct rule_set *rules;
    struct hash_map by_page; // Page number -> index in `pages`
    struct VECTOR_OF(struct learned_page) pages;
};

void learned_add(struct learned *learned, struct range range, const struct rule *rule);

// NULL if there is none. Good until the next is added.
const struct rule *learned_find(const struct learned *learned, uint64_t address);

// Extends the rows to `end`, with gaps where nothing has been learned.
void learned_extend(const struct learned *learned, uint64_t end, struct rows *rows);

void learned_cleanup(struct learned *learned);
