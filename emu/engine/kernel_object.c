#include "engine/kernel_object.h"

#include <linux/membarrier.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOG_LINES_SHOWN 24

struct mapped_map {
    uint32_t id;
    void *start;
    size_t size;
};

static int64_t update(struct engine *engine, const struct engine_map *map, const void *key,
                      const void *value)
{
    return ((struct kernel_object *)engine)
        ->opened.libbpf.bpf_map_update_elem((int)map->id, key, value, BPF_ANY);
}

static int64_t remove_key(struct engine *engine, const struct engine_map *map, const void *key)
{
    return ((struct kernel_object *)engine)->opened.libbpf.bpf_map_delete_elem((int)map->id, key);
}

static struct error *find_map(struct engine *engine, const char *name, struct engine_map *out)
{
    struct kernel_object *object = (struct kernel_object *)engine;
    const struct opened_object *opened = &object->opened;
    const struct bpf_map *map = opened->libbpf.bpf_object__find_map_by_name(opened->object, name);
    if (!map)
        return error_new("%s: it has no map '%s'", opened->name, name);
    const struct map_spec spec = opened_object_map(opened, map);
    *out = (struct engine_map){(uint32_t)opened->libbpf.bpf_map__fd(map), spec.max_entries, NULL};
    vector_each(mapped, &object->mapped) {
        if (mapped->id == out->id)
            out->elements = mapped->start;
    }
    if (out->elements || !(spec.map_flags & BPF_F_MMAPABLE))
        return NULL;

    const size_t size = align_up(spec.value_size, sizeof(uint64_t)) * spec.max_entries;
    out->elements = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, (int)out->id, 0);
    if (out->elements == MAP_FAILED)
        return error_from_errno("cannot map the %zu bytes of '%s'", size, name);
    vector_push(&object->mapped, (struct mapped_map){out->id, out->elements, size});
    return NULL;
}

// Programs run under RCU, and this command waits for a grace period. A tickless kernel lacks it,
// but a walk takes a millisecond at most, and cannot be preempted.
static void await_walks(struct engine *engine)
{
    (void)engine;
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) != 0)
        usleep(100000);
}

static const char *log_tail(const char *log)
{
    const char *start = strchr(log, '\0');
    for (uint32_t lines = 0; start > log && lines <= LOG_LINES_SHOWN; start--)
        lines += start[-1] == '\n';
    return start == log ? log : start + 1;
}

static struct error *load(struct opened_object *opened, const struct map_size *sizes,
                          const struct buffer *log)
{
    const struct libbpf *libbpf = &opened->libbpf;
    for (; sizes->name; sizes++)
        libbpf->bpf_map__set_max_entries(
            libbpf->bpf_object__find_map_by_name(opened->object, sizes->name), sizes->max_entries);
    if (libbpf->bpf_object__load(opened->object) == 0)
        return NULL;
    if (log->items[0] == '\0')
        return error_from_errno("%s: cannot load it; " KERNEL_NEEDS ", and Linux 5.17 with BTF",
                                opened->name);
    struct error *error = error_new("%s: the verifier rejects it", opened->name);
    error->details = copy_text(log_tail((const char *)log->items));
    return error;
}

static struct error *find_program(const struct opened_object *opened, const char *name, int *out)
{
    const struct bpf_program *program =
        opened->libbpf.bpf_object__find_program_by_name(opened->object, name);
    if (!program)
        return error_new("%s: it has no program '%s'", opened->name, name);
    *out = opened->libbpf.bpf_program__fd(program);
    return NULL;
}

static struct error *link_programs(struct kernel_object *object)
{
    struct engine_map map;
    TRY(find_map(&object->engine, "programs", &map));
    for (uint32_t slot = PROGRAM_NONE + 1; slot < PROGRAM_COUNT; slot++) {
        int program = -1;
        TRY(find_program(&object->opened, tail_program_name(slot), &program));
        if (update(&object->engine, &map, &slot, &program) != 0)
            return error_from_errno("cannot link '%s'", tail_program_name(slot));
    }
    return NULL;
}

static int pass_record(void *context, void *record, size_t size)
{
    const struct kernel_object *object = context;
    object->handle(object->context, record, size);
    return 0;
}

struct error *kernel_object_load(const char *path, const struct arch *arch,
                                 const struct config *config, const struct map_size *sizes,
                                 struct kernel_object *out)
{
    static const struct engine_ops ops = {find_map, update, remove_key, .await_walks = await_walks};
    out->engine.ops = &ops;
    OWNED(vector) struct buffer log = {0};
    TRY(opened_object_open(path, arch, config, &log, &out->opened));
    TRY(load(&out->opened, sizes, &log));
    TRY(link_programs(out));

    struct engine_map records;
    TRY(find_map(&out->engine, "records", &records));
    out->ring_descriptor = (int)records.id;
    out->ring = out->opened.libbpf.ring_buffer__new(out->ring_descriptor, pass_record, out, NULL);
    return out->ring ? NULL : error_from_errno("cannot read the ring buffer");
}

void kernel_object_cleanup(struct kernel_object *object)
{
    if (object->ring)
        object->opened.libbpf.ring_buffer__free(object->ring);
    vector_each(mapped, &object->mapped)
        munmap(mapped->start, mapped->size);
    free(object->mapped.items);
    opened_object_cleanup(&object->opened);
}

static struct error *zero_array(struct kernel_object *object, const struct map_spec *spec,
                                const struct engine_map *map)
{
    if (map->elements) {
        memset(map->elements, 0, map_stride(spec) * spec->max_entries);
        return NULL;
    }
    const int copies = spec->type == BPF_MAP_TYPE_PERCPU_ARRAY
                           ? object->opened.libbpf.libbpf_num_possible_cpus()
                           : 1;
    if (copies < 1)
        return error_new("cannot count the processors");
    OWNED(vector) struct buffer zeros = {0};
    buffer_append(&zeros, NULL, map_stride(spec) * (size_t)copies);
    for (uint32_t index = 0; index < spec->max_entries; index++) {
        if (update(&object->engine, map, &index, zeros.items) != 0)
            return error_from_errno("cannot clear the map '%s'", spec->name);
    }
    return NULL;
}

// Asking for the first key each time would scan the emptied buckets again.
static struct error *remove_keys(struct kernel_object *object, const struct map_spec *spec,
                                 const struct engine_map *map)
{
    OWNED(vector) struct buffer keys = {0};
    for (;; keys.count += spec->key_size) {
        vector_reserve(&keys, spec->key_size);
        uint8_t *next = keys.items + keys.count;
        const uint8_t *previous = keys.count ? next - spec->key_size : NULL;
        if (object->opened.libbpf.bpf_map_get_next_key((int)map->id, previous, next) != 0)
            break;
    }
    if (errno != ENOENT)
        return error_from_errno("cannot list the map '%s'", spec->name);
    for (size_t at = 0; at < keys.count; at += spec->key_size) {
        if (remove_key(&object->engine, map, keys.items + at) != 0)
            return error_from_errno("cannot clear the map '%s'", spec->name);
    }
    return NULL;
}

static void drop_record(void *context, const void *record, size_t size)
{
    (void)context;
    (void)record;
    (void)size;
}

struct error *kernel_object_clear(struct kernel_object *object)
{
    const struct opened_object *opened = &object->opened;
    const struct bpf_map *next = NULL;
    while ((next = opened->libbpf.bpf_object__next_map(opened->object, next))) {
        const struct map_spec spec = opened_object_map(opened, next);
        if (spec.type == BPF_MAP_TYPE_PROG_ARRAY || spec.map_flags & BPF_F_RDONLY_PROG)
            continue;
        struct engine_map map = {0};
        TRY(find_map(&object->engine, spec.name, &map));
        if (spec.type == BPF_MAP_TYPE_RINGBUF)
            kernel_object_drain(object, drop_record, NULL);
        else if (spec.type == BPF_MAP_TYPE_ARRAY || spec.type == BPF_MAP_TYPE_PERCPU_ARRAY)
            TRY(zero_array(object, &spec, &map));
        else
            TRY(remove_keys(object, &spec, &map));
    }
    return NULL;
}

struct error *kernel_object_attach(const struct kernel_object *object, const char *program,
                                   int event)
{
    int descriptor = -1;
    TRY(find_program(&object->opened, program, &descriptor));
    return ioctl(event, PERF_EVENT_IOC_SET_BPF, descriptor) == 0
               ? NULL
               : error_from_errno("cannot attach to a perf event; " KERNEL_NEEDS);
}

void kernel_object_drain(struct kernel_object *object, record_handler *handle, void *context)
{
    object->handle = handle;
    object->context = context;
    object->opened.libbpf.ring_buffer__consume(object->ring);
}

struct error *kernel_check_privileges(void)
{
    struct libbpf libbpf;
    TRY(libbpf_load(&libbpf));
    // This type of program takes both capabilities.
    return libbpf.libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL) == 1
               ? NULL
               : error_new(KERNEL_NEEDS);
}
