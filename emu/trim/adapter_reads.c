#include "trim/adapter_reads.h"

#include "adapter/trampolines.h"
#include "space/files.h"
#include "trim/words.h"

#define WORD sizeof(uint64_t)

struct lister {
    struct space *space;
    struct walker_options options;
    struct walker *walker;
    struct adapter *expendable;  // For trials that it may not survive.
    struct ranges stack_regions; // Normalized.
    const struct ranges *kept;
    struct adapter_reads *out;

    const struct thread *threads;
    struct stacks wanted; // One for each.
    struct ranges reads;  // Those of the thread in hand.
    struct ranges data;   // What any thread has read of heaps and variables.
    struct ranges hidden; // What the walker shows as zeros.
};

void adapter_reads_cleanup(struct adapter_reads *reads)
{
    free(reads->used.items);
    free(reads->filtered.items);
}

static void lister_cleanup(struct lister *lister)
{
    walker_free(lister->walker);
    adapter_free(lister->expendable);
    stacks_cleanup(&lister->wanted);
    free(lister->data.items);
    free(lister->stack_regions.items);
    free(lister->reads.items);
    free(lister->hidden.items);
}

static void add_stack_region(struct lister *lister, uint64_t address)
{
    const struct region *region = snapshot_region_at(lister->space->snapshot, address);
    if (region)
        vector_push(&lister->stack_regions, region->range);
}

// A sweep's core has one thread, so the stacks of the others are known by the guards below them.
static void add_guarded_regions(struct lister *lister)
{
    const struct snapshot *snapshot = lister->space->snapshot;
    vector_each(region, &snapshot->regions) {
        const struct region *below = snapshot_region_at(snapshot, region->range.start - 1);
        if (!region->file && region->access & PF_W && below && !below->file && !below->access)
            vector_push(&lister->stack_regions, region->range);
    }
}

static void list_unkept(const struct lister *lister, struct range range, struct ranges *out)
{
    for (uint64_t start = range.start, end; start < range.end; start = end + 1) {
        for (end = start; end < range.end && !ranges_cover(lister->kept, end, 1);)
            end++;
        if (start < end)
            vector_push(out, (struct range){start, end});
    }
}

// Lists the words of a range that the filter drops, each cut to what is not kept anyway.
static void list_dropped(const struct lister *lister, struct range range, struct ranges *dropped)
{
    const struct snapshot *snapshot = lister->space->snapshot;
    for (uint64_t word = align_down(range.start, WORD); word < range.end; word += WORD) {
        const struct range part = {larger(word, range.start), smaller(word + WORD, range.end)};
        if (part.end - part.start == WORD &&
            is_address_or_small(snapshot, snapshot_word(snapshot, word)))
            vector_push(&lister->out->filtered, part);
        else
            list_unkept(lister, part, dropped);
    }
}

// The case has the module's code anyway. Its other constants are kept by the page, since the rest
// of a page that is written would read as zeros, and no longer from the module.
static void add_other_memory(struct lister *lister, const struct region *region, struct range range)
{
    const struct space_file *file = space_file(lister->space, region->file);
    if (!file || file->state != FILE_FOUND || region->access & PF_W)
        vector_push(region->access & PF_X && !(region->access & PF_W) ? &lister->out->used
                                                                      : &lister->data,
                    range);
    else if (!(region->access & PF_X))
        ranges_add(&lister->out->used, align_down(range.start, MEMORY_PAGE),
                   align_up(range.end, MEMORY_PAGE));
}

static void sort_reads(struct lister *lister, struct ranges *dropped)
{
    ranges_normalize(&lister->reads);
    vector_each(read, &lister->reads) {
        for (struct range part = {.end = read->start}; part.end < read->end;) {
            const struct region *region = snapshot_region_at(lister->space->snapshot, part.end);
            if (!region)
                break;
            part = (struct range){part.end, smaller(read->end, region->range.end)};
            const struct range words = {align_down(part.start, WORD), align_up(part.end, WORD)};
            if (ranges_cover(&lister->stack_regions, part.start, 1))
                list_dropped(lister, words, dropped);
            else
                add_other_memory(lister, region, part);
        }
    }
}

// Whether the stacks are as wanted, with the words hidden that are so now.
typedef struct error *trial(struct lister *lister, bool *is_same);

static struct error *try_thread(struct lister *lister, size_t index, bool *is_same)
{
    OWNED(stack) struct stack stack = {0};
    TRY(walk_thread(lister->walker, &lister->threads[index], &stack));
    *is_same = stack_equals(&stack, &lister->wanted.items[index]);
    return NULL;
}

static struct error *try_last_thread(struct lister *lister, bool *is_same)
{
    return try_thread(lister, lister->wanted.count - 1, is_same);
}

// A new walker describes the process again, so that the adapter forgets what it has read of it.
static struct error *try_all_threads(struct lister *lister, bool *is_same)
{
    walker_free(TAKE(lister->walker));
    struct walker_options options = lister->options;
    options.adapter = lister->expendable = lister->expendable ?: adapter_copy(options.adapter);
    TRY(walker_new(lister->space, &options, &lister->walker));
    *is_same = true;
    for (size_t i = 0; *is_same && i < lister->wanted.count; i++)
        TRY(try_thread(lister, i, is_same));
    return NULL;
}

// An adapter that parses a runtime's data may die of zeros, which shows that it needs those words.
static struct error *try_process(struct lister *lister, bool *is_same)
{
    OWNED(error) struct error *error = try_all_threads(lister, is_same);
    if (!error || error->code != ADAPTER_FAILED || !lister->walker)
        return TAKE(error);
    walker_free(TAKE(lister->walker));
    adapter_free(TAKE(lister->expendable));
    *is_same = false;
    return NULL;
}

// Hides as many of the words as leave the stacks as they are, and keeps the others. Nearly always
// they can all be hidden at once. If not, each half is tried alone.
static struct error *hide_words(struct lister *lister, const struct ranges *words, trial *try)
{
    if (!words->items)
        return NULL;
    OWNED(vector) struct ranges untried = {0}; // Of indices in `words`.
    ranges_add(&untried, 0, words->count);
    while (untried.count) {
        const struct range some = untried.items[--untried.count];
        const size_t hidden_before = lister->hidden.count;
        for (size_t i = some.start; i < some.end; i++)
            vector_push(&lister->hidden, words->items[i]);
        bool is_same = false;
        TRY(try(lister, &is_same));
        if (is_same)
            continue;
        lister->hidden.count = hidden_before;
        const size_t middle = some.start + (some.end - some.start) / 2;
        if (middle == some.start) {
            vector_push(&lister->out->used, words->items[middle]);
        } else {
            ranges_add(&untried, middle, some.end);
            ranges_add(&untried, some.start, middle);
        }
    }
    lister->hidden.count = 0;
    return NULL;
}

// The adapter need not have read the code by which its frames were found to be trampolines.
static void add_trampolines(const struct lister *lister)
{
    vector_each(frame, &vector_last(&lister->wanted)->frames) {
        struct range code;
        if (frame->is_trampoline && !frame->file &&
            find_trampoline_in_memory(lister->space, frame, &code))
            vector_push(&lister->out->used, code);
    }
}

static struct error *list_for_thread(struct lister *lister, const struct thread *thread)
{
    OWNED(vector) struct ranges dropped = {0};
    lister->reads.count = 0;
    vector_push(&lister->wanted, (struct stack){0});
    TRY(walk_thread(lister->walker, thread, vector_last(&lister->wanted)));
    sort_reads(lister, &dropped);
    add_trampolines(lister);
    return hide_words(lister, &dropped, try_last_thread);
}

static struct error *list_for_process(struct lister *lister)
{
    OWNED(vector) struct ranges dropped = {0};
    ranges_normalize(&lister->data);
    vector_each(range, &lister->data)
        list_dropped(lister, *range, &dropped);
    return hide_words(lister, &dropped, try_process);
}

struct error *list_adapter_reads(struct space *space, struct walker_options options,
                                 const struct thread *threads, const struct ranges *stacks,
                                 const struct ranges *kept, struct adapter_reads *out)
{
    const struct snapshot *snapshot = space->snapshot;
    OWNED(lister)
    struct lister lister = {space, options, .kept = kept, .out = out, .threads = threads};
    add_stack_region(&lister, snapshot_auxv(snapshot, AT_RANDOM)); // It has the environment.
    vector_each(stack, stacks)
        add_stack_region(&lister, stack->start);
    add_guarded_regions(&lister);
    ranges_normalize(&lister.stack_regions);

    lister.options.reads = &lister.reads;
    lister.options.hidden = &lister.hidden;
    TRY(walker_new(space, &lister.options, &lister.walker));
    for (size_t i = 0; i < snapshot->threads.count; i++)
        TRY(list_for_thread(&lister, &threads[i]));
    return list_for_process(&lister);
}
