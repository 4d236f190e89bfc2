#include "table/rows.h"

void rows_extend(struct rows *rows, uint64_t end, const struct rule *rule)
{
    if (end > rows->cursor)
        rows_extend_by_index(rows, end, rule ? rule_set_intern(rows->rules, rule) : 0);
}

void rows_clear(struct rows *rows)
{
    rows->pages.count = 0;
    rows->packed.count = 0;
}

void rows_cleanup(struct rows *rows)
{
    free(rows->pages.items);
    free(rows->packed.items);
}

static struct span span_at(const struct rows *rows, struct span_iterator at)
{
    const struct page_rows *page = &rows->pages.items[at.page];
    const uint32_t *row = &rows->packed.items[page->first + at.row];
    const uint64_t base = page->number << PAGE_BITS;
    const uint32_t end = at.row + 1 < page->count ? row_offset(row[1]) : PAGE_SPAN;
    return (struct span){{base + row_offset(*row), base + end}, row_rule(*row)};
}

bool rows_next_span(const struct rows *rows, struct span_iterator *iterator, struct span *out)
{
    if (iterator->page == rows->pages.count)
        return false;
    *out = span_at(rows, *iterator);
    for (;;) {
        if (++iterator->row == rows->pages.items[iterator->page].count)
            *iterator = (struct span_iterator){iterator->page + 1, 0};
        if (iterator->page == rows->pages.count)
            return true;
        const struct span next = span_at(rows, *iterator);
        if (next.rule != out->rule || next.range.start != out->range.end)
            return true;
        out->range.end = next.range.end;
    }
}

bool rows_find(const struct rows *rows, uint64_t address, struct span *out)
{
    // The span starts no earlier than the last page before the address's that has a change of rule.
    struct span_iterator iterator = {vector_rank(&rows->pages, address >> PAGE_BITS), 0};
    iterator.page -= smaller(iterator.page, 2);
    while (iterator.page > 0 && rows->pages.items[iterator.page].count == 1)
        iterator.page--;
    while (rows_next_span(rows, &iterator, out) && out->range.start <= address) {
        if (range_contains(out->range, address))
            return true;
    }
    return false;
}
