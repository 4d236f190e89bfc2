#include "trim/core.h"

#include <inttypes.h>

#include "adapter/trampolines.h"
#include "replay/stack_extent.h"
#include "snapshot/core.h"
#include "space/core_writer.h"
#include "space/files.h"
#include "space/runtime.h"
#include "trim/adapter_reads.h"
#include "trim/module.h"
#include "trim/words.h"

#define WORD sizeof(uint64_t)

// How much more than a core has may be asked of it, since a trimmed or cut-off one has gaps.
#define MAX_ABSENT_BYTES (UINT64_C(1) << 30)

// What is kept, by address in the process. A page is written if it has any of the first two.
struct selection {
    struct space *space;
    struct trim_options options;
    struct ranges used;   // Kept as they are.
    struct ranges stacks; // Their addresses and small integers are kept.
    struct ranges code; // Kept as it is in a page that is written, so that no code reads as zeros.
    struct VECTOR_OF(struct thread) threads;
};

static void selection_cleanup(struct selection *selection)
{
    free(selection->used.items);
    free(selection->stacks.items);
    free(selection->code.items);
    free(selection->threads.items);
}

static void select_trampoline(struct selection *selection, const struct frame *frame)
{
    struct range code;
    if (find_trampoline_in_memory(selection->space, frame, &code))
        vector_push(&selection->used, code);
}

// The words that a walk asked for, and the code that its rules were worked out from.
static struct error *select_reads(struct selection *selection, const struct observations *walk)
{
    vector_each(seen, walk) {
        if (seen->type == RECORD_READ && seen->read.succeeded)
            ranges_add(&selection->used, seen->read.address, seen->read.address + seen->read.size);
        if (seen->type != RECORD_RULE)
            continue;
        const struct frame *frame = &seen->frame;
        if (!frame->file)
            select_trampoline(selection, frame);
        const struct site_key key = {.is_exact = frame->is_exact, .address = frame->address};
        if (seen->is_generated)
            TRY(runtime_examine_site(selection->space, &key, &selection->used,
                                     &(struct site_rules){0}));
    }
    return NULL;
}

static struct error *select_threads(struct selection *selection, struct stacks *stacks)
{
    struct space *space = selection->space;
    const struct walker_options options = {
        .replay = {.explain = true, .runtime_frames = selection->options.runtime_frames}};
    OWNED(walker) struct walker *walker = NULL;
    TRY(walker_new(space, &options, &walker));
    vector_each(original, &space->snapshot->threads) {
        vector_push(&selection->threads, *original);
        vector_push(stacks, (struct stack){0});
        struct thread *thread = vector_last(&selection->threads);
        TRY(trim_registers(walker, thread));
        TRY(walk_thread(walker, thread, vector_last(stacks)));
        const struct observations *walk = replayer_observations(walker->replayer);
        TRY(select_reads(selection, walk));
        stack_extent_of_walk(space->snapshot, thread, walk,
                             selection->options.is_disputed ||
                                 vector_last(stacks)->end != END_COMPLETE,
                             &selection->stacks);
    }
    return NULL;
}

// Gives back the registers that only the adapter needs.
static struct error *select_adapter_registers(struct selection *selection,
                                              const struct walker_options *options)
{
    const struct snapshot *snapshot = selection->space->snapshot;
    OWNED(walker) struct walker *walker = NULL;
    TRY(walker_new(selection->space, options, &walker));
    for (size_t i = 0; i < selection->threads.count; i++) {
        struct thread thread = snapshot->threads.items[i];
        TRY(trim_registers(walker, &thread));
        for (size_t word = 0; word < snapshot->arch->regset_words; word++)
            selection->threads.items[i].regset[word] |= thread.regset[word];
    }
    return NULL;
}

static struct error *select_for_adapter(struct selection *selection)
{
    const struct walker_options options = {{.runtime_frames = selection->options.runtime_frames},
                                           .adapter = selection->options.adapter};
    OWNED(adapter_reads) struct adapter_reads reads = {0};
    TRY(select_adapter_registers(selection, &options));
    ranges_normalize(&selection->used);
    TRY(list_adapter_reads(selection->space, options, selection->threads.items, &selection->stacks,
                           &selection->used, &reads));
    vector_append(&selection->used, &reads.used);
    vector_append(&selection->stacks, &reads.filtered);
    return NULL;
}

// Appends the addresses at which the process has some parts of a file.
static void add_mapped(const struct space_file *file, const struct ranges *offsets,
                       struct ranges *out)
{
    vector_each(region, &file->mapped->regions) {
        const struct range mapped = region_in_file(region);
        const uint64_t shift = region->range.start - region->offset;
        vector_each(range, offsets) {
            const uint64_t start = larger(range->start, mapped.start);
            const uint64_t end = smaller(range->end, mapped.end);
            if (start < end)
                ranges_add(out, start + shift, end + shift);
        }
    }
}

// A small module has its code, its constants and the first values of its variables in one page.
static void list_code(const struct space_file *file, struct ranges *offsets)
{
    const struct elf_file *elf = file->module->file;
    if (file->state == FILE_FOUND && elf->sections.count) {
        vector_each(section, &elf->sections) {
            if (section->sh_flags & SHF_EXECINSTR && section->sh_type != SHT_NOBITS)
                ranges_add(offsets, section->sh_offset, section->sh_offset + section->sh_size);
        }
        return;
    }
    vector_each(segment, &elf->segments) {
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
            ranges_add(offsets, segment->p_offset, segment->p_offset + segment->p_filesz);
    }
}

// What a module's first page says of its build.
static void list_headers(const struct elf_file *elf, struct ranges *offsets)
{
    ranges_add(offsets, 0, sizeof elf->header);
    ranges_add(offsets, elf->header.e_phoff,
               elf->header.e_phoff + elf->segments.count * sizeof(GElf_Phdr));
    vector_each(segment, &elf->segments) {
        if (segment->p_type == PT_NOTE || segment->p_type == PT_INTERP)
            ranges_add(offsets, segment->p_offset, segment->p_offset + segment->p_filesz);
    }
}

// A header page that the core never had is not made up from the file that it should vouch for.
static void select_headers(struct selection *selection, const struct space_file *file)
{
    OWNED(vector) struct ranges offsets = {0};
    list_headers(file->module->file, &offsets);
    vector_each(region, &file->mapped->regions) {
        const uint64_t start = region->range.start;
        if (region->offset != 0 ||
            !snapshot_read(selection->space->snapshot, start, &(uint8_t){0}, 1))
            continue;
        vector_each(range, &offsets) {
            if (range->start < MEMORY_PAGE)
                ranges_add(&selection->used, start + range->start,
                           start + smaller(range->end, MEMORY_PAGE));
        }
        return;
    }
}

// What follows a file's last segment in memory is the program's variables, not the rest of the
// file. Without .eh_frame_hdr, an image counts only if its segments have their last bytes.
static struct error *list_image_parts(struct module *image, const struct trim_frames *frames,
                                      struct ranges *offsets)
{
    OWNED(partial) struct partial parts = {0};
    TRY(list_kept_parts(image, frames, &parts));
    const bool has_search_table = elf_file_segment(image->file, PT_GNU_EH_FRAME) != NULL;
    vector_each(segment, &image->file->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        const uint64_t end = segment->p_offset + segment->p_filesz;
        vector_each(range, &parts.kept)
            ranges_add(offsets, larger(range->start, segment->p_offset), smaller(range->end, end));
        if (!has_search_table && !(segment->p_flags & PF_W))
            ranges_add(offsets, end - 1, end);
    }
    return NULL;
}

static struct error *select_file(struct selection *selection, struct space_file *file,
                                 const struct trim_frames *frames)
{
    OWNED(vector) struct ranges parts = {0};
    if (strcmp(file->mapped->path, VDSO_NAME) == 0)
        ranges_add(&parts, 0, UINT64_MAX);
    else if (space_code_module(selection->space, file) && file->state == FILE_IN_MEMORY)
        TRY(list_image_parts(file->module, frames, &parts));
    add_mapped(file, &parts, &selection->used);
    if (!file->module)
        return NULL;

    select_headers(selection, file);
    OWNED(vector) struct ranges code = {0};
    if (file->state != FILE_MISSING)
        list_code(file, &code);
    ranges_normalize(&code);
    add_mapped(file, &code, &selection->code);
    if (selection->options.adapter && file->state == FILE_IN_MEMORY) // Its modules stay whole.
        add_mapped(file, &code, &selection->used);
    return NULL;
}

// Generated code that can be written may lie among data, or even on a stack. qemu's signal
// trampoline has a page that does not show as code, and a walk that stops short of it will need it.
static void select_anonymous_code(struct selection *selection)
{
    vector_each(region, &selection->space->snapshot->regions) {
        if (region->file || region->access & PF_W)
            continue;
        if (region->access & PF_X)
            vector_push(&selection->code, region->range);
        if (region->access & PF_R)
            select_trampoline(selection,
                              &(struct frame){.address = region->range.start, .is_exact = true});
    }
}

static struct error *select_all(struct selection *selection)
{
    OWNED(stacks) struct stacks stacks = {0};
    TRY(select_threads(selection, &stacks));
    const struct trim_frames frames = {&stacks, selection->options.is_disputed};
    space_each_file(file, selection->space)
        TRY(select_file(selection, file, &frames));
    vector_each(runtime, &selection->space->runtimes)
        vector_append(&selection->used, &(*runtime)->memory_read);
    if (selection->options.adapter)
        TRY(select_for_adapter(selection));
    select_anonymous_code(selection);
    ranges_normalize(&selection->used);
    ranges_normalize(&selection->stacks);
    ranges_normalize(&selection->code);
    return NULL;
}

static void copy_selected(const struct ranges *selected, uint64_t address, const uint8_t *from,
                          uint8_t *to)
{
    for (size_t i = vector_rank(selected, address + MEMORY_PAGE - 1);
         i-- > 0 && selected->items[i].end > address;) {
        const uint64_t start = larger(selected->items[i].start, address) - address;
        memcpy(to + start, from + start,
               smaller(selected->items[i].end - address, MEMORY_PAGE) - start);
    }
}

static void trim_page(void *context, uint64_t address, uint8_t page[MEMORY_PAGE])
{
    const struct selection *selection = context;
    uint8_t trimmed[MEMORY_PAGE] = {0};
    for (struct reader words = reader_of(page, MEMORY_PAGE, address); reader_left(&words);) {
        const size_t offset = words.position;
        const uint64_t word = read_u64(&words);
        if (word && ranges_cover(&selection->stacks, address + offset, WORD) &&
            is_address_or_small(selection->space->snapshot, word))
            memcpy(trimmed + offset, page + offset, WORD);
    }
    copy_selected(&selection->code, address, page, trimmed);
    copy_selected(&selection->used, address, page, trimmed);
    memcpy(page, trimmed, MEMORY_PAGE);
}

static struct error *check_size(const struct space *space, const struct ranges *pages)
{
    const uint64_t size = ranges_size(pages);
    if (space->snapshot->is_live ||
        size <= core_file(space->snapshot)->source->size + MAX_ABSENT_BYTES)
        return NULL;
    return error_new("%s: its stacks and images span %" PRIu64 " bytes; the limit is 1 GiB more "
                     "than the core has",
                     space->snapshot->name, size);
}

struct error *trim_core(struct space *space, struct trim_options options, struct source **out)
{
    OWNED(selection) struct selection selection = {.space = space, .options = options};
    TRY(select_all(&selection));

    OWNED(vector) struct ranges pages = {0};
    ranges_add_pages(&pages, &selection.used);
    ranges_add_pages(&pages, &selection.stacks);
    ranges_normalize(&pages);
    TRY(check_size(space, &pages));

    // A program can give itself any title, such as the address of its database.
    const struct space_file *executable = space_executable(space);
    const struct core_contents contents = {&pages, trim_page, &selection, selection.threads.items,
                                           executable ? executable->label : ""};
    return core_write(space, &contents, space->snapshot->name, out);
}
