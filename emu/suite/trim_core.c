#include "suite/trim_core.h"

#include <inttypes.h>

#include "replay/replay.h"
#include "runtime/jit.h"
#include "snapshot/core.h"
#include "snapshot/core_writer.h"
#include "snapshot/files.h"
#include "suite/scrub.h"
#include "suite/trim_module.h"

// x86-64 lets a leaf use this much below its stack pointer.
#define RED_ZONE 128

// How much is kept above a stop on a stack whose end is not known, for a better unwinder.
#define UNKNOWN_STACK_MARGIN (UINT64_C(64) * 1024)

// Anything larger that allows no access is a heap's reserve.
#define LARGEST_GUARD (UINT64_C(128) * 1024)

// How much more than a core has may be asked of it, since a trimmed or cut-off one has gaps.
#define MAX_ABSENT_BYTES (UINT64_C(1) << 30)

static void keep(struct ranges *pages, uint64_t start, uint64_t end)
{
    ranges_add(pages, align_down(start, MEMORY_PAGE), align_up(end, MEMORY_PAGE));
}

// A mapping that was made to be a stack has a guard below it. Any other may be a heap.
static bool has_guard(const struct snapshot *snapshot, const struct region *region)
{
    const struct region *below = snapshot_region_at(snapshot, region->range.start - 1);
    return below && !below->file && below->access == 0 &&
           below->range.end - below->range.start <= LARGEST_GUARD;
}

// How far to keep the stack whose last known frame is at `sp`. The first thread's ends in the
// environment, and any other's in its thread control block.
static uint64_t stack_end(const struct snapshot *snapshot, const struct thread *thread,
                          const struct region *region, uint64_t sp, bool may_go_on)
{
    const struct range above = {sp, region->range.end};
    if (range_contains(above, snapshot_auxv(snapshot, AT_RANDOM)))
        return snapshot_auxv(snapshot, AT_RANDOM);
    if (!may_go_on)
        return sp + 1;
    const bool is_guarded = has_guard(snapshot, region);
    if (thread->lwp != snapshot->pid && range_contains(above, thread->tls_base) &&
        (is_guarded || thread->tls_base - sp <= UNKNOWN_STACK_MARGIN))
        return thread->tls_base;
    return is_guarded ? sp + smaller(UNKNOWN_STACK_MARGIN, above.end - sp) : sp + 1;
}

// Keeps one unbroken run of frames, from the stack pointer of the first to that of the last.
static void keep_frames(const struct snapshot *snapshot, const struct thread *thread,
                        struct range frames, bool may_go_on, struct ranges *pages)
{
    const struct region *region = snapshot_region_at(snapshot, frames.end);
    if (region)
        keep(pages, larger(frames.start - smaller(frames.start, RED_ZONE), region->range.start),
             stack_end(snapshot, thread, region, frames.end, may_go_on));
}

static void keep_walk(const struct snapshot *snapshot, const struct thread *thread,
                      const struct stack *stack, const struct observations *observations,
                      struct ranges *pages)
{
    const uint8_t sp_number = snapshot->arch->sp;
    const uint64_t leaf_sp = thread_register(thread, snapshot->arch, sp_number);
    struct range frames = {leaf_sp, leaf_sp};
    bool changes_stack = false;
    vector_each(seen, observations) {
        if (seen->type == RECORD_RULE)
            changes_stack = seen->rule.kind == RULE_GO ||
                            seen->rule.flags & (RULE_INTERRUPTS | RULE_CHANGES_STACK);
        if (seen->type == RECORD_RULE && seen->frame.is_trampoline && !seen->frame.file)
            keep(pages, seen->frame.address + 1, seen->frame.address + 2);
        if (seen->type != RECORD_STEP)
            continue;

        const uint64_t sp = seen->step.registers.value[sp_number];
        const struct region *region = snapshot_region_at(snapshot, frames.end);
        if (changes_stack || sp < frames.end || (region && !range_contains(region->range, sp))) {
            keep_frames(snapshot, thread, frames, false, pages);
            frames.start = sp;
        }
        frames.end = sp;
    }
    keep_frames(snapshot, thread, frames, stack->end != END_COMPLETE, pages);
}

static void keep_file_ranges(const struct mapped_file *file, const struct ranges *offsets,
                             struct ranges *pages)
{
    vector_each(region, &file->regions) {
        const uint64_t limit = region->offset + (region->range.end - region->range.start);
        const uint64_t shift = region->range.start - region->offset;
        vector_each(range, offsets) {
            const uint64_t start = larger(range->start, region->offset);
            if (start < smaller(range->end, limit))
                keep(pages, start + shift, smaller(range->end, limit) + shift);
        }
    }
}

// Without .eh_frame_hdr, an image in memory counts only if its segments have their last bytes.
static struct error *list_image_parts(struct module *image, const struct stacks *stacks,
                                      struct ranges *out)
{
    TRY(list_essentials(image, stacks, out));
    if (elf_file_segment(image->file, PT_GNU_EH_FRAME))
        return NULL;
    vector_each(segment, &image->file->segments) {
        const uint64_t end = segment->p_offset + segment->p_filesz;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
            ranges_add(out, end - 1, end);
    }
    return NULL;
}

// A header page that the core never had is not made up from the file that it should vouch for.
static struct error *keep_module(struct snapshot *snapshot, struct mapped_file *file,
                                 const struct stacks *stacks, struct ranges *pages)
{
    OWNED(vector) struct ranges offsets = {0};
    if (strcmp(file->path, VDSO_NAME) == 0)
        ranges_add(&offsets, 0, UINT64_MAX);
    else if (snapshot_code_module(snapshot, file) && file->state == FILE_IN_MEMORY)
        TRY(list_image_parts(file->module, stacks, &offsets));
    keep_file_ranges(file, &offsets, pages);

    vector_each(region, &file->regions) {
        uint8_t byte;
        if (file->module && region->offset == 0 &&
            snapshot_read_captured(snapshot, region->range.start, &byte, 1)) {
            keep(pages, region->range.start, region->range.start + 1);
            return NULL;
        }
    }
    return NULL;
}

// All that the rules for generated code were worked out from.
static struct error *keep_generated_code(struct snapshot *snapshot,
                                         const struct observations *observations,
                                         struct ranges *pages)
{
    vector_each(seen, observations) {
        if (seen->type != RECORD_RULE || !seen->is_generated)
            continue;
        const struct site_key key = {.is_exact = seen->frame.is_exact,
                                     .address = seen->frame.address};
        TRY(jit_examine(snapshot, &key, pages, &(struct site_rules){0}));
    }
    return NULL;
}

// A runtime's structures lie in the heap, among the program's data. So of their pages only the
// bytes that were read are kept. Those are not scrubbed: a script's name is also an argument.
struct selection {
    struct ranges pages;
    struct ranges runtime_bytes;
    struct scrubber scrubber;
};

static void selection_cleanup(struct selection *selection)
{
    free(selection->pages.items);
    free(selection->runtime_bytes.items);
    scrubber_cleanup(&selection->scrubber);
}

static void edit_page(void *context, uint64_t address, uint8_t page[MEMORY_PAGE])
{
    struct selection *selection = context;
    uint8_t original[MEMORY_PAGE];
    memcpy(original, page, sizeof original);
    if (ranges_cover(&selection->pages, address, MEMORY_PAGE))
        scrub_page(&selection->scrubber, address, page);
    else
        memset(page, 0, MEMORY_PAGE);

    const struct ranges *bytes = &selection->runtime_bytes;
    for (size_t i = vector_rank(bytes, address + MEMORY_PAGE - 1);
         i-- > 0 && bytes->items[i].end > address;) {
        const uint64_t start = larger(bytes->items[i].start, address) - address;
        memcpy(page + start, original + start,
               smaller(bytes->items[i].end - address, MEMORY_PAGE) - start);
    }
}

// A switch of Go's reads the heap in mid-walk.
static void keep_reads(const struct observations *observations, struct ranges *pages,
                       struct ranges *runtime_bytes)
{
    bool is_go_switch = false;
    vector_each(seen, observations) {
        if (seen->type == RECORD_RULE)
            is_go_switch = seen->rule.kind == RULE_GO;
        if (seen->type != RECORD_READ || !seen->read.succeeded)
            continue;
        const uint64_t end = seen->read.address + sizeof seen->read.value;
        if (is_go_switch || seen->read.is_for_runtime)
            ranges_add(runtime_bytes, seen->read.address, end);
        else
            keep(pages, seen->read.address, end);
    }
}

static struct error *list_pages(struct snapshot *snapshot, struct stacks *stacks,
                                struct selection *out)
{
    OWNED(replayer) struct replayer *replayer = NULL;
    TRY(replayer_new(snapshot, &(struct replay_options){.explain = true}, &replayer));
    vector_each(thread, &snapshot->threads) {
        vector_push(stacks, (struct stack){0});
        TRY(replay_thread(replayer, thread, vector_last(stacks)));
        TRY(keep_generated_code(snapshot, replayer_observations(replayer), &out->pages));
        keep_walk(snapshot, thread, vector_last(stacks), replayer_observations(replayer),
                  &out->pages);
        keep_reads(replayer_observations(replayer), &out->pages, &out->runtime_bytes);
    }
    vector_each(file, &snapshot->files) {
        if (!(*file)->runtime)
            continue;
        vector_each(range, &(*file)->runtime->memory_read)
            vector_push(&out->runtime_bytes, *range);
    }
    return NULL;
}

static struct error *check_size(const struct snapshot *snapshot, const struct ranges *pages)
{
    const uint64_t size = ranges_size(pages);
    if (snapshot->is_live || size <= core_file(snapshot)->source->size + MAX_ABSENT_BYTES)
        return NULL;
    return error_new("%s: its stacks and images span %" PRIu64 " bytes; the limit is 1 GiB more "
                     "than the core has",
                     snapshot->name, size);
}

struct error *trim_core(struct snapshot *snapshot, struct source **out)
{
    OWNED(stacks) struct stacks stacks = {0};
    OWNED(selection) struct selection selection = {0};
    TRY(list_pages(snapshot, &stacks, &selection));
    vector_each(file, &snapshot->files)
        TRY(keep_module(snapshot, *file, &stacks, &selection.pages));
    ranges_normalize(&selection.pages);
    ranges_normalize(&selection.runtime_bytes);

    OWNED(vector) struct ranges pages = {0};
    vector_each(range, &selection.pages)
        keep(&pages, range->start, range->end);
    vector_each(range, &selection.runtime_bytes)
        keep(&pages, range->start, range->end);
    ranges_normalize(&pages);
    TRY(check_size(snapshot, &pages));

    TRY(scrubber_init(&selection.scrubber, snapshot));
    const struct core_contents contents = {&pages, edit_page, &selection};
    return core_write(snapshot, &contents, snapshot->name, out);
}
