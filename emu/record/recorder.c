#include "record/recorder.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "record/live_host.h"
#include "record/priority.h"
#include "record/ring_reader.h"
#include "samples/perf_record.h"
#include "snapshot/process.h"
#include "symbols/kernel_names.h"

#define SECOND UINT64_C(1000000000)

#define INITIAL_PID_NAMESPACE 0xeffffffcU // PROC_PID_INIT_INO
#define RULES_IN_PRODUCTION (1U << 15)
#define PAGES_PER_ROW_BLOCK 8 // Real tables have about two.
#define FEWEST_PAGES 1024
#define RING_BYTES_A_HERTZ 40000 // For half of the ring to hold 0.3 s of 64 KiB copies.
#define RECORDS_A_SLICE 32
#define TRIM_INTERVAL (5 * SECOND)
#define SMALLEST_MAPPED_BLOCK (1 << 20)

struct recorder {
    const struct recorder_options *options;
    struct host host;
    struct replayer *replayer;
    struct processes *processes;
    struct kernel_names *kernel_names;
    struct live_host *live;
    struct perf_events *events;
    struct targets *targets;
    struct ring_reader *reader;
    int signals;
    struct measures measures;

    struct perf_decoded decoded;
    uint64_t lost_events;
    uint64_t trimmed_at;
    uint64_t duration;
};

static void recorder_cleanup(struct recorder *recorder)
{
    ring_reader_free(recorder->reader);
    targets_free(recorder->targets);
    perf_events_free(recorder->events);
    live_host_free(recorder->live);
    processes_free(recorder->processes);
    replayer_free(recorder->replayer);
    kernel_names_free(recorder->kernel_names);
    host_cleanup(&recorder->host);
    descriptor_cleanup(&recorder->signals);
    measures_cleanup(&recorder->measures);
    perf_decoded_cleanup(&recorder->decoded);
}

// No process has a higher address than its stack, and this one's is as high as any.
static struct config production_config(const struct recorder_options *options)
{
    struct stat space = {.st_ino = INITIAL_PID_NAMESPACE};
    stat("/proc/self/ns/pid", &space);
    return (struct config){
        .copies_failures = options->copies_failures,
        .is_profile = true,
        .ticks_a_sample = options->target.is_machine_wide
                              ? 0
                              : perf_events_ticks_a_sample(SECOND / options->frequency),
        .pac_mask = arch_pac_mask(arch_of_host(), (uintptr_t)&space),
        .cgroup = options->target.cgroup,
        .pid_namespace = space.st_ino == INITIAL_PID_NAMESPACE ? 0 : (uint32_t)space.st_ino,
        .off_cpu_limit =
            options->off_cpu > 0 ? (uint32_t)(options->off_cpu * (UINT32_MAX - 1)) + 1 : 0,
    };
}

static struct error *catch_signals(struct recorder *recorder)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) // As by nohup.
        sigaddset(&endings, SIGHUP);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    recorder->signals = signalfd(-1, &endings, SFD_CLOEXEC);
    return recorder->signals < 0 ? error_from_errno("cannot catch signals") : NULL;
}

static struct error *load(struct recorder *recorder)
{
    const struct recorder_options *options = recorder->options;
    const struct config config = production_config(options);
    const uint32_t blocks = (uint32_t)larger(options->table_memory / sizeof(struct row_block), 1);
    const uint64_t ring = smaller(larger(options->frequency, 99), 999) * RING_BYTES_A_HERTZ;
    const struct map_size sizes[] = {
        {"records", 2U << (63 - __builtin_clzll(ring))}, // The next power of two.
        {"rows", blocks},
        {"pages", (uint32_t)larger(blocks * PAGES_PER_ROW_BLOCK, FEWEST_PAGES)},
        {"rules", RULES_IN_PRODUCTION},
        {"staged_pages", 1},
        {0}};
    TRY(kernel_check_privileges());
    TRY(process_check_proc());
    TRY(host_open((struct engine_choice){.kind = "kernel"}, arch_of_host(), &config, sizes,
                  &recorder->host));
    const struct engine *engine = recorder->host.unwinder->engine;
    TRY(replayer_for_arch(arch_of_host(), &(struct replay_options){0}, &recorder->replayer));
    tables_pair(recorder->host.tables, replayer_tables(recorder->replayer));
    recorder->processes = processes_new(
        "the process", arch_of_host(),
        (struct processes_options){options->finder, options->trusts_cfi, .runtime_frames = true,
                                   .clock.is_live = true, .kernel = KERNEL_THIS});
    recorder->kernel_names = kernel_names_new(KALLSYMS_PATH);
    kernel_names_read(recorder->kernel_names);

    const uint64_t period = SECOND / options->frequency;
    const bool off_cpu = options->off_cpu > 0;
    if (off_cpu)
        measures_add(&recorder->measures, "wall", "microseconds", period / 1000);
    else
        measures_add(&recorder->measures, "cpu", "nanoseconds", period);
    recorder->live =
        live_host_new(recorder->processes,
                      &(struct live_host_options){
                          &recorder->host, recorder->replayer, off_cpu ? period / 1000 : 1, off_cpu,
                          recorder->kernel_names, options->handle, options->context,
                          &recorder->measures, .loads_by_need = options->target.is_machine_wide});
    TRY(ring_reader_new(&recorder->reader));
    recorder->events = perf_events_new(
        engine, &(struct perf_events_options){period, config.ticks_a_sample, off_cpu,
                                              ring_reader_epoll(recorder->reader)});
    return NULL;
}

static struct error *take_perf_record(struct recorder *recorder, struct reader record)
{
    const struct perf_event_attr *attr = perf_events_attr(recorder->events);
    const struct perf_event_header *header = (const void *)record.bytes;
    if (header->type == PERF_RECORD_SWITCH || header->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        const struct perf_stamp stamp = perf_record_stamp(record, attr);
        return header->misc & PERF_RECORD_MISC_SWITCH_OUT
                   ? NULL
                   : live_host_resume(recorder->live, stamp.tid, stamp.time);
    }
    TRY(perf_record_decode(record, attr, arch_of_host(), &recorder->decoded));
    const struct event *event = &recorder->decoded.event;
    if (!recorder->decoded.is_event || event->kind == EVENT_SAMPLE)
        return NULL;
    recorder->lost_events += event->kind == EVENT_LOST ? event->lost : 0;
    return live_host_event(recorder->live, event);
}

static void hold_perf_record(void *context, const void *record, size_t size)
{
    const struct recorder *recorder = context;
    ring_reader_hold(recorder->reader, record, size);
}

static struct error *adopt(void *context, uint32_t pid, const struct numbers *tids)
{
    const struct recorder *recorder = context;
    return live_host_adopt(recorder->live, pid, tids);
}

static struct error *watch(struct recorder *recorder)
{
    const struct target_choice *choice = &recorder->options->target;
    TRY(targets_watch(choice, recorder->events,
                      (struct target_handlers){hold_perf_record, adopt, recorder},
                      &recorder->targets));
    while (tables_preload_slice(recorder->host.tables)) // Those of the adopted processes.
        continue;
    return ring_reader_start(recorder->reader, &(struct ring_reader_options){
                                                   .engine = recorder->host.unwinder->engine,
                                                   .events = recorder->events,
                                                   .ending = targets_ending(recorder->targets),
                                                   .signals = recorder->signals,
                                                   .duration = recorder->options->duration,
                                                   .starts_now = choice->pid != 0,
                                                   .is_hurried = recorder->options->off_cpu > 0});
}

// glibc would keep the pages of every backlog, so that memory would rise with the worst so far.
static void trim_heap(struct recorder *recorder, uint64_t now)
{
    if (now < recorder->trimmed_at + TRIM_INTERVAL)
        return;
    if (recorder->trimmed_at)
        malloc_trim(0);
    recorder->trimmed_at = now;
}

// Whole tables are loaded a slice at a time, between records. A walk that needs a page sooner asks.
static struct error *take_records(struct recorder *recorder)
{
    while (tables_preload_slice(recorder->host.tables) || ring_reader_wait(recorder->reader)) {
        struct ring_record record;
        for (size_t i = 0; i < RECORDS_A_SLICE && ring_reader_take(recorder->reader, &record);
             i++) {
            TRY(record.ring == RING_PERF
                    ? take_perf_record(recorder, record.bytes)
                    : live_host_record(recorder->live, record.bytes.bytes, record.bytes.size));
        }
        const uint64_t now = engine_clock();
        tables_expire(recorder->host.tables, now);
        tables_expire(replayer_tables(recorder->replayer), now);
        trim_heap(recorder, now);
    }
    return NULL;
}

static struct error *follow(struct recorder *recorder)
{
    // Left alone, glibc raises these to suit the largest block ever freed. And malloc_trim does not
    // shorten the heap of another thread, such as the reader's.
    mallopt(M_MMAP_THRESHOLD, SMALLEST_MAPPED_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 2 * SMALLEST_MAPPED_BLOCK);
    raise_priority(HOST_PRIORITY);
    const uint64_t began = engine_clock();
    struct error *error = take_records(recorder);
    const uint64_t ended = ring_reader_stop(recorder->reader);
    recorder->duration = larger(ended, began) - began;
    return error ?: live_host_finish(recorder->live, ended);
}

static void sum_up(struct recorder *recorder, struct profile_losses *losses)
{
    const struct recorder_options *options = recorder->options;
    const struct counters *counters = recorder->host.unwinder->counters;
    losses->lost = counters->events[COUNTER_LOST_TRACES] + live_host_counts(recorder->live).dropped;
    losses->unsampled = perf_events_unsampled(recorder->events, counters->ticks) /
                        (options->off_cpu > 0 ? 1000 : SECOND / options->frequency);
    losses->unsampled_amount =
        losses->unsampled * (options->off_cpu > 0 ? 1 : SECOND / options->frequency);
    const struct notifier notifier = options->notifier;
    processes_send_notes(recorder->processes, notifier);
    const uint64_t replayed = live_host_counts(recorder->live).replayed;
    if (replayed)
        notify(notifier,
               "%" PRIu64 " stack%s unwound from a copy, as the kernel did not have the tables yet",
               replayed, replayed == 1 ? " was" : "s were");
    const uint64_t evictions = tables_evictions(recorder->host.tables);
    if (evictions)
        notify(notifier,
               "the tables were evicted %" PRIu64 " time%s; --table-memory gives them more room",
               evictions, plural(evictions));
    if (recorder->lost_events)
        notify(notifier, "%" PRIu64 " reports of mappings, processes or switches were lost",
               recorder->lost_events);
}

struct error *record_profile(const struct recorder_options *options, struct profile_losses *losses)
{
    OWNED(recorder) struct recorder recorder = {options, .signals = -1};
    TRY(load(&recorder));
    TRY(catch_signals(&recorder));
    TRY(watch(&recorder));
    const int64_t start = wall_clock_now();
    struct error *error = follow(&recorder);
    losses->times = (struct range){(uint64_t)start, (uint64_t)start + recorder.duration};
    targets_end(recorder.targets, options->notifier);
    sum_up(&recorder, losses);
    return error;
}
