#include "table/cfi_index.h"

#include <dwarf.h>

#include "table/cfi_program.h"
#include "table/eh_frame_search.h"

// The one encoding that linkers write and that libgcc can search.
#define TABLE_ENCODING (DW_EH_PE_datarel | DW_EH_PE_sdata4)
#define TABLE_ENTRY_SIZE 8
#define LARGEST_HEADER 24

struct cfi_entry {
    uint64_t start;    // Of the code.
    uint64_t position; // Of the FDE.
};

struct cfi_index {
    struct provider provider;
    struct cfi_section section;
    struct module *owner;    // For .debug_frame, which may be in this one's debug file.
    uint64_t header_address; // If the entries are those of .eh_frame_hdr.
    uint64_t table_offset;   // In the file.
    struct VECTOR_OF(struct cfi_entry) scanned;
    uint64_t next_number; // That after `recent`: most entries are asked for twice in a row.
    struct cfi_entry recent;
};

static struct rule rule_for_loss(const struct cfi_index *index, enum cfi_record loss)
{
    return loss == CFI_ABSENT ? rule_stop(END_MISSING_DATA, index->section.kind)
                              : rule_unsupported(REASON_DAMAGED, index->section.kind);
}

static void note_loss(struct cfi_index *index, struct error *cause)
{
    index->provider.loss = rule_for_loss(index, cause->code == ENODATA ? CFI_ABSENT : CFI_DAMAGED);
    error_free(cause);
}

static struct cfi_entry entry_at(struct cfi_index *index, uint64_t number)
{
    if (!index->table_offset)
        return index->scanned.items[number];
    if (index->next_number == number + 1)
        return index->recent;

    struct reader entry;
    struct error *error =
        source_view(index->section.module->file->source,
                    index->table_offset + number * TABLE_ENTRY_SIZE, TABLE_ENTRY_SIZE, &entry);
    if (error) {
        note_loss(index, error);
        return (struct cfi_entry){UINT64_MAX, 0};
    }
    index->next_number = number + 1;
    index->recent.start = index->header_address + (uint64_t)read_signed(&entry, 4);
    index->recent.position = index->header_address + (uint64_t)read_signed(&entry, 4);
    return index->recent;
}

static uint64_t start_of_fde(struct provider *provider, uint64_t number)
{
    return entry_at((struct cfi_index *)provider, number).start;
}

static void read_fde(struct described_function *function)
{
    struct cfi_index *index = (struct cfi_index *)function->provider;
    const struct cfi_entry entry = entry_at(index, function->number);
    struct fde *fde = &function->fde;
    if (cfi_read_record(&index->section, entry.position, fde, &(uint64_t){0}) != CFI_FDE ||
        fde->range.start != entry.start)
        *fde = (struct fde){.range = {entry.start, UNKNOWN_END}};
    function->range = fde->range;
    function->is_signal_frame = fde->cie && fde->cie->is_signal_frame;
}

static void extend_over_fde(const struct described_function *function, uint64_t end,
                            struct rows *rows)
{
    struct cfi_index *index = (struct cfi_index *)function->provider;
    if (function->fde.cie) {
        cfi_run(&index->section, &function->fde, end, rows);
        return;
    }
    const uint64_t position = entry_at(index, function->number).position;
    const struct rule lost = rule_for_loss(
        index, cfi_read_record(&index->section, position, &(struct fde){0}, &(uint64_t){0}));
    rows_extend(rows, end, &lost);
}

static void cleanup_index(struct provider *provider)
{
    struct cfi_index *index = (struct cfi_index *)provider;
    cfi_section_cleanup(&index->section);
    free(index->scanned.items);
}

static struct cfi_index *index_new(const struct module *module, enum rule_source kind)
{
    static const struct provider_ops ops = {start_of_fde, read_fde, extend_over_fde,
                                            .cleanup = cleanup_index, .is_audited = true};
    struct cfi_index *index = NEW(struct cfi_index);
    *index = (struct cfi_index){{.ops = &ops}, .section = cfi_section_of(module, kind)};
    return index;
}

// Where the section's end is known, a terminator is only padding between its parts.
static void scan(struct cfi_index *index, struct range positions, bool ends_at_terminator)
{
    for (uint64_t position = positions.start, next = 0; position < positions.end; position = next) {
        struct fde fde;
        next = positions.end;
        const enum cfi_record kind = cfi_read_record(&index->section, position, &fde, &next);
        if (kind == CFI_TERMINATOR && ends_at_terminator)
            break;
        if (kind == CFI_DAMAGED || kind == CFI_ABSENT)
            index->provider.loss = rule_for_loss(index, kind);
        // Linkers leave the FDEs of discarded code in .debug_frame, at address 0.
        if (kind == CFI_FDE && fde.range.start != 0 && fde.range.start < fde.range.end)
            vector_push(&index->scanned, (struct cfi_entry){fde.range.start, position});
    }
    vector_sort_by_key(&index->scanned);
    index->provider.count = index->scanned.count;
}

static void scan_to_terminator(struct cfi_index *index, uint64_t address)
{
    const GElf_Phdr *segment = elf_file_segment_at(index->section.module->file, address);
    if (segment)
        scan(index, (struct range){address, segment->p_vaddr + segment->p_filesz}, true);
    else
        index->provider.loss = rule_for_loss(index, CFI_DAMAGED);
}

// Reads .eh_frame_hdr, and returns whether that has a table to search. `eh_frame` gets the address
// of .eh_frame, if the header has it.
static bool read_header(struct cfi_index *index, struct range where, uint64_t *eh_frame)
{
    const struct module *module = index->section.module;
    struct reader header;
    struct error *error = elf_file_view(module->file, where.start,
                                        smaller(where.end - where.start, LARGEST_HEADER), &header);
    if (error) {
        note_loss(index, error);
        return false;
    }
    const uint8_t version = read_u8(&header);
    const uint8_t pointer_encoding = read_u8(&header);
    const uint8_t count_encoding = read_u8(&header);
    const uint8_t table_encoding = read_u8(&header);
    const struct pointer_bases bases = {.data = where.start};
    const uint64_t address = cfi_read_pointer(&header, pointer_encoding, module, bases);
    if (version != 1 || header.overrun) {
        index->provider.loss = rule_for_loss(index, CFI_DAMAGED);
        return false;
    }
    *eh_frame = address;

    const uint64_t count = cfi_read_pointer(&header, count_encoding, module, bases);
    if (header.overrun || count == 0 || table_encoding != TABLE_ENCODING ||
        count > smaller(where.end - reader_where(&header), module->file->source->size) /
                    TABLE_ENTRY_SIZE)
        return false;
    index->provider.count = count;
    index->header_address = where.start;
    index->table_offset = (uint64_t)(header.bytes - module->file->source->image) + header.position;
    return true;
}

struct provider *eh_frame_provider(struct module *module)
{
    const GElf_Phdr *header = elf_file_segment(module->file, PT_GNU_EH_FRAME);
    const GElf_Shdr *section = elf_file_section(module->file, ".eh_frame");
    if (header && header->p_filesz == 0)
        header = NULL;
    if (section && section->sh_type == SHT_NOBITS)
        return NULL;
    uint64_t address = header || module->file->sections.count ? 0 : search_for_eh_frame(module);
    if (!header && !section && !address)
        return NULL;

    struct cfi_index *index = index_new(module, SOURCE_EH_FRAME);
    if (header &&
        read_header(index, (struct range){header->p_vaddr, header->p_vaddr + header->p_filesz},
                    &address))
        return &index->provider;
    if (section) {
        index->provider.loss = (struct rule){0};
        scan(index, (struct range){section->sh_addr, section->sh_addr + section->sh_size}, false);
    } else if (address) {
        scan_to_terminator(index, address);
    }
    return &index->provider;
}

const GElf_Shdr *debug_frame_section(const struct module *module)
{
    const GElf_Shdr *section = elf_file_section(module->file, ".debug_frame");
    if (!section)
        section = elf_file_section(module->file, ".zdebug_frame");
    return section && section->sh_type != SHT_NOBITS ? section : NULL;
}

struct module *table_debug_file(struct module *module)
{
    struct module *debug_file = debug_frame_section(module) ? NULL : module_debug_file(module);
    return debug_file && debug_frame_section(debug_file) ? debug_file : NULL;
}

// Most stacks stay within .eh_frame, and are spared the search for a debug file.
static void open_debug_frame(struct provider *provider)
{
    struct cfi_index *index = (struct cfi_index *)provider;
    const struct module *holder = table_debug_file(index->owner) ?: index->owner;
    const GElf_Shdr *section = debug_frame_section(holder);
    if (!section)
        return;
    index->section = cfi_section_of(holder, SOURCE_DEBUG_FRAME);
    struct error *error = elf_file_unpack(holder->file, section, &index->section.debug_frame);
    if (error && error->code != ENODATA)
        provider->problem = error_copy(error);
    if (error)
        note_loss(index, error);
    scan(index, (struct range){0, index->section.debug_frame.count}, false);
}

struct provider *debug_frame_provider(struct module *module)
{
    struct cfi_index *index = index_new(module, SOURCE_DEBUG_FRAME);
    index->owner = module;
    index->provider.open = open_debug_frame;
    return &index->provider;
}
