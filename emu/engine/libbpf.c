#include "engine/libbpf.h"

#include "engine/native_abi.h"
#include "engine/object.h"

#define LOG_SIZE (UINT64_C(16) << 20)

struct error *libbpf_load(struct libbpf *out)
{
#define ENTRY(function) LAZY_ENTRY(struct libbpf, function)
    static const struct lazy_function functions[] = {LIBBPF_FUNCTIONS(ENTRY)};
#undef ENTRY
    TRY(lazy_load("libbpf.so.1", "libbpf1", functions, COUNT_OF(functions), out));
    out->libbpf_set_print(NULL);
    return NULL;
}

struct map_spec opened_object_map(const struct opened_object *opened, const struct bpf_map *map)
{
    const struct libbpf *libbpf = &opened->libbpf;
    return (struct map_spec){libbpf->bpf_map__name(map),      libbpf->bpf_map__type(map),
                             libbpf->bpf_map__map_flags(map), libbpf->bpf_map__max_entries(map),
                             libbpf->bpf_map__key_size(map),  libbpf->bpf_map__value_size(map)};
}

// The host never looks into a per-CPU map, so what that holds is the object's own business.
static struct error *check_maps(const struct opened_object *opened)
{
    const struct native_image *image = &native_image_amd64;
    for (const struct native_map *declared = image->maps; declared < image->maps_end; declared++) {
        struct map_spec ours = {0};
        declared->describe(&ours);
        if (ours.type == BPF_MAP_TYPE_PERCPU_ARRAY)
            continue;
        const struct bpf_map *map =
            opened->libbpf.bpf_object__find_map_by_name(opened->object, ours.name);
        if (!map)
            return error_new("%s: it has no map '%s'", opened->name, ours.name);
        const struct map_spec theirs = opened_object_map(opened, map);
        if (theirs.type != ours.type || theirs.map_flags != ours.map_flags ||
            theirs.key_size != ours.key_size || theirs.value_size != ours.value_size)
            return error_new(
                "%s: its map '%s' has another type, flags or layout than this corewind's",
                opened->name, ours.name);
    }
    return NULL;
}

static struct error *set_config(const struct opened_object *opened, const struct arch *arch,
                                const struct config *config)
{
    const struct libbpf *libbpf = &opened->libbpf;
    struct bpf_map *constants = libbpf->bpf_object__find_map_by_name(opened->object, ".rodata");
    size_t size = 0;
    const struct config *built =
        constants ? libbpf->bpf_map__initial_value(constants, &size) : NULL;
    if (!built || size != sizeof *config)
        return error_new("%s: its constants are not this corewind's struct config", opened->name);
    if (built->machine != arch->machine)
        return error_coded(ENGINE_OTHER_ARCH, "%s: it does not unwind %s", opened->name,
                           arch->name);
    struct config wanted = *config;
    wanted.machine = built->machine;
    libbpf->bpf_map__set_initial_value(constants, &wanted, sizeof wanted);
    return NULL;
}

struct error *opened_object_open(const char *path, const struct arch *arch,
                                 const struct config *config, struct buffer *log,
                                 struct opened_object *out)
{
    TRY(libbpf_load(&out->libbpf));
    out->name = path ? path : "the embedded BPF object";
    out->bytes = embedded_object(arch);
    if (path) {
        TRY(source_open(path, &out->file));
        TRY(source_view(out->file, 0, out->file->size, &out->bytes));
    }

    struct bpf_object_open_opts options = {.sz = sizeof options, .object_name = "corewind"};
    if (log) {
        vector_reserve(log, LOG_SIZE);
        log->items[0] = '\0';
        options.kernel_log_buf = (char *)log->items;
        options.kernel_log_size = LOG_SIZE - 1;
    }
    out->object = out->libbpf.bpf_object__open_mem(out->bytes.bytes, out->bytes.size, &options);
    if (!out->object)
        return error_new("%s: not a BPF object that libbpf can open", out->name);
    TRY(check_maps(out));
    return set_config(out, arch, config);
}

void opened_object_cleanup(struct opened_object *opened)
{
    if (opened->object)
        opened->libbpf.bpf_object__close(opened->object);
    source_free(opened->file);
}
