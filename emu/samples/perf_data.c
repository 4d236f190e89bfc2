#include "samples/perf_data.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "samples/perf_directory.h"
#include "samples/perf_file.h"
#include "samples/perf_weights.h"
#include "samples/record_order.h"

// The files of a directory mark no rounds. Each is in order but for a record that interrupted
// another, so little has to be held back once they are merged.
#define MERGED_ROUND (1U << 20)

enum {
    FIRST_OF_PERFS_OWN = 64,
    RECORD_FINISHED_ROUND = 68,
};

// One of the recording's files, at the next of the kernel's records.
struct part {
    const char *name; // NULL for the main file.
    struct perf_file file;
    uint32_t event; // The index of the one that wrote the record.
    uint64_t time;
};

struct perf_data {
    const char *directory;
    struct ring_files rings;
    struct VECTOR_OF(struct part) parts; // The main file is the first.
    struct perf_header header;
    struct event_clock clock;
    struct record_order order;
    struct perf_decoded decoded;
    struct perf_weights weights;
    struct recorded_kernel kernel;

    // Since Linux 6.1, perf ends with a total of what was lost, most of which was told already.
    uint64_t lost_so_far;
    uint64_t lost_in_all;

    event_handler *handle;
    void *context;
};

void perf_data_free(struct perf_data *data)
{
    if (!data)
        return;
    perf_header_cleanup(&data->header);
    record_order_cleanup(&data->order);
    perf_decoded_cleanup(&data->decoded);
    perf_weights_cleanup(&data->weights);
    recorded_kernel_cleanup(&data->kernel);
    vector_each(part, &data->parts)
        perf_file_cleanup(&part->file);
    vector_cleanup(&data->parts);
    ring_files_cleanup(&data->rings);
    free(data);
}

const struct perf_header *perf_data_header(const struct perf_data *data)
{
    return &data->header;
}

const struct event_clock *perf_data_clock(const struct perf_data *data)
{
    return &data->clock;
}

struct kernel_names *perf_data_kernel_names(const struct perf_data *data)
{
    return recorded_kernel_names(&data->kernel, &data->header, data->directory);
}

uint64_t perf_data_late_records(const struct perf_data *data)
{
    return data->order.late;
}

static struct error *deliver_sample(struct perf_data *data, uint32_t index)
{
    struct sample_event *sample = &data->decoded.event.sample;
    perf_weights_of_sample(&data->weights, index, &data->decoded);
    vector_each(weight, &data->weights.last) {
        if (data->header.events.count > 1)
            sample->name = data->header.events.items[weight->event].name;
        sample->weight = weight->weight;
        sample->amount = weight->amount;
        TRY(data->handle(data->context, &data->decoded.event));
        sample->is_repeat = true;
    }
    return NULL;
}

// Whether the file at a mapping's path may have been put there, or rewritten, between the mapping
// and the end of the recording.
static bool may_have_changed(const struct event_clock *clock, const struct event *event)
{
    const struct map_event *map = &event->map;
    const struct file_status file = file_status_of(map->path);
    const int64_t latest = event_clock_latest(clock, event->time);
    const int64_t earliest = event_clock_earliest(clock, event->time) ?: latest;
    if (file.changed <= earliest || file.changed > clock->ended_by)
        return false;
    const struct file_identity mapped = {
        .device = map->device, .inode = map->inode, .generation = map->generation};
    return identity_is_file(&mapped, map->path, &file) == SAME_FILE_NO ||
           file.modified > (file.created <= earliest ? earliest : latest);
}

// perf fills its table of build ids as it ends, from the files that are at the paths then.
static const char *listed_build_id(const struct perf_data *data, const struct event *event)
{
    const char *build_id = perf_header_build_id(&data->header, event->map.path);
    return build_id && event->map.inode && may_have_changed(&data->clock, event) ? NULL : build_id;
}

static struct error *deliver(void *context, struct reader record, uint32_t index)
{
    struct perf_data *data = context;
    const struct perf_event_kind *kind = &data->header.events.items[index];
    struct event *event = &data->decoded.event;
    TRY(perf_record_decode(record, &kind->attr, data->header.arch, &data->decoded));
    if (!data->decoded.is_event) {
        const uint32_t type = perf_record_type(record);
        if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
            recorded_kernel_take_map(&data->kernel, &event->map);
        if (type == PERF_RECORD_KSYMBOL)
            recorded_kernel_take_symbol(&data->kernel, record);
        return NULL;
    }
    if (event->kind == EVENT_MAP && !event->map.build_id)
        event->map.build_id = listed_build_id(data, event);
    if (event->kind == EVENT_SAMPLE)
        return deliver_sample(data, index);
    if (event->kind == EVENT_EXIT)
        perf_weights_end_thread(&data->weights, event->tid);
    if (perf_record_type(record) == PERF_RECORD_LOST_SAMPLES && !event->time) {
        data->lost_in_all += event->lost;
        return NULL;
    }
    if (perf_record_type(record) == PERF_RECORD_LOST)
        data->lost_so_far += event->lost;
    return data->handle(data->context, event);
}

static struct error *end_round(struct perf_data *data)
{
    TRY(record_order_end_round(&data->order, deliver, data));
    vector_each(part, &data->parts)
        byte_stream_age(part->file.stream);
    return NULL;
}

// Takes in perf's own records, up to the next of the kernel's or the end of the file.
static struct error *reach_kernel_record(struct perf_data *data, struct part *part)
{
    struct perf_file *file = &part->file;
    while (perf_record_type(file->record) >= FIRST_OF_PERFS_OWN) {
        if (perf_record_type(file->record) != RECORD_FINISHED_ROUND)
            TRY(perf_header_add_record(&data->header, file->record));
        else if (data->handle && data->parts.count == 1)
            TRY(end_round(data));
        TRY(perf_file_next(file));
    }
    return NULL;
}

static struct error *stamp(const struct perf_data *data, struct part *part)
{
    const struct reader record = part->file.record;
    if (!record.size)
        return NULL;
    TRY(perf_header_event_of(&data->header, record, &part->event));
    part->time = perf_record_stamp(record, &data->header.events.items[part->event].attr).time;
    return NULL;
}

static struct error *advance(struct perf_data *data, struct part *part)
{
    struct error *error =
        perf_file_next(&part->file) ?: reach_kernel_record(data, part) ?: stamp(data, part);
    return part->name ? error_wrap(error, "%s", part->name) : error;
}

// The file whose next record is the oldest; NULL if all are at their end.
static struct part *earliest_part(const struct perf_data *data)
{
    struct part *earliest = NULL;
    vector_each(part, &data->parts) {
        if (part->file.record.size && (!earliest || part->time < earliest->time))
            earliest = part;
    }
    return earliest;
}

// Holds the file's current record until its turn.
static struct error *hold(struct perf_data *data, const struct part *part)
{
    const struct perf_file *file = &part->file;
    record_order_add(&data->order, part->time, file->record, part->event,
                     file->is_unpacked ? RECORD_COPIED : RECORD_BORROWED);
    if (!file->is_unpacked)
        byte_stream_pin(file->stream);
    if (data->order.round_size < (data->parts.count > 1 ? MERGED_ROUND : MAX_PERF_ROUND) &&
        file->stream->buffer.old_size < 3 * (size_t)MAX_PERF_ROUND)
        return NULL;
    return end_round(data);
}

static struct error *add_ring_files(struct perf_data *data)
{
    if (!data->directory)
        return error_new("its samples are in the files beside it; give their directory");
    TRY(ring_files_open(data->directory, &data->rings));
    vector_each(ring, &data->rings.files) {
        vector_push(&data->parts,
                    (struct part){ring->name, .file = {&ring->stream, .end = UINT64_MAX}});
        TRY(advance(data, vector_last(&data->parts)));
    }
    return NULL;
}

struct error *perf_data_open(struct byte_stream *stream, const char *directory,
                             struct perf_data **out)
{
    OWNED(perf_data) struct perf_data *data = NEW(struct perf_data);
    data->directory = directory;
    TRY(perf_header_read(stream, &data->header));
    byte_stream_map(stream);
    vector_push(&data->parts, (struct part){.file = {stream, .end = data->header.data.end}});
    struct part *first = data->parts.items;
    TRY(perf_file_next(&first->file));
    TRY(reach_kernel_record(data, first));
    struct error *error = perf_header_finish(&data->header);
    if (error)
        return first->file.is_cut_off ? error_wrap(error, "it is cut off") : error;
    TRY(stamp(data, first));
    if (data->header.has_ring_files)
        TRY(add_ring_files(data));
    data->clock = event_clock_of_recording(stream->descriptor, &data->header.times);
    data->weights = perf_weights_for(&data->header);
    *out = TAKE(data);
    return NULL;
}

static char *what_is_missing(const struct perf_data *data)
{
    const struct perf_header *header = &data->header;
    const char *also = header->lacks_features ? ", and its table of build ids is lost" : "";
    if (header->is_unfinished)
        return format("perf did not finish it: samples may be missing%s", also);
    if (data->rings.absent)
        return format("it lacks %s, and the samples that were in that%s", data->rings.absent, also);
    vector_each(part, &data->parts) {
        if (part->file.is_cut_off)
            return format("%s is cut off: the samples after byte %" PRIu64 " are missing%s",
                          part->name ?: "it", part->file.stream->position, also);
    }
    if (header->lacks_features)
        return copy_text("it is cut off after the last sample: build ids and the names of events "
                         "may be missing");
    return NULL;
}

struct error *perf_data_read(struct perf_data *data, event_handler *handle, void *context,
                             char **missing)
{
    data->handle = handle;
    data->context = context;
    for (struct part *part; (part = earliest_part(data));) {
        TRY(hold(data, part));
        TRY(advance(data, part));
    }
    TRY(record_order_release(&data->order, data->order.newest, deliver, data));
    *missing = what_is_missing(data);
    if (data->lost_in_all <= data->lost_so_far)
        return NULL;
    const struct event rest = {.kind = EVENT_LOST,
                               .time = data->order.newest,
                               .lost = data->lost_in_all - data->lost_so_far};
    return handle(context, &rest);
}
