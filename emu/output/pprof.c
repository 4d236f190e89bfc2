// A profile in pprof's format: protocol buffers, compressed by gzip. Whenever the store is full,
// its stacks are written with all that they refer to. A reader adds up those that come more than
// once.

#define ZLIB_CONST
#include <inttypes.h>
#include <zlib.h>

#include "base/text.h"
#include "output/profile.h"
#include "pprof.pb-c.h"

#define GZIP_WRAPPER 16 // Added to zlib's window bits.
#define DEFAULT_MEMORY_LEVEL 8

// Ids count from 1, since 0 stands for none. The kernel's mapping has an id that no module has.
#define KERNEL_MAPPING_ID (UINT64_C(1) << 32)
#define KERNEL_START (UINT64_C(1) << 63)

struct pprof {
    z_stream gzip;
    struct buffer plain; // Messages that are yet to be compressed.
    uint64_t text_count;
    uint64_t function_count;
    uint64_t location_count; // Of earlier batches.
    bool has_kernel_frames;

    // These two start afresh with each batch.
    struct hash_map texts;     // -> its index
    struct hash_map functions; // The texts of its name and file -> its id
};

static void put(struct pprof *pprof, const Pprof__Profile *message)
{
    vector_reserve(&pprof->plain, pprof__profile__get_packed_size(message));
    pprof->plain.count += pprof__profile__pack(message, pprof->plain.items + pprof->plain.count);
}

// Puts a message that has one item in one of the profile's lists.
#define put_one(pprof, list, item)                      \
    ({                                                  \
        __auto_type item_ = (item);                     \
        Pprof__Profile message_ = PPROF__PROFILE__INIT; \
        message_.n_##list = 1;                          \
        message_.list = &item_;                         \
        put(pprof, &message_);                          \
    })

static void compress_plain(struct pprof *pprof, int flush, struct buffer *out)
{
    z_stream *gzip = &pprof->gzip;
    gzip->next_in = pprof->plain.items;
    gzip->avail_in = (uInt)pprof->plain.count;
    do {
        vector_reserve(out, MEMORY_PAGE);
        gzip->next_out = out->items + out->count;
        gzip->avail_out = MEMORY_PAGE;
        deflate(gzip, flush);
        out->count += MEMORY_PAGE - gzip->avail_out;
    } while (gzip->avail_out == 0);
    pprof->plain.count = 0;
}

static uint64_t text_index(struct pprof *pprof, const char *text)
{
    if (!text || !text[0])
        return 0;
    uint64_t *index = hash_map_insert(&pprof->texts, text, strlen(text));
    if (!*index) {
        OWNED(heap) char *printable = text_printable(text);
        put_one(pprof, strings, printable);
        *index = pprof->text_count++;
    }
    return *index;
}

static struct pprof *pprof_of(struct profile *profile)
{
    if (profile->state)
        return profile->state;
    struct pprof *pprof = profile->state = NEW(struct pprof);
    pprof->texts.value_size = pprof->functions.value_size = sizeof(uint64_t);
    if (deflateInit2(&pprof->gzip, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
                     DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    put_one(pprof, strings, (char *)"");
    pprof->text_count = 1;
    return pprof;
}

static void free_pprof(void *state)
{
    struct pprof *pprof = state;
    deflateEnd(&pprof->gzip);
    hash_map_cleanup(&pprof->texts);
    hash_map_cleanup(&pprof->functions);
    free(pprof->plain.items);
    free(pprof);
}

// A mapping that claims to have its names is not symbolized again by pprof.
static void put_mapping(struct pprof *pprof, enum naming naming, uint64_t id,
                        const struct profile_mapping *from)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = id;
    mapping.start = from->code.start;
    mapping.end = from->code.end;
    mapping.offset = from->code_offset;
    mapping.path_text = text_index(pprof, from->path);
    mapping.build_id_text = text_index(pprof, from->build_id);
    mapping.has_functions = naming != NAMING_NONE;
    mapping.has_files = mapping.has_lines = mapping.has_inlined_calls = naming == NAMING_LINES;
    put_one(pprof, mappings, &mapping);
}

static uint64_t function_id(struct pprof *pprof, const char *name, const char *file)
{
    const uint64_t texts[] = {text_index(pprof, name), text_index(pprof, file)};
    uint64_t *id = hash_map_insert(&pprof->functions, texts, sizeof texts);
    if (!*id) {
        Pprof__Function function = PPROF__FUNCTION__INIT;
        function.id = *id = ++pprof->function_count;
        function.name_text = texts[0];
        function.file_text = texts[1];
        put_one(pprof, functions, &function);
    }
    return *id;
}

static uint64_t location_id(const struct pprof *pprof, const struct profile_location *location)
{
    return pprof->location_count + location->id + 1;
}

// With no names, a frame is left for pprof to name.
static void put_location(struct pprof *pprof, enum naming naming,
                         const struct profile_location *from)
{
    const bool is_kernel = from->kind == PROFILE_KERNEL;
    const size_t count = naming == NAMING_NONE && from->mapping ? 0 : from->part_count;
    OWNED(heap) Pprof__Line *lines = allocate(count + 1, sizeof *lines);
    OWNED(heap) Pprof__Line **pointers = allocate(count + 1, sizeof(Pprof__Line *));
    for (size_t i = 0; i < count; i++) {
        const struct stack_part *part = &from->parts[count - 1 - i];
        lines[i] = (Pprof__Line)PPROF__LINE__INIT;
        lines[i].function_id = function_id(pprof, part->label, part->source.file);
        lines[i].line = part->source.line;
        pointers[i] = &lines[i];
    }
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = location_id(pprof, from);
    location.mapping_id = is_kernel       ? KERNEL_MAPPING_ID
                          : from->mapping ? from->mapping->index + 1
                                          : 0;
    location.address = location.mapping_id ? from->address : 0;
    location.n_lines = count;
    location.lines = pointers;
    put_one(pprof, locations, &location);
    pprof->has_kernel_frames |= is_kernel;
}

struct labels VECTOR_OF(Pprof__Label);

// A label with no value is left out.
static void add_label(struct pprof *pprof, struct labels *labels, const char *key, const char *text,
                      uint64_t number)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.value_text = text_index(pprof, text);
    label.number = number;
    if (!label.value_text && !number)
        return;
    label.key_text = text_index(pprof, key);
    vector_push(labels, label);
}

static void label_thread(struct pprof *pprof, struct labels *labels,
                         const struct profile_thread *thread)
{
    add_label(pprof, labels, "pid", NULL, thread->pid);
    add_label(pprof, labels, "thread", thread->name, 0);
    add_label(pprof, labels, "tid", NULL, thread->tid);
    add_label(pprof, labels, "container", thread->container, 0);
    for (struct reader own = reader_of(thread->labels, thread->labels_size, 0);
         reader_left(&own);) {
        const char *key = read_string(&own);
        add_label(pprof, labels, key, read_string(&own), 0);
    }
}

// A stack that lacks its root has a frame that says so, or it would look whole in a graph.
static bool is_frame(const struct profile_location *location)
{
    return location->kind >= PROFILE_INCOMPLETE;
}

static void put_sample(struct pprof *pprof, const struct profile *profile,
                       const struct stack_row *row)
{
    OWNED(vector) struct numbers ids = {0};
    OWNED(vector) struct labels labels = {0};
    const char *end = sample_end_name(END_COMPLETE);
    uint64_t measure = 0;
    for (size_t i = row->depth; i-- > 0;) {
        const struct profile_location *location =
            profile->counts.locations.by_id.items[row->ids[i]];
        if (is_frame(location))
            vector_push(&ids, location_id(pprof, location));
        if (location->kind == PROFILE_INCOMPLETE)
            end = location->text;
        if (location->kind == PROFILE_THREAD)
            label_thread(pprof, &labels, location->thread);
        if (location->kind == PROFILE_PROCESS)
            add_label(pprof, &labels, "process", location->text, 0);
        if (location->kind == PROFILE_EVENT) {
            add_label(pprof, &labels, "event", location->text, 0);
            measure = location->address;
        }
    }
    add_label(pprof, &labels, "end", end, 0);

    const size_t measures = profile->measures.count;
    OWNED(heap) uint64_t *values = allocate(1 + measures, sizeof *values);
    values[0] = row->samples;
    if (measure < measures)
        values[1 + measure] = row->amount;
    OWNED(heap) Pprof__Label **pointers = allocate(labels.count, sizeof(Pprof__Label *));
    for (size_t i = 0; i < labels.count; i++)
        pointers[i] = &labels.items[i];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_ids = ids.count;
    sample.location_ids = ids.items;
    sample.n_values = 1 + measures;
    sample.values = values;
    sample.n_labels = labels.count;
    sample.labels = pointers;
    put_one(pprof, samples, &sample);
}

// The program that has the most locations, or NULL.
static const struct profile_mapping *busiest_program(const struct locations *locations)
{
    OWNED(hash_map) struct hash_map counts = {.value_size = sizeof(size_t)};
    const struct profile_mapping *busiest = NULL;
    size_t most = 0;
    vector_each(location, &locations->by_id) {
        const struct profile_mapping *mapping = (*location)->mapping;
        if (!mapping || !mapping->is_program)
            continue;
        size_t *count = hash_map_insert(&counts, &mapping->index, sizeof mapping->index);
        if (++*count > most) {
            most = *count;
            busiest = mapping;
        }
    }
    return busiest;
}

// pprof takes the first for the main program.
static void put_mappings(struct pprof *pprof, const struct locations *locations)
{
    const struct profile_mapping *first = busiest_program(locations);
    if (first)
        put_mapping(pprof, locations->naming, first->index + 1, first);
    vector_each(mapping, &locations->mappings) {
        if (*mapping != first)
            put_mapping(pprof, locations->naming, (*mapping)->index + 1, *mapping);
    }
}

static struct error *write_batch(struct profile *profile)
{
    struct pprof *pprof = pprof_of(profile);
    const struct locations *locations = &profile->counts.locations;
    put_mappings(pprof, locations);
    vector_each(location, &locations->by_id) {
        if (is_frame(*location))
            put_location(pprof, locations->naming, *location);
    }
    hash_map_each(entry, &profile->counts.rows)
        put_sample(pprof, profile, entry.value);
    compress_plain(pprof, Z_NO_FLUSH, &profile->file->pending);
    pprof->location_count += locations->by_id.count;
    hash_map_cleanup(&pprof->texts);
    hash_map_cleanup(&pprof->functions);
    return NULL;
}

static Pprof__ValueType value_type(struct pprof *pprof, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.name_text = text_index(pprof, name);
    type.unit_text = text_index(pprof, unit);
    return type;
}

static void put_types(struct pprof *pprof, const struct profile *profile, struct range times)
{
    Pprof__ValueType type = value_type(pprof, "samples", "count");
    put_one(pprof, sample_types, &type);
    vector_each(measure, &profile->measures) {
        type = value_type(pprof, measure->name, measure->unit);
        put_one(pprof, sample_types, &type);
    }
    Pprof__Profile rest = PPROF__PROFILE__INIT;
    rest.start = times.start;
    rest.duration =
        times.start ? times.end - times.start : profile->times.end - profile->times.start;
    rest.period_type = &type;
    rest.period = profile->measures.count ? vector_last(&profile->measures)->period : 1;
    put(pprof, &rest);
}

static struct error *finish(struct profile *profile, const struct profile_losses *losses)
{
    struct pprof *pprof = pprof_of(profile);
    TRY(write_batch(profile));
    const struct profile_mapping kernel = {.path = "[kernel.kallsyms]",
                                           .code = {KERNEL_START, UINT64_MAX}};
    if (pprof->has_kernel_frames)
        put_mapping(pprof, NAMING_FUNCTIONS, KERNEL_MAPPING_ID, &kernel);
    put_types(pprof, profile, losses->times);
    OWNED(heap)
    char *lost = format("%" PRIu64 " sample%s lost", losses->lost, plural(losses->lost));
    if (losses->lost)
        put_one(pprof, comment_texts, text_index(pprof, lost));
    if (losses->is_cut_off)
        put_one(pprof, comment_texts, text_index(pprof, "the recording is cut off"));
    compress_plain(pprof, Z_FINISH, &profile->file->pending);
    return NULL;
}

const struct profile_format pprof_format = {
    "pprof",
    .shows_lines = true,
    .labels_threads = true,
    .is_binary = true,
    .write_batch = write_batch,
    .finish = finish,
    .free_state = free_pprof,
};
