#include "space/module_match.h"

// Two builds differ all over, so a sample of a large module will do.
#define MAX_PAGES_COMPARED 256
#define MAX_POINTERS_COMPARED 32768

// A process that patches itself changes a few instructions, or a few of its pointers.
#define LARGEST_PATCHED_SHARE 16
#define MOST_POINTERS_CHANGED 4

uint64_t hinted_bias(const struct load_hints *hints, const struct module *module)
{
    return hints->is_executable
               ? snapshot_auxv(hints->space->snapshot, AT_ENTRY) - module->file->header.e_entry
               : hints->bias;
}

struct range hinted_pages(const struct load_hints *hints, const struct module *module,
                          const GElf_Phdr *segment)
{
    const uint64_t page_size = snapshot_page_size(hints->space->snapshot);
    const uint64_t start = hinted_bias(hints, module) + segment->p_vaddr;
    return (struct range){align_down(start, page_size),
                          align_up(start + segment->p_filesz, page_size)};
}

static bool fits_auxv(const struct load_hints *hints, const struct module *module)
{
    const struct snapshot *snapshot = hints->space->snapshot;
    const struct elf_file *file = module->file;
    const uint64_t bias = hinted_bias(hints, module);
    if (bias % snapshot_page_size(snapshot) || (bias && file->header.e_type == ET_EXEC) ||
        snapshot_auxv(snapshot, AT_PHNUM) != file->segments.count)
        return false;
    const GElf_Phdr *segment = module_segment_for_offset(module, file->header.e_phoff);
    return !segment || snapshot_auxv(snapshot, AT_PHDR) ==
                           bias + segment->p_vaddr + (file->header.e_phoff - segment->p_offset);
}

// Neighbours of like access are one mapping to qemu, so only an end inside the module is sure.
// musl leaves the gap before the next segment mapped as the code is.
static bool is_mapped(const struct load_hints *hints, const struct module *module,
                      const GElf_Phdr *segment, const GElf_Phdr *next)
{
    const struct range pages = hinted_pages(hints, module, segment);
    const struct region *region = NULL;
    for (uint64_t at = pages.start; at < pages.end; at = region->range.end) {
        region = snapshot_region_at(hints->space->snapshot, at);
        if (!region ||
            (segment->p_flags & PF_X && !(region->access & (PF_X | REGION_ACCESS_UNKNOWN))))
            return false;
    }
    const bool ends_code = segment->p_flags & PF_X && next && !(next->p_flags & PF_X);
    return !ends_code || !region || region->range.end == pages.end ||
           region->range.end == hinted_pages(hints, module, next).start;
}

static bool fits_mappings(const struct load_hints *hints, const struct module *module)
{
    const GElf_Phdr *previous = NULL;
    vector_each(segment, &module->file->segments) {
        if (segment->p_type != PT_LOAD || segment->p_filesz == 0)
            continue;
        if (previous && !is_mapped(hints, module, previous, segment))
            return false;
        previous = segment;
    }
    return previous && is_mapped(hints, module, previous, NULL);
}

bool fits_layout(const struct load_hints *hints, const struct module *module)
{
    const GElf_Phdr *dynamic = elf_file_segment(module->file, PT_DYNAMIC);
    if (hints->dynamic &&
        (!dynamic || hints->dynamic != hinted_bias(hints, module) + dynamic->p_vaddr))
        return false;
    return (!hints->is_executable || fits_auxv(hints, module)) && fits_mappings(hints, module);
}

// A module, and the memory into which it would have been loaded.
struct comparison {
    const struct snapshot *snapshot;
    const struct module *module;
    uint64_t bias;
    uint64_t page_address; // Of the last page that was read; 1 before any is.
    uint8_t page[MEMORY_PAGE];
};

// The process's bytes from an ELF address to the end of its page; zeros if they are absent.
static struct reader loaded_bytes(struct comparison *with, uint64_t elf_address)
{
    const uint64_t address = with->bias + elf_address;
    const uint64_t within = address % MEMORY_PAGE;
    if (with->page_address != address - within) {
        with->page_address = address - within;
        snapshot_read(with->snapshot, with->page_address, with->page, MEMORY_PAGE);
    }
    return reader_of(with->page + within, MEMORY_PAGE - within, address);
}

static uint64_t loaded_word(struct comparison *with, uint64_t elf_address)
{
    struct reader bytes = loaded_bytes(with, elf_address);
    return read_u64(&bytes);
}

// Of the bytes in memory that are not zero.
struct byte_counts {
    uint64_t compared;
    uint64_t different;
};

// Debuggers and uprobes write these over code: int3, and brk with any number.
static bool is_breakpoint(const struct comparison *with, size_t place)
{
    if (with->module->file->arch->machine == EM_X86_64)
        return with->page[place] == 0xcc;
    struct reader instruction = reader_of(with->page + align_down(place, 4), 4, 0);
    return (read_u32(&instruction) & 0xffe0001f) == 0xd4200000;
}

// Compares a range of the file with the pages in which a segment's mapping has it.
static void count_bytes(struct comparison *with, const GElf_Phdr *segment, struct range offsets,
                        struct byte_counts *counts)
{
    static const uint8_t zeros[MEMORY_PAGE];
    struct source *source = with->module->file->source;
    offsets = (struct range){larger(offsets.start, sizeof(Elf64_Ehdr)), // strip changes the header.
                             smaller(offsets.end, source->size)};
    const uint64_t stride =
        align_up(offsets.end - offsets.start, MAX_PAGES_COMPARED * MEMORY_PAGE) /
        MAX_PAGES_COMPARED;
    for (uint64_t at = offsets.start; at < offsets.end; at = align_down(at, MEMORY_PAGE) + stride) {
        const struct reader loaded = loaded_bytes(with, segment->p_vaddr - segment->p_offset + at);
        const size_t size = smaller(loaded.size, offsets.end - at);
        struct reader own;
        if (memcmp(loaded.bytes, zeros, size) == 0 || failed(source_view(source, at, size, &own)))
            continue;
        for (size_t i = 0; i < size; i++) {
            counts->compared += loaded.bytes[i] != 0;
            counts->different +=
                loaded.bytes[i] && loaded.bytes[i] != own.bytes[i] &&
                !(segment->p_flags & PF_X && is_breakpoint(with, loaded.origin % MEMORY_PAGE + i));
        }
    }
}

// The page in which the relocated constants begin is in every core, and starts with what precedes
// them in the file, which is often the unwind data. musl gives such slack to malloc unless it
// protects the page, which on arm64 it fails to do for its own.
static struct range constant_part(const struct comparison *with, const GElf_Phdr *segment)
{
    if (!(segment->p_flags & PF_W))
        return (struct range){segment->p_offset, segment->p_offset + segment->p_filesz};
    const GElf_Phdr *relro = elf_file_segment(with->module->file, PT_GNU_RELRO);
    const struct region *region = snapshot_region_at(with->snapshot, with->bias + segment->p_vaddr);
    const bool is_protected =
        relro && relro->p_vaddr == segment->p_vaddr && region && !(region->access & PF_W);
    return (struct range){is_protected ? align_down(segment->p_offset, MEMORY_PAGE)
                                       : segment->p_offset,
                          segment->p_offset};
}

static struct difference compare_constants(struct comparison *with)
{
    const struct module *module = with->module;
    if (module_dynamic(module, DT_FLAGS) & DF_TEXTREL)
        return (struct difference){0};
    struct byte_counts code = {0};
    struct byte_counts data = {0};
    vector_each(segment, &module->file->segments) {
        if (segment->p_type == PT_LOAD)
            count_bytes(with, segment, constant_part(with, segment),
                        segment->p_flags & PF_X ? &code : &data);
    }
    if (data.different)
        return (struct difference){.what = "other constants"};
    return (struct difference){code.different ? "other code" : NULL,
                               code.different <= code.compared / LARGEST_PATCHED_SHARE};
}

// The dynamic section has the sizes and addresses of many sections, among them DT_FINI, which
// follows all the code. A loader may add the bias to an entry, and fills in DT_DEBUG.
static bool fits_dynamic_section(struct comparison *with, const GElf_Phdr *dynamic)
{
    struct reader entries = elf_file_bytes(with->module->file, dynamic->p_vaddr, dynamic->p_filesz);
    for (;;) {
        const uint64_t loaded_tag = loaded_word(with, reader_where(&entries));
        const uint64_t tag = read_u64(&entries);
        const uint64_t loaded = loaded_word(with, reader_where(&entries));
        const uint64_t value = read_u64(&entries);
        if (tag == DT_NULL || loaded_tag == DT_NULL)
            return true;
        if (loaded_tag != tag ||
            (tag != DT_DEBUG && loaded && loaded != value && loaded != value + with->bias))
            return false;
    }
}

// Pointers that the loader relocates and then protects stay as they are. Until then, each has the
// file's value.
static bool fits_relocations(struct comparison *with)
{
    const struct module *module = with->module;
    const GElf_Phdr *relro = elf_file_segment(module->file, PT_GNU_RELRO);
    struct reader relocations = elf_file_bytes(
        module->file, module_dynamic(module, DT_RELA),
        smaller(module_dynamic(module, DT_RELASZ), MAX_POINTERS_COMPARED * sizeof(Elf64_Rela)));
    size_t moved = 0;
    size_t kept = 0;
    while (relro && reader_left(&relocations)) {
        const uint64_t slot = read_u64(&relocations);
        const uint32_t type = (uint32_t)read_u64(&relocations);
        const uint64_t target = read_u64(&relocations);
        if (type != module->file->arch->relocations.relative ||
            slot - relro->p_vaddr >= relro->p_memsz)
            continue;
        const uint64_t loaded = loaded_word(with, slot);
        kept += loaded == with->bias + target;
        moved += loaded != with->bias + target && loaded != target &&
                 elf_file_segment_at(module->file, loaded - with->bias);
    }
    // A loader sets a few of its own pointers by hand.
    return moved <= smaller(kept / LARGEST_PATCHED_SHARE, MOST_POINTERS_CHANGED);
}

// A static program's data has pointers to its functions. It changes a few as it runs, whereas
// another build moves most.
static bool fits_code_pointers(struct comparison *with)
{
    OWNED(vector) struct ranges code = {0};
    module_instruction_ranges(with->module, &code);
    int64_t balance = MOST_POINTERS_CHANGED;
    vector_each(segment, &with->module->file->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        struct reader data =
            elf_file_bytes(with->module->file, segment->p_vaddr,
                           smaller(segment->p_filesz, MAX_POINTERS_COMPARED * sizeof(uint64_t)));
        read_bytes(&data, -segment->p_vaddr % sizeof(uint64_t));
        while (reader_left(&data) >= sizeof(uint64_t)) {
            const uint64_t address = reader_where(&data);
            const uint64_t pointer = read_u64(&data);
            const uint64_t loaded =
                ranges_cover(&code, pointer, 1) ? loaded_word(with, address) : 0;
            if (loaded)
                balance += loaded == pointer ? 1 : -1;
        }
    }
    return balance >= 0;
}

static struct difference compare_bytes(struct comparison *with, bool has_header_page)
{
    const GElf_Phdr *dynamic = elf_file_segment(with->module->file, PT_DYNAMIC);
    if (dynamic && !fits_dynamic_section(with, dynamic))
        return (struct difference){.what = "another dynamic section"};
    const struct difference constants = compare_constants(with);
    if (constants.what && !constants.may_be_patch)
        return constants;
    if (dynamic ? !fits_relocations(with) : !fits_code_pointers(with))
        return (struct difference){.what = "its functions elsewhere",
                                   .may_be_patch = has_header_page};
    return constants;
}

static bool maps_segment(const struct snapshot *snapshot, const struct mapped_file *file,
                         const GElf_Phdr *segment, uint64_t bias)
{
    const uint64_t address = bias + segment->p_vaddr;
    const struct region *region = snapshot_region_at(snapshot, address);
    return region && region->file == file &&
           region->offset + (address - region->range.start) == segment->p_offset;
}

// The bias at which the file's regions have the module's first segment and its first code. A file
// can be mapped as data too, and lld's segments share pages.
static bool find_bias(const struct module_match *match, const struct module *module, uint64_t *out)
{
    const GElf_Phdr *first = elf_file_segment(module->file, PT_LOAD);
    const GElf_Phdr *code = module_code_in(module, (struct range){0, UINT64_MAX});
    *out = hinted_bias(&match->hints, module);
    vector_each(region, &match->file->regions) {
        if (!code || !(region->access & (PF_X | REGION_ACCESS_UNKNOWN)) ||
            !range_contains(region_in_file(region), code->p_offset))
            continue;
        *out = region->range.start + (code->p_offset - region->offset) - code->p_vaddr;
        if (maps_segment(match->hints.space->snapshot, match->file, first, *out))
            return true;
    }
    return match->file->regions.count == 0;
}

static bool maps_code(const struct mapped_file *file)
{
    vector_each(region, &file->regions) {
        if (region->access & PF_X)
            return true;
    }
    return false;
}

// Only a core is sure to have all of a module's mappings. A recording may have just its code.
static struct difference compare(const struct loaded_module *loaded, const struct module *module)
{
    const struct module_match *match = (const struct module_match *)loaded;
    struct load_hints hints = match->hints;
    const struct snapshot *snapshot = hints.space->snapshot;
    const bool checks_layout = !match->has_header_page && !snapshot->is_live;
    if (!find_bias(match, module, &hints.bias))
        return (struct difference){
            .what = checks_layout && maps_code(match->file) ? "other segments" : NULL};
    if (checks_layout && hints.is_executable && !fits_auxv(&hints, module))
        return (struct difference){.what = "another entry point or other program headers"};
    if (checks_layout && !fits_layout(&hints, module))
        return (struct difference){.what = "other segments"};
    struct comparison with = {snapshot, module, hints.bias, .page_address = 1};
    return compare_bytes(&with, match->has_header_page);
}

// A loader maps a module's variables, then relocates its first constructor's address among much
// else, and only then makes that read-only.
static bool lost_relocations(const struct loaded_module *loaded, const struct module *module)
{
    const struct module_match *match = (const struct module_match *)loaded;
    const struct snapshot *snapshot = match->hints.space->snapshot;
    const uint64_t slot = module_dynamic(module, DT_INIT_ARRAY);
    uint64_t bias = 0;
    if (!slot || !find_bias(match, module, &bias) || !bias)
        return false;
    const struct region *region = snapshot_region_at(snapshot, bias + slot);
    if (!region || region->file != match->file || !snapshot_region_may_be_relro(snapshot, region))
        return false;
    const uint64_t constructor = snapshot_word(snapshot, bias + slot);
    struct reader own = elf_file_bytes(module->file, slot, sizeof constructor);
    return constructor && constructor == read_u64(&own);
}

struct module_match module_match_for(const struct load_hints *hints, const struct mapped_file *file,
                                     bool has_header_page)
{
    return (struct module_match){{compare, lost_relocations}, *hints, file, has_header_page};
}
