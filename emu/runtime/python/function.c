#include "runtime/python/function.h"

#include "base/text.h"
#include "runtime/python/lines.h"

// Python spells a byte of a file name that is not UTF-8 as U+DC00 plus the byte (PEP 383).
static char *read_name(struct reader *description)
{
    const uint64_t width = read_u64(description);
    struct reader characters = description_text(description);
    struct buffer text = {0};
    description->overrun |= width != 1 && width != 2 && width != 4;
    while (!description->overrun && reader_left(&characters)) {
        const uint32_t character = (uint32_t)read_unsigned(&characters, width);
        if (character >= 0xdc80 && character <= 0xdcff)
            vector_push(&text, (uint8_t)character);
        else
            text_append_character(&text, character);
    }
    vector_push(&text, '\0');
    return (char *)text.items;
}

// The start of the table is read again, and last, so that it cannot have been freed unnoticed.
static enum end read_long_table(struct runtime *runtime, struct reader *description,
                                struct buffer *table)
{
    const uint64_t size = read_u64(description);
    const uint64_t address = read_u64(description);
    const size_t known = table->count;
    if (size > PYTHON_MAX_LINE_TABLE_SIZE || size <= known)
        return END_RUNTIME_CORRUPT;
    OWNED(heap) uint8_t *start = allocate(known, 1);
    buffer_append(table, NULL, size - known);
    if (!runtime_read_lasting(runtime, address + known, table->items + known, size - known) ||
        !runtime_read_lasting(runtime, address, start, known))
        return END_RUNTIME_UNREADABLE;
    return memcmp(start, table->items, known) == 0 ? END_NONE : END_RUNTIME_CORRUPT;
}

static bool find_line(const struct known_function *function, uint32_t position, uint32_t *out)
{
    return python_line_at(function->version,
                          reader_of(function->lines.items, function->lines.count, 0),
                          (int32_t)function->first_line, (int32_t)position, out);
}

enum end python_read_function(struct runtime *runtime, struct reader *description,
                              struct known_function *out)
{
    out->version = (uint32_t)read_u64(description);
    out->first_line = (uint32_t)read_u64(description);
    out->name = read_name(description);
    out->file = read_name(description);
    out->find_line = find_line;
    const struct reader table = description_text(description);
    buffer_append(&out->lines, table.bytes, table.size);
    return reader_left(description) && table.size == PYTHON_DESCRIBED_LINES
               ? read_long_table(runtime, description, &out->lines)
               : END_NONE;
}
