#include "space/space.h"

#include "base/file.h"
#include "base/text.h"
#include "snapshot/core.h"
#include "snapshot/namesakes.h"
#include "space/files.h"
#include "space/members.h"
#include "space/moved_code.h"
#include "space/recover.h"
#include "space/runtime.h"

static bool read_from_module(struct space *space, uint64_t address, void *out, size_t size)
{
    const struct snapshot *snapshot = space->snapshot;
    const struct region *region = snapshot_region_at(snapshot, address);
    struct space_file *file = region ? space_file(space, region->file) : NULL;
    if (!file || ranges_cover(&snapshot->written, address, 1) ||
        space_find_file(space, file) != FILE_FOUND)
        return false;
    struct source *source = file->module->file->source;
    const uint64_t offset = region->offset + (address - region->range.start);
    if (offset >= align_up(source->size, MEMORY_PAGE) ||
        (source->kept.count && !fits(offset, size, source->untrimmed_size)))
        return false;

    // The rest of a file's last page reads as zeros.
    const uint64_t in_file = offset < source->size ? smaller(size, source->size - offset) : 0;
    memset(out, 0, size);
    struct reader bytes;
    if (in_file == 0 || !memory_got(snapshot->memory, source_view(source, offset, in_file, &bytes)))
        return in_file == 0;
    memcpy(out, bytes.bytes, in_file);
    return true;
}

static enum presence read_through(struct memory *memory, uint64_t address, void *out, size_t size)
{
    struct space *space = (struct space *)memory;
    struct memory *own = space->snapshot->memory;
    const enum presence presence = own->read(own, address, out, size);
    return presence == MEMORY_OMITTED && read_from_module(space, address, out, size)
               ? MEMORY_PRESENT
               : presence;
}

struct space *space_new(struct snapshot *snapshot, const struct space_options *options)
{
    struct space *space = NEW(struct space);
    *space = (struct space){{.read = read_through}, snapshot, snapshot->arch, .options = *options};
    return space;
}

struct error *space_open_dated_core(struct source *source, int64_t time,
                                    const struct space_options *options, struct space **out)
{
    struct snapshot *snapshot = NULL;
    TRY(core_open(source, options->notifier, &snapshot));
    snapshot->regions_read_at = time;
    namesakes_split(snapshot);
    *out = space_new(snapshot, options);
    (*out)->may_be_trimmed = core_is_ours(snapshot);
    space_recover_files(*out);
    if (!core_is_ours(snapshot)) {
        space_find_members(*out);
        space_find_moved_code(*out);
    }
    snapshot_join_anonymous_regions(snapshot);
    return NULL;
}

struct error *space_open_core(struct source *source, const struct space_options *options,
                              struct space **out)
{
    return space_open_dated_core(source, 0, options, out);
}

struct error *space_open_dump(struct source *source, const struct space *origin,
                              const struct space_options *options, struct space **out)
{
    TRY(space_open_core(source, options, out));
    (*out)->root = origin->root ? copy_text(origin->root) : NULL;
    vector_each(region, &(*out)->snapshot->regions) {
        const struct region *was = snapshot_region_at(origin->snapshot, region->range.start);
        if (region->file && was && was->file && strcmp(region->file->path, was->file->path) == 0)
            region->file->identity = was->file->identity;
    }
    return NULL;
}

static void space_file_free(struct space_file *file)
{
    module_free(file->module);
    free(file->label);
    free(file->problem);
    free(file);
}

void space_free(struct space *space)
{
    if (!space)
        return;
    vector_each(runtime, &space->runtimes)
        runtime_free(*runtime);
    vector_each(file, &space->files)
        space_file_free(*file);
    snapshot_free(space->snapshot);
    free(space->runtimes.items);
    free(space->files.items);
    free(space->root);
    free(space->perf_map_path);
    free(space->unknown_runtime);
    free(space);
}

void space_use_root_of(struct space *space, pid_t lwp)
{
    free(space->root);
    space->root = format("/proc/%d/root", lwp);
}

void space_use_perf_map(struct space *space, char *path)
{
    free(space->perf_map_path);
    space->perf_map_path = path;
}

struct space_file *space_file(struct space *space, const struct mapped_file *mapped)
{
    if (!mapped)
        return NULL;
    while (space->files.count <= mapped->index) {
        struct space_file *file = NEW(struct space_file);
        file->mapped = space->snapshot->files.items[space->files.count];
        OWNED(heap) char *undeleted = path_undeleted(file->mapped->path);
        file->label = text_printable(path_base(undeleted));
        file->serial = ++space->last_serial;
        vector_push(&space->files, file);
    }
    return space->files.items[mapped->index];
}

// A file that is rewritten in place keeps its inode, so without a build id only time tells its
// builds apart. If it changed after both mappings, then the first build may have been found before.
static bool may_be_rebuilt(const struct space *space, const struct space_file *known,
                           const struct file_identity *identity)
{
    const struct mapped_file *mapped = known->mapped;
    if (identity->build_id[0] || identity->mapped_by <= mapped->identity.mapped_by)
        return false;
    OWNED(heap) char *path = path_in_root(space->root ?: "/", mapped->path);
    const int64_t changed = file_status_of(path).changed;
    return (changed > mapped->identity.mapped_by && changed <= identity->mapped_by) ||
           (known->module && module_was_rewritten(known->module));
}

struct space_file *space_file_for_mapping(struct space *space, const char *name,
                                          const struct file_identity *identity)
{
    struct space_file *file =
        space_file(space, snapshot_file_for_mapping(space->snapshot, name, identity));
    if (!file || !may_be_rebuilt(space, file, identity))
        return file;
    return space_file(space, snapshot_add_file(space->snapshot, file->mapped->path, identity));
}

struct space_file *space_file_at(struct space *space, uint64_t address)
{
    const struct region *region = snapshot_region_at(space->snapshot, address);
    return region ? space_file(space, region->file) : NULL;
}

struct space_file *space_next_file(struct space *space, const struct space_file *file)
{
    const __auto_type files = &space->snapshot->files;
    const size_t next = file ? file->mapped->index + 1 : 0;
    return next < files->count ? space_file(space, files->items[next]) : NULL;
}

// Builds that were written to one inode differ only in when they were mapped.
static struct mapped_file *counterpart(struct snapshot *snapshot, const struct mapped_file *other)
{
    struct mapped_file *last = snapshot_file_for(snapshot, other->path, &other->identity);
    if (last->identity.mapped_by == other->identity.mapped_by)
        return last;
    vector_each(file, &snapshot->files) {
        if ((*file)->identity.mapped_by == other->identity.mapped_by &&
            (*file)->identity.inode == other->identity.inode &&
            strcmp((*file)->path, other->path) == 0)
            return *file;
    }
    return snapshot_add_file(snapshot, other->path, &other->identity);
}

struct mapped_file *space_inherit_file(struct space *space, const struct space_file *file)
{
    struct mapped_file *mapped = counterpart(space->snapshot, file->mapped);
    struct space_file *copy = space_file(space, mapped);
    if (file->module && file->module->is_shared && !copy->module) {
        copy->module = module_share(file->module);
        copy->state = file->state;
    }
    return mapped;
}

void space_inherit_regions(struct space *space, struct space *parent)
{
    vector_each(region, &parent->snapshot->regions) {
        struct region copy = *region;
        if (region->file)
            copy.file = space_inherit_file(space, space_file(parent, region->file));
        snapshot_map_region(space->snapshot, copy);
    }
}

static void drop_runtime(struct space *space, struct runtime *runtime)
{
    size_t kept = 0;
    vector_each(other, &space->runtimes) {
        if (*other != runtime)
            space->runtimes.items[kept++] = *other;
    }
    space->runtimes.count = kept;
    runtime_free(runtime);
}

void space_drop_file(struct space *space, struct space_file *file)
{
    if (file->runtime)
        drop_runtime(space, file->runtime);
    const size_t index = file->mapped->index;
    memmove(space->files.items + index, space->files.items + index + 1,
            (--space->files.count - index) * sizeof(struct space_file *));
    snapshot_drop_file(space->snapshot, file->mapped);
    space_file_free(file);
}

bool space_read_lasting(struct space *space, uint64_t address, void *out, size_t size)
{
    return snapshot_read_present(space->snapshot, address, out, size) ||
           space_read(space, address, out, size);
}
