#include "record/ring_reader.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "record/priority.h"
#include "samples/perf_record.h"
#include "samples/record_order.h"

#define MILLISECOND UINT64_C(1000000)

// Traces wake nobody, so the ring is looked at this often; more often once it is seen to fill.
// Until then the kernel may go on using a row that an audit would correct, so a round is also kept
// to a small share of the profile so far.
#define SLOW_ROUND (100 * MILLISECOND)
#define FAST_ROUND (5 * MILLISECOND)
#define STARTING_TIME (50 * MILLISECOND) // Until an interpreter is loaded, its frames are lost.
#define FEWEST_ROUNDS 50
#define BUSY_ROUND_SIZE (64U << 10)

#define MAX_QUEUED_SIZE (128U << 20) // Two thousand copies of 64 KiB, or half a million traces.

// The records of one round, each behind a struct entry.
struct batch {
    struct batch *next;
    struct buffer bytes;
};

// Records of both kinds are a multiple of 8 bytes long, so each stays aligned.
struct entry {
    uint32_t ring;
    uint32_t size;
};

struct ring_reader {
    struct ring_reader_options options;
    int epoll;
    int stop; // An eventfd.
    pthread_t thread;
    bool is_running;

    // The thread's own, while it runs.
    struct record_order order;
    struct VECTOR_OF(struct buffer) early; // See ring_reader_hold.
    uint64_t started_at;
    uint64_t ended_at;
    bool has_interpreter; // Its frames have to be named before it frees their code.

    // Shared, under the lock.
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct batch *first;
    struct batch **end;
    size_t queued_size;
    bool has_ended;

    // The taker's own.
    struct buffer taken;
    size_t offset;
};

static struct error *wake_on(const struct ring_reader *reader, int descriptor, bool ends_profile)
{
    struct epoll_event interest = {EPOLLIN | EPOLLET, .data.u32 = ends_profile};
    return descriptor >= 0 && epoll_ctl(reader->epoll, EPOLL_CTL_ADD, descriptor, &interest) == 0
               ? NULL
               : error_from_errno("cannot wait for events");
}

struct error *ring_reader_new(struct ring_reader **out)
{
    struct ring_reader *reader = *out = NEW(struct ring_reader);
    *reader = (struct ring_reader){.epoll = epoll_create1(EPOLL_CLOEXEC),
                                   .stop = eventfd(0, EFD_CLOEXEC),
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .changed = PTHREAD_COND_INITIALIZER,
                                   .end = &reader->first};
    return wake_on(reader, reader->stop, true);
}

int ring_reader_epoll(const struct ring_reader *reader)
{
    return reader->epoll;
}

void ring_reader_hold(void *context, const void *record, size_t size)
{
    struct ring_reader *reader = context;
    vector_push(&reader->early, (struct buffer){0});
    buffer_append(vector_last(&reader->early), record, size);
}

static void order_perf_record(void *context, const void *bytes, size_t size)
{
    struct ring_reader *reader = context;
    const struct reader record = reader_of(bytes, size, 0);
    const uint64_t time = perf_record_stamp(record, perf_events_attr(reader->options.events)).time;
    record_order_add(&reader->order, time, record, RING_PERF, RECORD_COPIED);
}

// All that the unwinder sends in production has its time in the same place.
static void order_unwinder_record(void *context, const void *record, size_t size)
{
    struct ring_reader *reader = context;
    const uint32_t type = *(const uint32_t *)record;
    reader->has_interpreter |= type == RECORD_RUNTIME;
    const uint64_t time = ((const struct request *)record)->time;
    // The events of thousands of threads take a while to open, and to close. Later walks rely on a
    // description.
    if ((time >= reader->started_at || type == RECORD_DESCRIPTION) &&
        (!reader->ended_at || time <= reader->ended_at))
        record_order_add(&reader->order, time, reader_of(record, size, 0), RING_UNWINDER,
                         RECORD_COPIED);
}

static struct error *add_to_batch(void *context, struct reader record, uint32_t ring)
{
    struct buffer *bytes = context;
    buffer_append(bytes, &(struct entry){ring, (uint32_t)record.size}, sizeof(struct entry));
    buffer_append(bytes, record.bytes, record.size);
    return NULL;
}

static void enqueue(struct ring_reader *reader, struct buffer bytes)
{
    struct batch *batch = NEW(struct batch);
    batch->bytes = bytes;
    pthread_mutex_lock(&reader->lock);
    *reader->end = batch;
    reader->end = &batch->next;
    reader->queued_size += bytes.capacity;
    pthread_mutex_unlock(&reader->lock);
    pthread_cond_signal(&reader->changed);
}

static bool is_queue_full(struct ring_reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    const bool is_full = reader->queued_size >= MAX_QUEUED_SIZE;
    pthread_mutex_unlock(&reader->lock);
    return is_full;
}

// What a thread does next comes after the record of what it did is in a ring. So once both kinds of
// ring are drained, nothing that matters is missing from before the round began. Returns how much
// there was.
static size_t run_round(struct ring_reader *reader)
{
    const uint64_t began = engine_clock();
    struct engine *engine = reader->options.engine;
    engine->ops->drain(engine, order_unwinder_record, reader);
    perf_events_drain(reader->options.events, order_perf_record, reader);
    const size_t size = reader->order.round_size;
    struct buffer bytes = {0};
    error_free(record_order_release(&reader->order, began, add_to_batch, &bytes));
    if (bytes.count)
        enqueue(reader, bytes);
    return size;
}

// False if the profile is to end.
static bool wait_for_round(const struct ring_reader *reader, uint64_t longest)
{
    struct epoll_event events[16];
    const int count = epoll_wait(reader->epoll, events, COUNT_OF(events),
                                 (int)((longest + MILLISECOND - 1) / MILLISECOND));
    for (int i = 0; i < count; i++) {
        if (events[i].data.u32)
            return false;
    }
    return true;
}

static void *read_rings(void *context)
{
    struct ring_reader *reader = context;
    const struct ring_reader_options *options = &reader->options;
    const uint64_t start = engine_clock();
    const uint64_t deadline = options->duration ? start + options->duration : UINT64_MAX;
    raise_priority(READER_PRIORITY);
    size_t size = run_round(reader);
    for (uint64_t now; (now = engine_clock()) < deadline;) {
        const bool is_busy =
            size > BUSY_ROUND_SIZE || options->is_hurried || reader->has_interpreter;
        const uint64_t round = is_busy ? 0 : smaller((now - start) / FEWEST_ROUNDS, SLOW_ROUND);
        const uint64_t shortest = now - start < STARTING_TIME ? MILLISECOND : FAST_ROUND;
        if (!wait_for_round(reader, smaller(larger(round, shortest), deadline - now)))
            break;
        if (!is_queue_full(reader))
            size = run_round(reader);
    }
    reader->ended_at = engine_clock();
    perf_events_stop(options->events);
    run_round(reader);

    pthread_mutex_lock(&reader->lock);
    reader->has_ended = true;
    pthread_mutex_unlock(&reader->lock);
    pthread_cond_signal(&reader->changed);
    return NULL;
}

struct error *ring_reader_start(struct ring_reader *reader,
                                const struct ring_reader_options *options)
{
    reader->options = *options;
    reader->started_at = options->starts_now ? engine_clock() : 0;
    vector_each(record, &reader->early) {
        order_perf_record(reader, record->items, record->count);
        free(TAKE(record->items));
    }
    TRY(wake_on(reader, engine_map_named(options->engine, "records")->descriptor, false));
    if (options->ending >= 0)
        TRY(wake_on(reader, options->ending, true));
    TRY(wake_on(reader, options->signals, true));
    errno = pthread_create(&reader->thread, NULL, read_rings, reader);
    reader->is_running = errno == 0;
    return reader->is_running ? NULL : error_from_errno("cannot start a thread to read the rings");
}

static bool take_batch(struct ring_reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    OWNED(heap) struct batch *batch = reader->first;
    if (batch) {
        reader->first = batch->next;
        reader->end = batch->next ? reader->end : &reader->first;
        reader->queued_size -= batch->bytes.capacity;
    }
    pthread_mutex_unlock(&reader->lock);
    free(reader->taken.items);
    reader->taken = batch ? batch->bytes : (struct buffer){0};
    reader->offset = 0;
    return batch != NULL;
}

bool ring_reader_take(struct ring_reader *reader, struct ring_record *out)
{
    if (reader->offset == reader->taken.count && !take_batch(reader))
        return false;
    const struct entry *entry = (const void *)(reader->taken.items + reader->offset);
    *out = (struct ring_record){entry->ring, reader_of(entry + 1, entry->size, 0)};
    reader->offset += sizeof *entry + entry->size;
    return true;
}

bool ring_reader_wait(struct ring_reader *reader)
{
    if (reader->offset < reader->taken.count)
        return true;
    pthread_mutex_lock(&reader->lock);
    while (!reader->first && !reader->has_ended)
        pthread_cond_wait(&reader->changed, &reader->lock);
    const bool has_more = reader->first != NULL;
    pthread_mutex_unlock(&reader->lock);
    return has_more;
}

uint64_t ring_reader_stop(struct ring_reader *reader)
{
    if (reader->is_running) {
        eventfd_write(reader->stop, 1);
        pthread_join(reader->thread, NULL);
        reader->is_running = false;
    }
    return reader->ended_at;
}

void ring_reader_free(struct ring_reader *reader)
{
    if (!reader)
        return;
    ring_reader_stop(reader);
    while (take_batch(reader))
        continue;
    vector_each(record, &reader->early)
        free(record->items);
    free(reader->early.items);
    record_order_cleanup(&reader->order);
    descriptor_cleanup(&reader->epoll);
    descriptor_cleanup(&reader->stop);
    free(reader);
}
