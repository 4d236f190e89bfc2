#include "table/cfi_index.h"

#include <dwarf.h>
#include <errno.h>

#include "table/eh_frame_search.h"

// The one encoding that linkers write and that libgcc can search.
#define TABLE_ENCODING (DW_EH_PE_datarel | DW_EH_PE_sdata4)
#define TABLE_ENTRY_SIZE 8
#define LARGEST_HEADER 24

static struct cfi_index *index_new(const struct module *module, enum rule_source kind)
{
    struct cfi_index *index = NEW(struct cfi_index);
    index->section = cfi_section_of(module, kind);
    index->loss = CFI_FDE;
    return index;
}

void cfi_index_free(struct cfi_index *index)
{
    if (!index)
        return;
    cfi_section_cleanup(&index->section);
    free(index->scanned.items);
    error_free(index->problem);
    free(index);
}

static void note_loss(struct cfi_index *index, struct error *cause)
{
    index->loss = cause->code == ENODATA ? CFI_ABSENT : CFI_DAMAGED;
    error_free(cause);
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
            index->loss = kind;
        // Linkers leave the FDEs of discarded code in .debug_frame, at address 0.
        if (kind == CFI_FDE && fde.range.start != 0 && fde.range.start < fde.range.end)
            vector_push(&index->scanned, (struct cfi_entry){fde.range.start, position});
    }
    vector_sort_by_key(&index->scanned);
    index->count = index->scanned.count;
}

static void scan_to_terminator(struct cfi_index *index, uint64_t address)
{
    const GElf_Phdr *segment = elf_file_segment_at(index->section.module->file, address);
    if (segment)
        scan(index, (struct range){address, segment->p_vaddr + segment->p_filesz}, true);
    else
        index->loss = CFI_DAMAGED;
}

// Returns whether it has a table to search. Gives the address of .eh_frame, if it says.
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
        index->loss = CFI_DAMAGED;
        return false;
    }
    *eh_frame = address;

    const uint64_t count = cfi_read_pointer(&header, count_encoding, module, bases);
    if (header.overrun || count == 0 || table_encoding != TABLE_ENCODING ||
        count > smaller(where.end - reader_where(&header), module->file->source->size) /
                    TABLE_ENTRY_SIZE)
        return false;
    index->count = count;
    index->header_address = where.start;
    index->table_address = reader_where(&header);
    return true;
}

struct cfi_index *cfi_index_eh_frame(const struct module *module)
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
        return index;
    if (section) {
        index->loss = CFI_FDE;
        scan(index, (struct range){section->sh_addr, section->sh_addr + section->sh_size}, false);
    } else if (address) {
        scan_to_terminator(index, address);
    }
    return index;
}

const GElf_Shdr *debug_frame_section(const struct module *module)
{
    const GElf_Shdr *section = elf_file_section(module->file, ".debug_frame");
    if (!section)
        section = elf_file_section(module->file, ".zdebug_frame");
    return section && section->sh_type != SHT_NOBITS ? section : NULL;
}

struct cfi_index *cfi_index_debug_frame(const struct module *module)
{
    const GElf_Shdr *section = debug_frame_section(module);
    if (!section)
        return NULL;
    struct cfi_index *index = index_new(module, SOURCE_DEBUG_FRAME);
    struct error *error = elf_file_unpack(module->file, section, &index->section.debug_frame);
    if (error && error->code != ENODATA)
        index->problem = error_coded(error->code, "%s", error->message);
    if (error)
        note_loss(index, error);
    scan(index, (struct range){0, index->section.debug_frame.count}, false);
    return index;
}

struct cfi_entry cfi_index_entry(struct cfi_index *index, uint64_t number)
{
    if (!index->table_address)
        return index->scanned.items[number];

    struct reader entry;
    struct error *error =
        elf_file_view(index->section.module->file, index->table_address + number * TABLE_ENTRY_SIZE,
                      TABLE_ENTRY_SIZE, &entry);
    if (error) {
        note_loss(index, error);
        return (struct cfi_entry){UINT64_MAX, 0};
    }
    const uint64_t start = index->header_address + (uint64_t)read_signed(&entry, 4);
    return (struct cfi_entry){start, index->header_address + (uint64_t)read_signed(&entry, 4)};
}

uint64_t cfi_index_rank(struct cfi_index *index, uint64_t address)
{
    uint64_t low = 0;
    for (uint64_t high = index->count; low < high;) {
        const uint64_t middle = low + (high - low) / 2;
        if (cfi_index_entry(index, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
