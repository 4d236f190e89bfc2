// What a whole table costs and covers.

#pragma once

#include "module/module.h"
#include "table/rows.h"

struct table_stats {
    uint64_t rows;
    uint64_t rules;
    uint64_t bytes;          // In the maps: rows, page entries and rules.
    uint64_t code_bytes;     // Of executable sections; without sections, of executable segments.
    uint64_t covered_bytes;  // Those of them whose rule leads to a caller or marks the bottom.
    uint64_t inferred_bytes; // Those of them whose rule comes from the code.
    uint64_t unsupported[REASON_COUNT]; // Spans, by reason.
};

// The rule set must hold only this table's rules.
struct table_stats table_stats(const struct module *module, const struct rows *rows);
