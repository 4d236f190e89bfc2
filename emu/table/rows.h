// Packs rules for consecutive address ranges into the pages and rows of bpf/rule.h.

#pragma once

#include "base/range.h"
#include "table/rules.h"

struct page_rows {
    uint64_t number; // ELF address >> PAGE_BITS
    size_t first;
    uint32_t count;
};

struct rows {
    struct rule_set *rules; // Borrowed.
    struct VECTOR_OF(struct page_rows) pages;
    struct VECTOR_OF(uint32_t) packed;
    uint64_t cursor; // Where the next range starts. It may skip ahead to the start of a page.
};

// Gives [cursor, end) a rule, unless that is empty. NULL is RULE_GAP.
void rows_extend(struct rows *rows, uint64_t end, const struct rule *rule);

// The same for a rule that is in the set already.
static inline void rows_extend_by_index(struct rows *rows, uint64_t end, uint32_t index)
{
    for (uint64_t at = rows->cursor; at < end; at = rows->cursor) {
        const uint32_t offset = (uint32_t)(at % PAGE_SPAN);
        rows->cursor = at + smaller(end - at, PAGE_SPAN - offset);
        if (offset == 0)
            vector_push(&rows->pages, (struct page_rows){at >> PAGE_BITS, rows->packed.count, 0});
        else if (row_rule(*vector_last(&rows->packed)) == index)
            continue;
        vector_push(&rows->packed, row_pack(offset, index));
        vector_last(&rows->pages)->count++;
    }
}

// Empties it for reuse.
void rows_clear(struct rows *rows);

void rows_cleanup(struct rows *rows);

// One run of addresses with the same rule, however many pages it crosses.
struct span {
    struct range range;
    uint32_t rule;
};

struct span_iterator {
    size_t page;
    uint32_t row;
};

// Steps through the rows in order, from a zeroed iterator.
bool rows_next_span(const struct rows *rows, struct span_iterator *iterator, struct span *out);

// The span that has an address, if the rows cover it.
bool rows_find(const struct rows *rows, uint64_t address, struct span *out);
