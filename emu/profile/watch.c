#include "profile/watch.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// What perf_event_mlock_kb allows anyone for each processor.
#define RING_SIZE (UINT64_C(512) << 10)

// An event that children inherit can have a ring only if it is bound to one processor.
struct ring {
    int event; // The first on that processor; the others write to its ring.
    struct perf_event_mmap_page *header;
};

struct watch {
    const struct kernel_object *object;
    struct watch_options options;
    struct perf_event_attr attr;
    struct VECTOR_OF(struct ring) rings; // By processor.
    struct VECTOR_OF(int) events;
    size_t mapped_size;
    struct buffer wrapped; // A record that runs over the end of its ring.
};

struct watch *watch_new(const struct kernel_object *object, const struct watch_options *options)
{
    struct watch *watch = NEW(struct watch);
    watch->object = object;
    watch->options = *options;
    watch->mapped_size = (size_t)sysconf(_SC_PAGESIZE) + RING_SIZE;
    for (long cpu = sysconf(_SC_NPROCESSORS_CONF); cpu > 0; cpu--)
        vector_push(&watch->rings, (struct ring){-1, NULL});

    // Waking for every switch would be the cause of more switches.
    watch->attr = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof watch->attr,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = options->period,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .disabled = 1,
        .enable_on_exec = options->starts_at_exec,
        .inherit = 1,
        .mmap = 1,
        .mmap2 = 1,
        .build_id = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .context_switch = options->off_cpu,
        .watermark = 1,
        .wakeup_watermark = options->off_cpu ? RING_SIZE / 4 : 1,
    };
    return watch;
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    vector_each(ring, &watch->rings) {
        if (ring->header)
            munmap(ring->header, watch->mapped_size);
    }
    vector_each(event, &watch->events)
        close(*event);
    free(watch->rings.items);
    free(watch->events.items);
    free(watch->wrapped.items);
    free(watch);
}

static struct error *open_event(struct watch *watch, struct perf_event_attr *attr, pid_t tid,
                                int cpu, const char *program)
{
    const int event = (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return error_from_errno("cannot open a perf event on thread %d", tid);
    vector_push(&watch->events, event);
    return kernel_object_attach(watch->object, program, event);
}

static struct error *connect_ring(struct watch *watch, struct ring *ring, int event)
{
    if (ring->header)
        return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring->event) == 0
                   ? NULL
                   : error_from_errno("cannot share a perf ring");
    void *header = mmap(NULL, watch->mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (header == MAP_FAILED)
        return error_from_errno("cannot map a perf ring");
    *ring = (struct ring){event, header};

    // Once its own thread has exited the event stays readable for good, hence the edge trigger.
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(watch->options.epoll, EPOLL_CTL_ADD, event, &interest) == 0
               ? NULL
               : error_from_errno("cannot poll a perf ring");
}

// It takes a descriptor for each thread and processor. A child that is already forked keeps the
// limit that it had.
static void allow_more_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

struct error *watch_add_thread(struct watch *watch, pid_t tid)
{
    const size_t first = watch->events.count;
    if (first == 0)
        allow_more_descriptors();
    vector_each(ring, &watch->rings) {
        TRY(open_event(watch, &watch->attr, tid, (int)(ring - watch->rings.items), ENTRY_PROGRAM));
        TRY(connect_ring(watch, ring, *vector_last(&watch->events)));
    }
    struct perf_event_attr switches = {.type = PERF_TYPE_SOFTWARE,
                                       .size = sizeof switches,
                                       .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                       .sample_period = 1,
                                       .disabled = 1,
                                       .enable_on_exec = watch->options.starts_at_exec,
                                       .inherit = 1};
    if (watch->options.off_cpu)
        TRY(open_event(watch, &switches, tid, -1, SWITCH_PROGRAM));
    for (size_t i = first; i < watch->events.count && !watch->options.starts_at_exec; i++)
        ioctl(watch->events.items[i], PERF_EVENT_IOC_ENABLE, 0);
    return NULL;
}

void watch_stop(struct watch *watch)
{
    vector_each(event, &watch->events)
        ioctl(*event, PERF_EVENT_IOC_DISABLE, 0);
}

const struct perf_event_attr *watch_attr(const struct watch *watch)
{
    return &watch->attr;
}

static void drain_ring(struct watch *watch, struct perf_event_mmap_page *header,
                       record_handler *handle, void *context)
{
    const uint8_t *data = (const uint8_t *)header + header->data_offset;
    const uint64_t head = __atomic_load_n(&header->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = header->data_tail; tail < head;) {
        const uint64_t offset = tail % RING_SIZE;
        const uint8_t *record = data + offset;
        const size_t size = ((const struct perf_event_header *)record)->size;
        if (offset + size > RING_SIZE) {
            watch->wrapped.count = 0;
            buffer_append(&watch->wrapped, record, RING_SIZE - offset);
            buffer_append(&watch->wrapped, data, offset + size - RING_SIZE);
            record = watch->wrapped.items;
        }
        handle(context, record, size);
        tail += size;
    }
    __atomic_store_n(&header->data_tail, head, __ATOMIC_RELEASE);
}

void watch_drain(struct watch *watch, record_handler *handle, void *context)
{
    vector_each(ring, &watch->rings) {
        if (ring->header)
            drain_ring(watch, ring->header, handle, context);
    }
}
