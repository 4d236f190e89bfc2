#include "replay/host.h"

#include "replay/labels.h"

struct error *host_open(struct engine_choice choice, const struct arch *arch,
                        const struct config *config, const struct map_size *sizes, struct host *out)
{
    TRY(unwinder_open(choice, arch, config, sizes, &out->unwinder));
    TRY(tables_new(out->unwinder->engine, arch, &out->tables));
    out->descriptions = descriptions_new();
    out->review = review_new(out->tables);
    return NULL;
}

void walk_report_cleanup(struct walk_report *report)
{
    stack_cleanup(&report->stack);
    interpreted_cleanup(&report->interpreted);
    free(report->labels.items);
    free(report->kernel_frames.items);
    free(report->copy.pages.items);
    free(report->memory.items);
}

void host_cleanup(struct host *host)
{
    review_free(host->review);
    tables_free(host->tables);
    unwinder_free(host->unwinder);
    free(host->observations.items);
    aging_map_cleanup(&host->descriptions);
    walk_report_cleanup(&host->report);
    vector_each(prelude, &host->preludes) {
        free(prelude->copy.pages.items);
        interpreted_cleanup(&prelude->interpreted);
    }
    free(host->preludes.items);
}

struct error *host_reject_record(const struct host *host)
{
    return error_new("%s: the unwinder sent a malformed record", host->unwinder->engine->name);
}

// Any record. Only as many bytes are there as its type and its counts say.
union record {
    uint32_t type;
    struct trace trace;
    struct interpreted_trace interpreted;
    struct description_record description;
    struct request request;
    struct rule_record rule;
    struct read_record read;
    struct step_record step;
    struct start_record start;
    struct page_record page;
};

static bool is_sound(const union record *record, size_t size)
{
    // For a record with frames: its size without them.
    static const size_t sizes[] = {
        [RECORD_TRACE] = offsetof(struct trace, frames),
        [RECORD_RUNTIME] = offsetof(struct interpreted_trace, frames),
        [RECORD_DESCRIPTION] = offsetof(struct description_record, words),
        [RECORD_REQUEST] = sizeof record->request,
        [RECORD_RULE] = sizeof record->rule,
        [RECORD_READ] = sizeof record->read,
        [RECORD_STEP] = sizeof record->step,
        [RECORD_START] = sizeof record->start,
        [RECORD_PAGE] = sizeof record->page,
    };
    if (size < sizeof record->type || record->type >= COUNT_OF(sizes) || size < sizes[record->type])
        return false;
    const size_t rest = size - sizes[record->type];
    if (record->type == RECORD_TRACE)
        return record->trace.frame_count <= MAX_FRAMES &&
               rest == record->trace.frame_count * sizeof(struct trace_frame) +
                           record->trace.kernel_count * sizeof(uint64_t);
    if (record->type == RECORD_RUNTIME)
        return record->interpreted.frame_count <= MAX_FRAMES &&
               rest == record->interpreted.frame_count * sizeof(struct interpreted_frame);
    if (record->type == RECORD_DESCRIPTION)
        return rest == record->description.word_count * sizeof(uint64_t);
    return rest == 0;
}

static struct error *observe_rule(struct host *host, const struct loader *loader,
                                  const struct rule_record *record)
{
    const struct rule *rule = tables_rule(host->tables, record->rule);
    struct observation seen = {RECORD_RULE, .row_address = record->row_address,
                               .is_generated = record->row_address == NO_ROW};
    if (!rule || !loader_read_frame(loader, &record->frame, &seen.frame))
        return host_reject_record(host);
    seen.is_from_table = !seen.is_generated && loader_mapping(loader, record->frame.mapping)->table;
    seen.rule = *rule;
    vector_push(&host->observations, seen);
    return NULL;
}

static bool is_copy_of(const struct walk_copy *copy, uint32_t tid, uint64_t time)
{
    return copy->start.start.tid == tid && copy->start.time == time;
}

// If the walk has none yet, it takes the place of the oldest. That keeps its buffers, whose records
// say which walk they are of.
static struct walk_prelude *prelude_of(struct host *host, uint32_t tid, uint64_t time)
{
    vector_each(prelude, &host->preludes) {
        if (prelude->tid == tid && prelude->time == time)
            return prelude;
    }
    host->newest_prelude = host->preludes.count ? (host->newest_prelude + 1) % MAX_PRELUDES : 0;
    if (host->newest_prelude == host->preludes.count)
        vector_push(&host->preludes, (struct walk_prelude){0});
    struct walk_prelude *prelude = &host->preludes.items[host->newest_prelude];
    prelude->tid = tid;
    prelude->time = time;
    return prelude;
}

static void take_start(struct host *host, const struct start_record *start)
{
    struct walk_copy *copy = &prelude_of(host, start->start.tid, start->time)->copy;
    copy->start = *start;
    copy->pages.count = 0;
}

static void take_page(struct host *host, const struct page_record *page)
{
    struct walk_copy *copy = &prelude_of(host, page->tid, page->time)->copy;
    if (is_copy_of(copy, page->tid, page->time))
        vector_push(&copy->pages, *page);
}

// The record of a trace's frames may have been lost from a full ring.
static void add_runtime_frames(struct host *host, const struct trace *trace)
{
    struct walk_report *report = &host->report;
    struct interpreted *frames = &report->interpreted;
    interpreted_empty(frames);
    if (!(trace->flags & TRACE_INTERPRETED) && !host->given)
        return;
    if (trace->flags & TRACE_INTERPRETED) {
        struct interpreted *held = &prelude_of(host, trace->tid, trace->time)->interpreted;
        if (held->tid != trace->tid || held->time != trace->time) {
            if (report->stack.end == END_COMPLETE)
                report->stack.end = END_RUNTIME_PENDING;
            return;
        }
        const struct interpreted unused = *frames;
        *frames = *held;
        *held = unused;
    }
    frames->descriptions = &host->descriptions;
    if (host->given)
        interpreted_adopt(frames, host->given, &report->stack);
    merge_interpreted(trace, frames, &report->stack);
}

static struct error *assemble(struct host *host, struct loader *loader, const struct trace *trace)
{
    struct walk_report *report = &host->report;
    loader_note_walk(loader, trace);
    loader_read_trace(loader, trace, &report->stack);
    report->has_lapsed_mapping = report->stack.frames.count != trace->frame_count;
    const uint64_t revision = tables_revision(host->tables);
    TRY(review_walk(host->review, loader, trace, &report->stack));
    host->was_answered = tables_revision(host->tables) != revision;
    add_runtime_frames(host, trace);
    report->labels.count = 0;
    if (trace->labels == LABELS_LOST)
        labels_mark_lost(&report->labels);
    else if (trace->labels)
        labels_read(descriptions_find(&host->descriptions, trace->labels), &report->labels);

    const uint64_t *kernel_frames = (const uint64_t *)&trace->frames[trace->frame_count];
    report->kernel_frames.count = report->memory.count = 0;
    for (uint32_t i = 0; i < trace->kernel_count; i++)
        vector_push(&report->kernel_frames, kernel_frames[i]);

    if (!(trace->flags & TRACE_COPIED))
        return NULL;
    struct walk_copy *copy = &prelude_of(host, trace->tid, trace->time)->copy;
    if (!is_copy_of(copy, trace->tid, trace->time))
        return NULL;
    free(report->copy.pages.items);
    report->copy = *copy;
    *copy = (struct walk_copy){0};
    vector_each(page, &report->copy.pages)
        vector_push(
            &report->memory,
            (struct piece){{page->address, page->address + sizeof page->bytes}, page->bytes});
    return NULL;
}

struct error *host_take_record(struct host *host, const void *bytes, size_t size,
                               const struct host_client *client, void *context)
{
    const union record *record = bytes;
    struct loader *loader = NULL;
    if (!is_sound(record, size))
        return host_reject_record(host);
    switch ((enum record_type)record->type) {
    case RECORD_TRACE:
        TRY(client->find_loader(context, record->trace.pid, NULL, &loader));
        TRY(assemble(host, loader, &record->trace));
        return client->take_walk(context, &record->trace, &host->report);
    case RECORD_REQUEST:
        TRY(client->find_loader(context, record->request.pid, &record->request, &loader));
        return loader ? loader_answer(loader, &record->request, &host->was_answered) : NULL;
    case RECORD_RULE:
        TRY(client->find_loader(context, 0, NULL, &loader));
        return observe_rule(host, loader, &record->rule);
    case RECORD_READ:
        vector_push(&host->observations, (struct observation){RECORD_READ, .read = record->read});
        break;
    case RECORD_STEP:
        vector_push(&host->observations, (struct observation){RECORD_STEP, .step = record->step});
        break;
    case RECORD_RUNTIME:
        interpreted_hold(
            &prelude_of(host, record->interpreted.tid, record->interpreted.time)->interpreted,
            &record->interpreted);
        break;
    case RECORD_DESCRIPTION:
        descriptions_add(&host->descriptions, &record->description);
        break;
    case RECORD_START:
        take_start(host, &record->start);
        break;
    case RECORD_PAGE:
        take_page(host, &record->page);
        break;
    }
    return NULL;
}
