// A profile as one JSON object, written piece by piece with a sample to a line. It is spelled here
// because Jansson would hold the whole of it in memory.

#include <inttypes.h>

#include "base/escape.h"
#include "output/profile.h"

#define OPENING "{\"samples\": ["

static void append(struct buffer *out, const char *syntax)
{
    buffer_append(out, syntax, strlen(syntax));
}

// Appends the syntax `before`, and then the text as a string, or null for NULL.
static void append_string(struct buffer *out, const char *before, const char *text)
{
    append(out, before);
    if (!text) {
        append(out, "null");
        return;
    }
    append(out, "\"");
    escape_json(out, text);
    append(out, "\"");
}

static const char *comma(size_t index)
{
    return index ? ", " : "";
}

// Appends the texts and the names of the `count` locations that end before `end`, the last first.
static void append_frames(struct buffer *out, const struct locations *locations,
                          const uint32_t *end, size_t count, const char *texts_key,
                          const char *names_key)
{
    append(out, texts_key);
    for (size_t i = 0; i < count; i++)
        append_string(out, comma(i), locations->by_id.items[*(end - 1 - i)]->text);
    append(out, names_key);
    for (size_t i = 0; i < count; i++)
        append_string(out, comma(i), locations->by_id.items[*(end - 1 - i)]->name);
}

static void append_modules(struct buffer *out, const struct locations *locations,
                           const uint32_t *end, size_t count)
{
    append(out, "], \"modules\": [");
    for (size_t i = 0; i < count; i++) {
        const struct profile_mapping *mapping = locations->by_id.items[*(end - 1 - i)]->mapping;
        append(out, comma(i));
        if (mapping)
            buffer_print(out, "%" PRIu64, mapping->index);
        else
            append(out, "null");
    }
}

static void append_places(struct buffer *out, const struct profile_location *location)
{
    for (size_t i = 0; location->has_places && i < location->part_count; i++) {
        const struct source_place *place = &location->parts[location->part_count - 1 - i].source;
        append(out, comma(i));
        append_string(out, "{\"function\": ", place->function);
        append_string(out, ", \"file\": ", place->file);
        if (place->line)
            buffer_print(out, ", \"line\": %" PRIu32 "}", place->line);
        else
            append(out, ", \"line\": null}");
    }
}

static void append_lines(struct buffer *out, const struct locations *locations, const uint32_t *end,
                         size_t count)
{
    append(out, "], \"lines\": [");
    for (size_t i = 0; i < count; i++) {
        append(out, i ? ", [" : "[");
        append_places(out, locations->by_id.items[*(end - 1 - i)]);
        append(out, "]");
    }
}

static void append_labels(struct buffer *out, struct reader labels)
{
    for (const char *before = ", \"labels\": {"; reader_left(&labels); before = ", ") {
        append_string(out, before, read_string(&labels));
        append_string(out, ": ", read_string(&labels));
    }
    if (labels.size)
        append(out, "}");
}

static void write_sample(struct profile *profile, const struct sample *sample)
{
    struct buffer *out = &profile->file->pending;
    struct locations *locations = &profile->counts.locations;
    const struct location_ids *ids = locations_of_sample(locations, sample);
    const uint32_t *end = ids->items + ids->count;
    append(out, profile->summary.total.samples > 1 ? "," : OPENING);
    buffer_print(out, "\n{\"pid\": %" PRIu32 ", \"tid\": %" PRIu32 ", \"time\": %" PRIu64,
                 sample->pid, sample->tid, sample->time);
    append_string(out, ", \"process\": ", sample->process);
    append_string(out, ", \"thread\": ", sample->thread);
    append_string(out, ", \"container\": ", sample->container);
    append_labels(out, sample->labels);
    append_string(out, ", \"event\": ", sample->event);
    buffer_print(out, ", \"weight\": %" PRIu64, sample->weight);
    const uint32_t *user_end = end - sample->kernel_count;
    const size_t depth = sample->stack->frames.count;
    append_frames(out, locations, user_end, depth, ", \"frames\": [", "], \"names\": [");
    append_modules(out, locations, user_end, depth);
    if (locations->naming == NAMING_LINES)
        append_lines(out, locations, user_end, depth);
    append_frames(out, locations, end, sample->kernel_count, "], \"kernel\": [",
                  "], \"kernel_names\": [");
    append_string(out, "], \"end\": ", sample_end_name(sample_end(sample)));
    append(out, "}");
}

static void append_weights(const struct summary *summary, const struct numbers *weights,
                           struct buffer *out)
{
    append(out, ", \"weights\": {");
    for (size_t i = 0; i < summary->events.count; i++) {
        append_string(out, comma(i), summary->events.items[i].name);
        buffer_print(out, ": %" PRIu64, i < weights->count ? weights->items[i] : 0);
    }
    append(out, "}");
}

static void append_process(const struct summary *summary, const struct process_summary *process,
                           struct buffer *out)
{
    const struct tally *tally = &process->tally;
    if (process->merged)
        buffer_print(out, "\n{\"pid\": null, \"merged\": %" PRIu64, process->merged);
    else
        buffer_print(out, "\n{\"pid\": %" PRIu32, process->pid);
    append_string(out, ", \"process\": ", process->name);
    append_string(out, ", \"container\": ", process->container);
    buffer_print(out,
                 ", \"samples\": %" PRIu64 ", \"weight\": %" PRIu64 ", \"deepest\": %" PRIu64
                 ", \"incomplete\": {",
                 tally->samples, tally->weight, tally->deepest);
    size_t causes = 0;
    for (size_t end = 0; end < SAMPLE_END_COUNT; end++) {
        if (end != END_COMPLETE && tally->ends[end])
            buffer_print(out, "%s\"%s\": %" PRIu64, comma(causes++), sample_end_name(end),
                         tally->ends[end]);
    }
    append(out, "}");
    if (summary->events.count > 1)
        append_weights(summary, &process->weights, out);
    append(out, "}");
}

static void append_events(const struct profile *profile, struct buffer *out)
{
    append(out, "\n], \"events\": [");
    vector_each(event, &profile->summary.events) {
        append(out, event > profile->summary.events.items ? "," : "");
        append_string(out, "\n{\"event\": ", event->name);
        buffer_print(out, ", \"samples\": %" PRIu64 ", \"weight\": %" PRIu64, event->samples,
                     event->weight);
        append_string(out, ", \"unit\": ", profile_unit(profile, event->weighs_events));
        append(out, "}");
    }
}

// The modules that are in memory, as keys of a spill: an index that sorts, and the module's JSON.
struct module_keys {
    const struct locations *locations;
    size_t next;
};

static bool next_module(void *context, struct weighted_key *out)
{
    struct module_keys *keys = context;
    if (keys->next == keys->locations->mappings.count)
        return false;
    const struct profile_mapping *mapping = keys->locations->mappings.items[keys->next++];
    out->key.count = 0;
    buffer_append_u64(&out->key, __builtin_bswap64(mapping->index));
    append_string(&out->key, mapping->index ? ",\n{\"path\": " : "\n{\"path\": ", mapping->path);
    append_string(&out->key, ", \"build_id\": ", mapping->build_id[0] ? mapping->build_id : NULL);
    append(&out->key, "}");
    return true;
}

static struct error *spill_modules(struct profile *profile)
{
    struct module_keys keys = {.locations = &profile->counts.locations};
    return keys.locations->mappings.count
               ? spill_add(&profile->counts.spill, (struct key_source){next_module, &keys})
               : NULL;
}

static struct error *write_module(void *context, const struct weighted_key *entry)
{
    struct output_file *file = context;
    buffer_append(&file->pending, entry->key.items + sizeof(uint64_t),
                  entry->key.count - sizeof(uint64_t));
    return output_file_drain(file);
}

static struct error *finish(struct profile *profile, const struct profile_losses *losses)
{
    struct buffer *out = &profile->file->pending;
    OWNED(vector) struct process_summaries processes = {0};
    summary_list(&profile->summary, &processes);
    append(out, processes.count ? "" : OPENING);
    append(out, "\n], \"modules\": [");
    struct module_keys keys = {.locations = &profile->counts.locations};
    TRY(spill_read(&profile->counts.spill, (struct key_source){next_module, &keys}, write_module,
                   profile->file));
    append(out, "\n], \"processes\": [");
    for (size_t i = 0; i < processes.count; i++) {
        append(out, i ? "," : "");
        append_process(&profile->summary, &processes.items[i], out);
        TRY(output_file_drain(profile->file));
    }
    if (profile->summary.events.count > 1)
        append_events(profile, out);
    append_string(out, "\n], \"unit\": ", profile_unit(profile, profile->summary.weighs_events));
    buffer_print(out,
                 ", \"lost\": %" PRIu64 ", \"skipped_32_bit\": %" PRIu64 ", \"unsampled\": %" PRIu64
                 ", \"cut_off\": %s}\n",
                 losses->lost, losses->skipped_32_bit, losses->unsampled,
                 losses->is_cut_off ? "true" : "false");
    return NULL;
}

const struct profile_format json_format = {"json", .write_sample = write_sample,
                                           .write_batch = spill_modules, .finish = finish};
