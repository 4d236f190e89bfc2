// The program is attached to this thread's page faults, and a run is one touch of a fresh page.
//
// bpf_probe_read_user can read only this process, so pages of the snapshot are staged here, and the
// `staged_pages` map says where. An address that is not in it reads as a fault, so nothing of this
// process can pass for the snapshot's memory, and addresses of any width work. Pages are staged on
// demand: the unwinder lists those that it missed, and is run again.

#include "engine/kernel.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "engine/libbpf.h"

#define LOG_LINES_SHOWN 24
#define MAX_STRAY_FAULTS 16

#define NEEDS "the kernel engine needs root, or CAP_BPF and CAP_PERFMON"

// The kernel allocates a map whole, and one snapshot needs less than a machine's worth.
static const struct {
    const char *name;
    uint32_t max_entries;
} smaller_maps[] = {
    {"rows", 1 << 11}, {"rules", 1 << 15}, {"pages", 1 << 14}, {"records", 1 << 20}};

struct mapped {
    void *start;
    size_t size;
};

struct kernel {
    struct engine engine;
    struct opened_object opened;
    struct VECTOR_OF(struct mapped) mapped;
    struct ring_buffer *ring;
    int event;
    uint8_t *trigger; // A page.

    struct engine_map staged_map;
    struct replay *input;
    struct counters *counters;
    struct hash_map staged; // Page address -> its bytes, and those that a read may run on into.
    struct numbers staged_keys;

    struct buffer records; // Of the last attempt: each one's size as a uint64_t, then the record.
    size_t trace_count;
};

static int64_t kernel_update(struct engine *engine, const struct engine_map *map, const void *key,
                             const void *value)
{
    return ((struct kernel *)engine)
        ->opened.libbpf.bpf_map_update_elem((int)map->id, key, value, BPF_ANY);
}

static int64_t kernel_remove(struct engine *engine, const struct engine_map *map, const void *key)
{
    return ((struct kernel *)engine)->opened.libbpf.bpf_map_delete_elem((int)map->id, key);
}

static struct error *map_memory(struct kernel *kernel, size_t size, int flags, int descriptor,
                                void **out)
{
    *out = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    if (*out == MAP_FAILED)
        return error_from_errno("cannot map %zu bytes for the kernel engine", size);
    vector_push(&kernel->mapped, (struct mapped){*out, size});
    return NULL;
}

static struct error *kernel_find_map(struct engine *engine, const char *name,
                                     struct engine_map *out)
{
    struct kernel *kernel = (struct kernel *)engine;
    const struct bpf_map *map =
        kernel->opened.libbpf.bpf_object__find_map_by_name(kernel->opened.object, name);
    if (!map)
        return error_new("%s: it has no map '%s'", kernel->opened.name, name);
    const struct map_spec spec = opened_object_map(&kernel->opened, map);
    *out = (struct engine_map){(uint32_t)kernel->opened.libbpf.bpf_map__fd(map), spec.max_entries,
                               NULL};
    if (!(spec.map_flags & BPF_F_MMAPABLE))
        return NULL;
    return map_memory(kernel, align_up(spec.value_size, sizeof(uint64_t)) * spec.max_entries,
                      MAP_SHARED, (int)out->id, &out->elements);
}

static int keep_record(void *context, void *record, size_t size)
{
    struct kernel *kernel = context;
    buffer_append_u64(&kernel->records, size);
    buffer_append(&kernel->records, record, size);
    buffer_append(&kernel->records, NULL, -size % sizeof(uint64_t));
    kernel->trace_count += *(const uint32_t *)record == RECORD_TRACE;
    return 0;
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
    kernel->engine.cost.nanoseconds = engine_clock() - started;
    ioctl(kernel->event, PERF_EVENT_IOC_DISABLE, 0);
    kernel->opened.libbpf.ring_buffer__consume(kernel->ring);
    return NULL;
}

// A cut-off core or module can end within a page. Returns how many bytes from the start are there.
static size_t read_leading_part(struct snapshot *snapshot, uint64_t address, uint8_t *out,
                                size_t size)
{
    if (snapshot_read(snapshot, address, out, size))
        return size;
    size_t present = 0;
    while (present < size && snapshot_read(snapshot, address + present, out + present, 1))
        present++;
    return present;
}

static struct error *stage(struct kernel *kernel, struct snapshot *snapshot, uint64_t address,
                           bool *is_new)
{
    if (hash_map_find(&kernel->staged, &address, sizeof address))
        return NULL;
    uint8_t *bytes = hash_map_insert(&kernel->staged, &address, sizeof address);
    struct staged_page page = {(uintptr_t)bytes,
                               read_leading_part(snapshot, address, bytes, STAGED_PAGE_SIZE)};
    if (page.size == 0)
        return NULL;
    if (page.size == STAGED_PAGE_SIZE)
        page.size += read_leading_part(snapshot, address + STAGED_PAGE_SIZE,
                                       bytes + STAGED_PAGE_SIZE, sizeof(uint64_t));
    if (kernel_update(&kernel->engine, &kernel->staged_map, &address, &page) != 0)
        return error_from_errno("cannot stage a page in the kernel engine");
    vector_push(&kernel->staged_keys, address);
    *is_new = true;
    return NULL;
}

// A live process's memory changes between runs, and a core can have more stacks than fit.
static void unstage_all(struct kernel *kernel)
{
    vector_each(address, &kernel->staged_keys)
        kernel_remove(&kernel->engine, &kernel->staged_map, address);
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
    return error_new("%s: one page fault gave %zu traces in the kernel", kernel->opened.name,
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
    if (kernel->ring)
        kernel->opened.libbpf.ring_buffer__free(kernel->ring);
    vector_each(mapped, &kernel->mapped)
        munmap(mapped->start, mapped->size);
    opened_object_cleanup(&kernel->opened);
    hash_map_cleanup(&kernel->staged);
    free(kernel->staged_keys.items);
    free(kernel->mapped.items);
    free(kernel->records.items);
    free(kernel);
}

static const char *log_tail(const char *log)
{
    const char *start = strchr(log, '\0');
    for (uint32_t lines = 0; start > log && lines <= LOG_LINES_SHOWN; start--)
        lines += start[-1] == '\n';
    return start == log ? log : start + 1;
}

static struct error *load(struct kernel *kernel, const char *object, const struct arch *arch,
                          struct config config)
{
    OWNED(vector) struct buffer log = {0};
    config.is_staged = true;
    TRY(opened_object_open(object, arch, &config, &log, &kernel->opened));
    const struct libbpf *libbpf = &kernel->opened.libbpf;
    for (size_t i = 0; i < COUNT_OF(smaller_maps); i++)
        libbpf->bpf_map__set_max_entries(
            libbpf->bpf_object__find_map_by_name(kernel->opened.object, smaller_maps[i].name),
            smaller_maps[i].max_entries);
    if (libbpf->bpf_object__load(kernel->opened.object) == 0)
        return NULL;
    if (log.items[0] == '\0')
        return error_from_errno("%s: cannot load it; " NEEDS ", and Linux 5.17 with BTF",
                                kernel->opened.name);
    struct error *error = error_new("%s: the verifier rejects it", kernel->opened.name);
    error->details = copy_text(log_tail((const char *)log.items));
    return error;
}

static struct error *find_program(const struct kernel *kernel, const char *name, int *out)
{
    const struct bpf_program *program =
        kernel->opened.libbpf.bpf_object__find_program_by_name(kernel->opened.object, name);
    if (!program)
        return error_new("%s: it has no program '%s'", kernel->opened.name, name);
    *out = kernel->opened.libbpf.bpf_program__fd(program);
    return NULL;
}

static struct error *connect_maps(struct kernel *kernel)
{
    struct engine_map map;
    TRY(kernel_find_map(&kernel->engine, "programs", &map));
    for (uint32_t slot = 0; slot < PROGRAM_COUNT; slot++) {
        int program = -1;
        TRY(find_program(kernel, tail_program_name(slot), &program));
        if (kernel_update(&kernel->engine, &map, &slot, &program) != 0)
            return error_from_errno("cannot link '%s'", tail_program_name(slot));
    }
    TRY(kernel_find_map(&kernel->engine, "staged_pages", &kernel->staged_map));
    TRY(kernel_find_map(&kernel->engine, "replay", &map));
    kernel->input = map.elements;
    TRY(kernel_find_map(&kernel->engine, "counters", &map));
    kernel->counters = map.elements;
    TRY(kernel_find_map(&kernel->engine, "records", &map));
    kernel->ring = kernel->opened.libbpf.ring_buffer__new((int)map.id, keep_record, kernel, NULL);
    return kernel->ring ? NULL : error_from_errno("cannot read the ring buffer");
}

static struct error *attach(struct kernel *kernel)
{
    struct perf_event_attr faults = {.type = PERF_TYPE_SOFTWARE,
                                     .size = sizeof faults,
                                     .config = PERF_COUNT_SW_PAGE_FAULTS,
                                     .sample_period = 1,
                                     .disabled = 1,
                                     .exclude_kernel = 1};
    int program = -1;
    TRY(find_program(kernel, ENTRY_PROGRAM, &program));
    kernel->event = (int)syscall(SYS_perf_event_open, &faults, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (kernel->event < 0 || ioctl(kernel->event, PERF_EVENT_IOC_SET_BPF, program) != 0)
        return error_from_errno("cannot attach to a perf event; " NEEDS);
    void *page = NULL;
    TRY(map_memory(kernel, 1, MAP_PRIVATE | MAP_ANONYMOUS, -1, &page));
    kernel->trigger = page;
    return NULL;
}

struct error *kernel_check_privileges(void)
{
    struct libbpf libbpf;
    TRY(libbpf_load(&libbpf));
    // This type of program takes both capabilities.
    return libbpf.libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL) == 1
               ? NULL
               : error_new(NEEDS);
}

struct error *kernel_open(const char *object, const struct arch *arch, const struct config *config,
                          struct engine **out)
{
    static const struct engine_ops ops = {kernel_find_map, kernel_update, kernel_remove,
                                          kernel_run,      kernel_free,   NULL};
    struct kernel *kernel = NEW(struct kernel);
    kernel->engine.ops = &ops;
    kernel->event = -1;
    kernel->staged.value_size = STAGED_PAGE_SIZE + sizeof(uint64_t);
    OWNED(engine) struct engine *engine = &kernel->engine;
    TRY(load(kernel, object, arch, *config));
    TRY(connect_maps(kernel));
    TRY(attach(kernel));
    *out = TAKE(engine);
    return NULL;
}
