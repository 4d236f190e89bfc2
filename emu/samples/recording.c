#include "samples/recording.h"

#include <inttypes.h>

#include "base/text.h"
#include "samples/perf_data.h"
#include "samples/profiler.h"

#define MAGIC_SIZE 8

struct reading {
    const struct recording *recording;
    const struct recording_sink *sink;
    struct profile_losses *losses;
    struct perf_data *perf; // NULL for a sysprof capture.
    struct profiler profiler;
    struct sample sample; // The last.
    bool has_sought_kernel_names;
    bool has_samples;
    bool has_sink_failed;
    char *missing; // What a recording that is cut off lacks.
};

static void reading_cleanup(struct reading *reading)
{
    profiler_cleanup(&reading->profiler);
    perf_data_free(reading->perf);
    free(reading->missing);
}

static struct error *start_profiler(struct reading *reading, const struct arch *arch)
{
    const struct recording *recording = reading->recording;
    struct profiler *profiler = &reading->profiler;
    profiler->may_ask_live_processes = recording->may_ask_live_processes && !reading->perf;
    struct processes_options options = {recording->finder, .trusts_cfi = recording->trusts_cfi};
    options.kernel =
        reading->perf ? recorded_kernel_which(perf_data_header(reading->perf)) : KERNEL_UNKNOWN;
    options.clock = reading->perf ? *perf_data_clock(reading->perf)
                                  : event_clock_of_recording(recording->stream->descriptor,
                                                             &(struct recorded_times){0});
    profiler->processes = processes_new(recording->name, arch, options);
    return replayer_for_arch(arch, &(struct replay_options){recording->engine, .is_profile = true},
                             &profiler->replayer);
}

// Marks an error, such as a full disk, as one that is not to be blamed on the recording.
static struct error *from_sink(struct reading *reading, struct error *error)
{
    reading->has_sink_failed = error != NULL;
    return error;
}

static struct error *take_sample(struct reading *reading, const struct event *event, int16_t cpu)
{
    reading->has_samples = true;
    if (event->sample.abi == SAMPLE_32_BIT) {
        reading->losses->skipped_32_bit += !event->sample.is_repeat;
        return NULL;
    }
    if (event->sample.kernel_count && !reading->has_sought_kernel_names) {
        reading->has_sought_kernel_names = true;
        reading->profiler.kernel_names = perf_data_kernel_names(reading->perf);
    }
    struct sample *sample = &reading->sample;
    if (!event->sample.is_repeat)
        TRY(profiler_unwind(&reading->profiler, event, sample));
    sample->event = event->sample.name;
    sample->weight = event->sample.weight;
    sample->amount = event->sample.amount;
    sample->weighs_events = sample->weight != 1;
    sample->is_repeat = event->sample.is_repeat;
    sample->cpu = cpu;
    return from_sink(reading, reading->sink->sample(reading->sink->context, sample));
}

static struct error *take_perf_event(void *context, const struct event *event)
{
    struct reading *reading = context;
    const struct recording_sink *sink = reading->sink;
    if (event->kind == EVENT_SAMPLE)
        return take_sample(reading, event, SYSPROF_NO_CPU);
    if (event->kind == EVENT_LOST)
        reading->losses->lost += event->lost;
    processes_apply(reading->profiler.processes, event);
    return sink->event ? from_sink(reading, sink->event(sink->context, event)) : NULL;
}

static struct error *read_perf_data(struct reading *reading)
{
    if (reading->sink->begin)
        TRY(reading->sink->begin(reading->sink->context, NULL));
    TRY(perf_data_open(reading->recording->stream, reading->recording->directory, &reading->perf));
    TRY(start_profiler(reading, perf_data_header(reading->perf)->arch));
    TRY(perf_data_read(reading->perf, take_perf_event, reading, &reading->missing));
    const uint64_t late = perf_data_late_records(reading->perf);
    if (late)
        notify(reading->recording->notifier,
               "%s: %" PRIu64 " record%s came too late to be put in time order",
               reading->recording->name, late, plural(late));
    return NULL;
}

static struct error *take_sysprof_frame(void *context, const struct sysprof_frame *frame)
{
    struct reading *reading = context;
    const struct recording_sink *sink = reading->sink;
    if (frame->is_event && frame->event.kind == EVENT_SAMPLE)
        return take_sample(reading, &frame->event, frame->cpu);
    if (frame->is_event)
        processes_apply(reading->profiler.processes, &frame->event);
    return sink->frame ? from_sink(reading, sink->frame(sink->context, frame)) : NULL;
}

static struct error *read_sysprof(struct reading *reading)
{
    const struct recording_sink *sink = reading->sink;
    struct sysprof_reader reader;
    TRY(sysprof_open(reading->recording->stream, &reader));
    if (sink->sample)
        TRY(start_profiler(reading, SYSPROF_ARCH));
    if (sink->begin)
        TRY(sink->begin(sink->context, &reader));
    TRY(sysprof_read(&reader, sink->sample, take_sysprof_frame, reading, &reading->missing));
    if (!sink->begin && !reading->has_samples && !reading->missing)
        return error_new("this sysprof capture has no copies of the stack to unwind");
    return NULL;
}

static struct error *read_either(struct reading *reading)
{
    struct reader start;
    TRY(byte_stream_peek(reading->recording->stream, MAGIC_SIZE, &start));
    if (is_perf_data(start))
        return read_perf_data(reading);
    if (is_sysprof(start))
        return read_sysprof(reading);
    return error_new(start.size ? "neither a perf recording nor a sysprof capture" : "it is empty");
}

struct error *recording_read(const struct recording *recording, const struct recording_sink *sink,
                             struct profile_losses *losses)
{
    OWNED(reading) struct reading reading = {recording, sink, .losses = losses};
    struct error *error = read_either(&reading);
    if (error)
        return reading.has_sink_failed ? error : error_wrap(error, "%s", recording->name);
    losses->is_cut_off = reading.missing != NULL;
    if (reading.missing)
        notify(recording->notifier, "%s: %s", recording->name, reading.missing);
    if (reading.profiler.processes)
        processes_send_notes(reading.profiler.processes, recording->notifier);
    return NULL;
}
