// The formats are those of the kernel's Documentation/bpf/btf.rst.

#include "engine/source_line.h"

#include <gelf.h>

#include "base/vector.h"
#include "engine/alu.h"

#define COLUMN_BITS 10

struct place {
    const char *section;
    uint64_t offset; // In bytes.
};

static void elf_cleanup(Elf **elf)
{
    elf_end(*elf);
}

static const char *name_of(Elf *elf, Elf_Scn *section)
{
    size_t names = 0;
    GElf_Shdr header;
    const char *name = elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(section, &header)
                           ? elf_strptr(elf, names, header.sh_name)
                           : NULL;
    return name ? name : "";
}

static Elf_Data *data_named(Elf *elf, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (strcmp(name_of(elf, section), name) == 0)
            return elf_getdata(section, NULL);
    }
    return NULL;
}

static struct reader content_of(const Elf_Data *data)
{
    return data && data->d_buf ? reader_of(data->d_buf, data->d_size, 0) : (struct reader){0};
}

// The last function that starts at or before an instruction.
static size_t function_start(const struct bpf_insn *code, size_t count, size_t at)
{
    size_t start = 0;
    for (size_t i = 0; i < count; i++) {
        const bool calls =
            code[i].code == (BPF_JMP | BPF_CALL) && code[i].src_reg == BPF_PSEUDO_CALL;
        const bool names = code[i].code == OPCODE_WIDE_LOAD && code[i].src_reg == BPF_PSEUDO_FUNC;
        const size_t target = i + 1 + (size_t)code[i].imm;
        if ((calls || names) && target <= at && target > start)
            start = target;
    }
    return start;
}

// Relocation changes operands, but neither opcodes nor destinations.
static bool is_copy_of(const struct bpf_insn *code, size_t count, struct reader original)
{
    for (size_t i = 0; i < count && reader_left(&original); i++) {
        const uint64_t word = read_u64(&original);
        if (code[i].code != (word & 0xff) || code[i].dst_reg != (word >> 8 & 15))
            return false;
    }
    return original.size > 0 && !reader_left(&original);
}

// libbpf does not say where it put each function, so it is recognised.
static struct place find_function(Elf *elf, const struct bpf_insn *code, size_t count)
{
    Elf_Data *symbols = data_named(elf, ".symtab");
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        Elf_Scn *section =
            GELF_ST_TYPE(symbol.st_info) == STT_FUNC ? elf_getscn(elf, symbol.st_shndx) : NULL;
        struct reader content = content_of(section ? elf_getdata(section, NULL) : NULL);
        read_bytes(&content, symbol.st_value);
        if (is_copy_of(code, count, read_part(&content, symbol.st_size)))
            return (struct place){name_of(elf, section), symbol.st_value};
    }
    return (struct place){0};
}

// Both headers have their own length at byte 4, and at byte 16 the offset and size of the part
// wanted: the strings of .BTF, and the lines of .BTF.ext.
static struct reader second_part(struct reader section)
{
    struct reader header = section;
    read_u32(&header);
    const uint64_t header_size = read_u32(&header);
    read_u64(&header);
    read_bytes(&section, header_size + read_u32(&header));
    return read_part(&section, read_u32(&header));
}

static const char *string_at(struct reader strings, uint32_t offset)
{
    read_bytes(&strings, offset);
    return read_string(&strings);
}

static char *line_at(Elf *elf, struct place place)
{
    const struct reader strings = second_part(content_of(data_named(elf, ".BTF")));
    struct reader lines = second_part(content_of(data_named(elf, ".BTF.ext")));
    const uint32_t record_size = read_u32(&lines);
    char *found = NULL;
    while (record_size > 0 && reader_left(&lines)) {
        const bool is_wanted = strcmp(string_at(strings, read_u32(&lines)), place.section) == 0;
        for (uint32_t left = read_u32(&lines); left > 0 && !lines.overrun; left--) {
            struct reader record = read_part(&lines, record_size);
            const uint32_t offset = read_u32(&record);
            const char *file = string_at(strings, read_u32(&record));
            const char *text = string_at(strings, read_u32(&record));
            const uint32_t line = read_u32(&record) >> COLUMN_BITS;
            if (!is_wanted || offset > place.offset || line == 0)
                continue;
            free(found);
            found = format("%s:%u: %s", file, line, text + strspn(text, " \t"));
        }
    }
    return found;
}

char *source_line(struct reader object, const struct bpf_insn *code, size_t count, size_t at)
{
    OWNED(vector) struct buffer copy = {0};
    buffer_append(&copy, object.bytes, object.size);
    OWNED(elf) Elf *elf = elf_memory((char *)copy.items, copy.count);
    if (!elf || at >= count)
        return NULL;
    const size_t start = function_start(code, count, at);
    struct place place = find_function(elf, code + start, count - start);
    place.offset += (at - start) * sizeof *code;
    return place.section ? line_at(elf, place) : NULL;
}
