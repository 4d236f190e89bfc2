#include "suite/trim_module.h"

#include "module/partial.h"
#include "module/symbols.h"
#include "table/table.h"

#define ENTRY_STUB_SIZE 256

static bool is_essential(const struct elf_file *file, const GElf_Shdr *section)
{
    static const char *const names[] = {".eh_frame",     ".eh_frame_hdr",  ".debug_frame",
                                        ".zdebug_frame", ".gnu_debuglink", ".interp"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(elf_file_section_name(file, section), names[i]) == 0)
            return section->sh_type != SHT_NOBITS;
    }
    switch (section->sh_type) {
    case SHT_NOTE:
    case SHT_SYMTAB:
    case SHT_SYMTAB_SHNDX:
    case SHT_STRTAB:
    case SHT_DYNSYM:
    case SHT_DYNAMIC:
    case SHT_HASH:
    case SHT_GNU_HASH:
    case SHT_GNU_versym:
    case SHT_GNU_verdef:
    case SHT_GNU_verneed:
        return true;
    default:
        return false;
    }
}

static void keep(struct ranges *kept, uint64_t offset, uint64_t size)
{
    ranges_add(kept, offset, offset + size);
}

static void keep_structure(const struct elf_file *file, struct ranges *kept)
{
    keep(kept, 0, sizeof file->header);
    keep(kept, file->header.e_phoff, file->segments.count * sizeof(GElf_Phdr));
    keep(kept, file->header.e_shoff, file->sections.count * sizeof(GElf_Shdr));
    vector_each(section, &file->sections) {
        if (is_essential(file, section))
            keep(kept, section->sh_offset, section->sh_size);
    }
    vector_each(segment, &file->segments) {
        const uint32_t type = segment->p_type;
        if (file->sections.count == 0 &&
            (type == PT_NOTE || type == PT_DYNAMIC || type == PT_INTERP || type == PT_GNU_EH_FRAME))
            keep(kept, segment->p_offset, segment->p_filesz);
    }
}

static void keep_code(const struct module *module, struct range code, struct ranges *kept)
{
    const GElf_Phdr *segment = elf_file_segment_at(module->file, code.start);
    if (segment)
        keep(kept, segment->p_offset + (code.start - segment->p_vaddr),
             smaller(code.end, segment->p_vaddr + segment->p_filesz) - code.start);
}

static void list_parts(struct module *module, const struct stacks *stacks, struct partial *out)
{
    struct source *source = module->file->source;
    keep_structure(module->file, &out->kept);

    // Without sections, only reading them tells where unwind data and symbols are.
    source->log = &out->kept;
    OWNED(table) struct table *table = table_new(module);
    OWNED(rule_set) struct rule_set *rules = rule_set_new();
    OWNED(rows) struct rows rows = {.rules = rules};
    table_build_all(table, &rows);
    module_read_all_symbols(module);
    source->log = NULL;

    const uint64_t entry = module->file->header.e_entry;
    keep_code(module, (struct range){entry, entry + ENTRY_STUB_SIZE}, &out->kept);
    vector_each(stack, stacks) {
        vector_each(frame, &stack->frames) {
            struct span span;
            struct symbol symbol;
            if (!frame->file || frame->file->module != module ||
                !rows_find(&rows, frame->elf_address, &span) || span.rule != 0)
                continue;
            keep_code(module,
                      module_symbol_at(module, frame->elf_address, &symbol) ? symbol.range
                                                                            : span.range,
                      &out->kept);
        }
    }
    ranges_normalize(&out->kept);
}

void list_essentials(struct module *module, const struct stacks *stacks, struct ranges *out)
{
    OWNED(partial) struct partial partial = {0};
    list_parts(module, stacks, &partial);
    vector_each(range, &partial.kept)
        vector_push(out, *range);
}

struct error *trim_module(struct module *module, const struct stacks *stacks, struct source **out)
{
    OWNED(partial) struct partial partial = {0};
    list_parts(module, stacks, &partial);
    return partial_write(module, &partial, out);
}
