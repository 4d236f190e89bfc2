#include "symbols/kallsyms.h"

#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

// The file gives no sizes, so a function is taken to reach to the next symbol, within reason.
#define LARGEST_FUNCTION (UINT64_C(256) << 10)

#define ADDRESS_DIGITS 16

void kallsyms_cleanup(struct kallsyms *list)
{
    free(list->text.items);
    free(list->symbols.items);
}

// Cuts up "ADDRESS TYPE NAME", which a tab and "[MODULE]" may follow. A hidden address is 0.
static bool parse_line(char *line, struct kernel_symbol *out)
{
    char *rest = NULL;
    const uint64_t address = strtoull(line, &rest, 16);
    if (rest[0] != ' ' || !rest[1] || rest[2] != ' ' || !rest[3])
        return false;
    const bool is_code = strchr("tTwW", rest[1]);
    rest += 3;
    const char *name = strsep(&rest, "\t");
    *out = (struct kernel_symbol){address, name, rest ? rest : "", is_code};
    return true;
}

// False if any line is malformed.
static bool parse_text(struct kallsyms *list)
{
    bool is_whole = true;
    char *rest = (char *)list->text.items;
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        struct kernel_symbol symbol;
        if (!parse_line(line, &symbol))
            is_whole &= !*line;
        else if (symbol.address)
            vector_push(&list->symbols, symbol);
    }
    vector_sort_by_key(&list->symbols);
    return is_whole;
}

void kallsyms_read(const char *path, struct kallsyms *out)
{
    if (!failed(read_whole_file(path, &out->text)))
        parse_text(out);
}

// The offsets of the line that has an offset, with its newline.
static struct range line_around(struct reader text, size_t offset)
{
    const uint8_t *before = memrchr(text.bytes, '\n', offset);
    const uint8_t *after = memchr(text.bytes + offset, '\n', text.size - offset);
    return (struct range){before ? (size_t)(before + 1 - text.bytes) : 0,
                          after ? (size_t)(after + 1 - text.bytes) : text.size};
}

// A module's line counts as beyond all addresses, which keeps the text in order.
static uint64_t address_on(struct reader text, struct range line)
{
    char digits[ADDRESS_DIGITS + 1] = {0};
    const size_t size = line.end - line.start;
    memcpy(digits, text.bytes + line.start, smaller(size, ADDRESS_DIGITS));
    return memchr(text.bytes + line.start, '\t', size) ? UINT64_MAX : strtoull(digits, NULL, 16);
}

// Where the first line starts that is beyond an address.
static size_t offset_beyond(struct reader text, uint64_t address)
{
    struct range left = {0, text.size};
    while (left.start < left.end) {
        const struct range line = line_around(text, left.start + (left.end - left.start) / 2);
        if (address_on(text, line) <= address)
            left.start = line.end;
        else
            left.end = line.start;
    }
    return left.start;
}

// That is all the names of the last symbol up to the address, and a line on either side.
void kallsyms_excerpt(struct reader text, uint64_t address, struct kallsyms *out)
{
    const size_t next = offset_beyond(text, address);
    if (next == 0 || next == text.size)
        return;
    const struct range following = line_around(text, next);
    const size_t names = offset_beyond(text, address_on(text, line_around(text, next - 1)) - 1);
    const size_t first = names ? line_around(text, names - 1).start : 0;
    if (names >= next || address_on(text, following) == UINT64_MAX ||
        memchr(text.bytes + first, '\0', following.end - first))
        return;
    buffer_append(&out->text, text.bytes + first, following.end - first);
    vector_push(&out->text, '\0');
    if (!parse_text(out))
        out->symbols.count = 0;
}

static bool marks_end_of_code(const char *name)
{
    return strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0;
}

const struct kernel_symbol *kallsyms_find(const struct kallsyms *list, uint64_t address)
{
    const struct kernel_symbol *symbols = list->symbols.items;
    const size_t next = vector_rank(&list->symbols, address);
    if (next == 0)
        return NULL;
    // Of several names for an address, the kernel's own backtraces use the first.
    const struct kernel_symbol *symbol = &symbols[next - 1];
    while (symbol > symbols && symbol[-1].address == symbol->address)
        symbol--;

    // What follows a module's last function may be code that has no symbol.
    const bool is_last =
        next == list->symbols.count || strcmp(symbols[next].module, symbol->module) != 0;
    const bool reaches = address - symbol->address < (is_last ? MEMORY_PAGE : LARGEST_FUNCTION);
    return reaches && symbol->is_code && !marks_end_of_code(symbol->name) ? symbol : NULL;
}

uint64_t kallsyms_module_start(const struct kallsyms *list, const struct kernel_symbol *function)
{
    const struct kernel_symbol *first = function;
    while (first > list->symbols.items && first[-1].is_code &&
           strcmp(first[-1].module, function->module) == 0)
        first--;
    return align_down(first->address, MEMORY_PAGE);
}

uint64_t kallsyms_text_address(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    OWNED(heap) char *line = NULL;
    size_t capacity = 0;
    struct kernel_symbol entry = {0};
    bool found = false;
    while (!found && getline(&line, &capacity, file) > 0)
        found = parse_line(text_trim(line), &entry) && strcmp(entry.name, "_text") == 0;
    fclose(file);
    return found ? entry.address : 0;
}
