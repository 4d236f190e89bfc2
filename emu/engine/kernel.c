// The program is attached to this thread's page faults, and a run is one touch of a fresh page.
//
// bpf_probe_read_user can read only this process, so pages of the snapshot are staged here, and the
// `staged_pages` map says where. An address that is not in it reads as a fault, so nothing of this
// process can pass for the snapshot's memory, and addresses of any width work. Pages are staged on
// demand: the unwinder lists those that it missed, and is run again.

#include "engine/kernel.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "engine/kernel_object.h"

#define MAX_STRAY_FAULTS 16

// One snapshot needs less than a machine's worth.
static const struct map_size smaller_maps[] = {
    {"rows", 1 << 11}, {"rules", 1 << 15}, {"pages", 1 << 14}, {"records", 1 << 20}, {0}};

struct kernel {
    struct kernel_object object;
    struct engine_ops ops;
    int event;
    uint8_t *trigger; // A page.

    struct engine_map staged_map;
    struct replay *input;
    struct counters *counters;
    struct hash_map staged; // Page address -> its bytes, and those that a read may run on into.
    struct numbers staged_keys;

    struct buffer records; // Of the last attempt: each one's size as a uint64_t, then the record.
    size_t trace_count;

    const struct arch *arch; // NULL unless it may be used again.
    struct config config;
};

// Verifying takes many times as long as replaying a case, so a freed engine waits for the next.
static struct VECTOR_OF(struct kernel *) idle_kernels;
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;

static void keep_record(void *context, const void *record, size_t size)
{
    struct kernel *kernel = context;
    buffer_append_u64(&kernel->records, size);
    buffer_append(&kernel->records, record, size);
    buffer_append(&kernel->records, NULL, -size % sizeof(uint64_t));
    kernel->trace_count += *(const uint32_t *)record == RECORD_TRACE;
}

static struct error *attempt(struct kernel *kernel, const struct counters *counters)
{
    *kernel->counters = *counters;
    kernel->input->miss_count = 0;
    kernel->records.count = kernel->trace_count = 0;
    madvise(kernel->trigger, 1, MADV_DONTNEED);
    if (ioctl(kernel->event, PERF_EVENT_IOC_ENABLE, 0) != 0)
        return error_from_errno("cannot enable the perf event");
    const uint64_t started = engine_clock();
    (void)*(volatile uint8_t *)kernel->trigger; // A read, as a write would clear a new page too.
    kernel->object.engine.cost.nanoseconds = engine_clock() - started;
    ioctl(kernel->event, PERF_EVENT_IOC_DISABLE, 0);
    kernel_object_drain(&kernel->object, keep_record, kernel);
    return NULL;
}

// A cut-off core or module can end within a page. Returns how many bytes from the start are there.
static uint32_t read_leading_part(struct snapshot *snapshot, uint64_t address, uint8_t *out,
                                  uint32_t size)
{
    if (snapshot_read(snapshot, address, out, size))
        return size;
    uint32_t present = 0;
    while (present < size && snapshot_read(snapshot, address + present, out + present, 1))
        present++;
    return present;
}

// A sample's copy of the stack starts within a page. Returns the page's size if none of it is
// there.
static uint32_t find_first_byte(struct snapshot *snapshot, uint64_t page_address)
{
    uint8_t byte = 0;
    uint32_t offset = 0;
    while (offset < STAGED_PAGE_SIZE && !snapshot_read(snapshot, page_address + offset, &byte, 1))
        offset += sizeof(uint64_t);
    while (offset > 0 && snapshot_read(snapshot, page_address + offset - 1, &byte, 1))
        offset--;
    return offset;
}

static struct error *stage(struct kernel *kernel, struct snapshot *snapshot, uint64_t address,
                           bool *is_new)
{
    if (hash_map_find(&kernel->staged, &address, sizeof address))
        return NULL;
    uint8_t *bytes = hash_map_insert(&kernel->staged, &address, sizeof address);
    const uint32_t start = find_first_byte(snapshot, address);
    if (start == STAGED_PAGE_SIZE)
        return NULL;
    struct staged_page page = {(uintptr_t)bytes, start,
                               start + read_leading_part(snapshot, address + start, bytes + start,
                                                         STAGED_PAGE_SIZE - start)};
    if (page.end == STAGED_PAGE_SIZE)
        page.end += read_leading_part(snapshot, address + STAGED_PAGE_SIZE,
                                      bytes + STAGED_PAGE_SIZE, sizeof(uint64_t));
    if (kernel->ops.update(&kernel->object.engine, &kernel->staged_map, &address, &page) != 0)
        return error_from_errno("cannot stage a page in the kernel engine");
    vector_push(&kernel->staged_keys, address);
    *is_new = true;
    return NULL;
}

// A live process's memory changes between runs, and a core can have more stacks than fit.
static void unstage_all(struct kernel *kernel)
{
    vector_each(address, &kernel->staged_keys)
        kernel->ops.remove(&kernel->object.engine, &kernel->staged_map, address);
    kernel->staged_keys.count = 0;
    hash_map_cleanup(&kernel->staged);
}

static struct error *run_until_staged(struct kernel *kernel, struct snapshot *snapshot)
{
    const struct counters counters = *kernel->counters;
    for (uint32_t strays = 0; strays < MAX_STRAY_FAULTS;) {
        TRY(attempt(kernel, &counters));
        bool is_new = false;
        for (size_t i = 0; i < smaller(kernel->input->miss_count, MAX_MISSES); i++)
            TRY(stage(kernel, snapshot, kernel->input->misses[i], &is_new));
        if (!is_new && kernel->trace_count == 1)
            return NULL;
        strays += !is_new; // Some other page fault ran it too.
    }
    return error_new("%s: one page fault gave %zu traces in the kernel", kernel->object.opened.name,
                     kernel->trace_count);
}

static struct error *kernel_run(struct engine *engine, struct snapshot *snapshot,
                                record_handler *handle, void *context)
{
    struct kernel *kernel = (struct kernel *)engine;
    if (snapshot->is_live || kernel->staged_keys.count > kernel->staged_map.max_entries / 2)
        unstage_all(kernel);
    TRY(run_until_staged(kernel, snapshot));
    struct reader records = reader_of(kernel->records.items, kernel->records.count, 0);
    while (reader_left(&records)) {
        const uint64_t size = read_u64(&records);
        handle(context, read_bytes(&records, align_up(size, sizeof size)), size);
    }
    return NULL;
}

static void kernel_free(struct engine *engine)
{
    struct kernel *kernel = (struct kernel *)engine;
    descriptor_cleanup(&kernel->event);
    kernel->event = -1;
    if (kernel->arch) {
        unstage_all(kernel);
        pthread_mutex_lock(&idle_lock);
        vector_push(&idle_kernels, kernel);
        pthread_mutex_unlock(&idle_lock);
        return;
    }
    if (kernel->trigger)
        munmap(kernel->trigger, 1);
    kernel_object_cleanup(&kernel->object);
    hash_map_cleanup(&kernel->staged);
    free(kernel->staged_keys.items);
    free(kernel->records.items);
    free(kernel);
}

static struct error *find_maps(struct kernel *kernel)
{
    struct engine *engine = &kernel->object.engine;
    struct engine_map map;
    TRY(engine->ops->find_map(engine, "staged_pages", &kernel->staged_map));
    TRY(engine->ops->find_map(engine, "replay", &map));
    kernel->input = map.elements;
    TRY(engine->ops->find_map(engine, "counters", &map));
    kernel->counters = map.elements;
    return NULL;
}

static struct error *attach(struct kernel *kernel)
{
    struct perf_event_attr faults = {.type = PERF_TYPE_SOFTWARE,
                                     .size = sizeof faults,
                                     .config = PERF_COUNT_SW_PAGE_FAULTS,
                                     .sample_period = 1,
                                     .disabled = 1,
                                     .exclude_kernel = 1};
    kernel->event = (int)syscall(SYS_perf_event_open, &faults, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (kernel->event < 0)
        return error_from_errno("cannot open a perf event; " KERNEL_NEEDS);
    return kernel_object_attach(&kernel->object, ENTRY_PROGRAM, kernel->event);
}

static struct error *load(struct kernel *kernel, const char *object, const struct arch *arch,
                          const struct config *config)
{
    kernel->event = -1;
    kernel->staged.value_size = STAGED_PAGE_SIZE + sizeof(uint64_t);
    kernel->config = *config;

    struct config staged = *config;
    staged.is_staged = true;
    struct error *error = kernel_object_load(object, arch, &staged, smaller_maps, &kernel->object);
    const struct engine_ops *maps = kernel->object.engine.ops;
    kernel->ops = (struct engine_ops){maps->find_map, maps->update, maps->remove,
                                      kernel_run,     kernel_free,  NULL};
    kernel->object.engine.ops = &kernel->ops;
    TRY(error);

    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return error_from_errno("cannot map a page for the kernel engine");
    kernel->trigger = page;
    return find_maps(kernel);
}

static struct kernel *take_idle(const struct arch *arch, const struct config *config)
{
    struct kernel *found = NULL;
    pthread_mutex_lock(&idle_lock);
    vector_each(idle, &idle_kernels) {
        if ((*idle)->arch == arch && memcmp(&(*idle)->config, config, sizeof *config) == 0) {
            found = *idle;
            found->arch = NULL;
            *idle = idle_kernels.items[--idle_kernels.count];
            break;
        }
    }
    pthread_mutex_unlock(&idle_lock);
    return found;
}

struct error *kernel_open(const char *object, const struct arch *arch, const struct config *config,
                          struct engine **out)
{
    // Another object may have data that does not start as zeros, so it is loaded every time.
    struct kernel *idle = object ? NULL : take_idle(arch, config);
    struct kernel *kernel = idle ? idle : NEW(struct kernel);
    OWNED(engine) struct engine *engine = &kernel->object.engine;
    TRY(idle ? kernel_object_clear(&kernel->object) : load(kernel, object, arch, config));
    TRY(attach(kernel));
    kernel->arch = object ? NULL : arch;
    *out = TAKE(engine);
    return NULL;
}
