#include "module/dwarf.h"

#include "base/text.h"
#include "module/finder.h"

// All that functions and lines are read from.
static const char *const needed_sections[] = {
    ".debug_info",   ".debug_abbrev",   ".debug_line", ".debug_line_str", ".debug_str",
    ".debug_ranges", ".debug_rnglists", ".debug_addr", ".debug_aranges",  ".debug_str_offsets",
};

static const GElf_Shdr *find_section(const struct elf_file *file, const char *name)
{
    OWNED(heap) char *old_name = format(".z%s", name + 1);
    const GElf_Shdr *section = elf_file_section(file, name) ?: elf_file_section(file, old_name);
    return section && section->sh_type != SHT_NOBITS ? section : NULL;
}

static bool has_compressed_sections(const struct elf_file *file)
{
    vector_each(section, &file->sections) {
        if (section->sh_flags & SHF_COMPRESSED ||
            strstr(elf_file_section_name(file, section), ".zdebug"))
            return true;
    }
    return false;
}

// An ELF file in the making, with nothing but sections.
struct image {
    struct buffer bytes;
    struct buffer names;
    struct VECTOR_OF(Elf64_Shdr) sections;
};

static void image_cleanup(struct image *image)
{
    free(image->bytes.items);
    free(image->names.items);
    free(image->sections.items);
}

// The section has the bytes from `start` on.
static void end_section(struct image *image, uint32_t name, uint32_t type, size_t start)
{
    vector_push(&image->sections, (Elf64_Shdr){name, type, .sh_offset = start,
                                               .sh_size = image->bytes.count - start});
}

static uint32_t add_name(struct image *image, const char *name)
{
    const size_t offset = image->names.count;
    buffer_append(&image->names, name, strlen(name) + 1);
    return (uint32_t)offset;
}

// libdw would unpack every section, needed or not, and before 0.189 it knows no zstd. So it is
// given a file of the needed ones, unpacked.
static struct error *unpack_sections(const struct elf_file *file, struct elf_file **out)
{
    OWNED(image) struct image image = {0};
    end_section(&image, add_name(&image, ""), SHT_NULL, 0);
    buffer_append(&image.bytes, NULL, sizeof(Elf64_Ehdr));
    for (size_t i = 0; i < COUNT_OF(needed_sections); i++) {
        const GElf_Shdr *section = find_section(file, needed_sections[i]);
        const size_t start = image.bytes.count;
        if (!section)
            continue;
        TRY(elf_file_unpack(file, section, &image.bytes));
        end_section(&image, add_name(&image, needed_sections[i]), SHT_PROGBITS, start);
    }
    const uint32_t name = add_name(&image, ".shstrtab");
    const size_t start = image.bytes.count;
    buffer_append(&image.bytes, image.names.items, image.names.count);
    end_section(&image, name, SHT_STRTAB, start);

    Elf64_Ehdr header = file->header;
    header.e_phoff = header.e_phnum = 0;
    header.e_shoff = align_up(image.bytes.count, sizeof(uint64_t));
    header.e_shnum = (uint16_t)image.sections.count;
    header.e_shstrndx = (uint16_t)(image.sections.count - 1);
    buffer_append(&image.bytes, NULL, header.e_shoff - image.bytes.count);
    buffer_append(&image.bytes, image.sections.items, image.sections.count * sizeof(Elf64_Shdr));
    memcpy(image.bytes.items, &header, sizeof header);
    return elf_file_open(source_from_buffer(&image.bytes, file->source->name), out);
}

// libelf reads the image directly. Viewing a file that is mapped reads none of its pages.
static struct error *view_sections(const struct elf_file *file)
{
    for (size_t i = 0; i < COUNT_OF(needed_sections); i++) {
        const GElf_Shdr *section = find_section(file, needed_sections[i]);
        if (section)
            TRY(source_view(file->source, section->sh_offset, section->sh_size,
                            &(struct reader){0}));
    }
    return NULL;
}

static struct error *open_file(const struct libdw *lib, const struct elf_file *file,
                               struct dwarf_file *out)
{
    TRY(has_compressed_sections(file) ? unpack_sections(file, &out->unpacked)
                                      : view_sections(file));
    file = out->unpacked ?: file;
    const GElf_Shdr *lines = find_section(file, ".debug_line");
    if (lines)
        TRY(source_view(file->source, lines->sh_offset, lines->sh_size, &out->line_programs));
    need_headroom();
    out->dwarf = lib->dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!out->dwarf)
        return error_new("%s: %s", file->source->name, lib->dwarf_errmsg(-1));
    lib->dwarf_new_oom_handler(out->dwarf, out_of_memory); // Its own prints and exits.
    return NULL;
}

// .gnu_debugaltlink has a path and a build id.
static struct error *open_supplement(struct finder *finder, const struct elf_file *file,
                                     struct dwarf *out)
{
    const char *name = file->source->name;
    if (elf_file_section(file, ".debug_sup"))
        return error_new("%s: it shares its DWARF through .debug_sup, which is not read", name);
    const GElf_Shdr *section = elf_file_section(file, ".gnu_debugaltlink");
    if (!section)
        return NULL;
    struct reader link;
    TRY(source_view(file->source, section->sh_offset, section->sh_size, &link));
    const char *path = read_string(&link);
    const uint64_t size = reader_left(&link);
    if (!size || size > MAX_BUILD_ID_SIZE)
        return error_new("%s: .gnu_debugaltlink is damaged", name);
    struct build_id id;
    text_hex(read_bytes(&link, size), size, id.hex);
    out->supplement = finder ? finder_find_supplement(finder, name, path, id.hex) : NULL;
    if (!out->supplement)
        return error_new("%s: it shares its DWARF through %s, with build id %s, which is missing; "
                         "supply it with %s or %s",
                         name, path, id.hex, finder_option_names(finder)->module_dir,
                         finder_option_names(finder)->debuginfod);
    TRY(open_file(&out->lib, out->supplement->file, &out->shared));
    out->lib.dwarf_setalt(out->main.dwarf, out->shared.dwarf);
    return NULL;
}

// Trimming keeps a section's header, and drops its content.
static bool has_dwarf(const struct module *module)
{
    const GElf_Shdr *info = module ? find_section(module->file, ".debug_info") : NULL;
    const struct ranges *kept = info ? &module->file->source->kept : NULL;
    return kept && (!kept->count || ranges_cover(kept, info->sh_offset, info->sh_size));
}

struct error *dwarf_open(struct module *module, struct dwarf *out)
{
    const struct module *holder = has_dwarf(module) ? module : module_debug_file(module);
    if (!has_dwarf(holder))
        return NULL;
    TRY(libdw_load(&out->lib));
    TRY(open_file(&out->lib, holder->file, &out->main));
    return open_supplement(module->finder, holder->file, out);
}

static void close_file(const struct libdw *lib, struct dwarf_file *file)
{
    if (file->dwarf)
        lib->dwarf_end(file->dwarf);
    elf_file_free(file->unpacked);
}

void dwarf_cleanup(struct dwarf *dwarf)
{
    close_file(&dwarf->lib, &dwarf->main);
    close_file(&dwarf->lib, &dwarf->shared);
    module_free(dwarf->supplement);
    *dwarf = (struct dwarf){0};
}
