#include "space/runtime.h"

#include "module/dynamic.h"
#include "space/files.h"

static struct runtime *open_runtime(const struct runtime_ops *ops, struct space *space,
                                    struct module *module)
{
    struct runtime *runtime = ops->open(space, module);
    if (runtime) {
        *runtime = (struct runtime){ops, space, .module = module ? module_share(module) : NULL};
        vector_push(&space->runtimes, runtime);
    }
    return runtime;
}

void runtime_free(struct runtime *runtime)
{
    if (runtime->ops->cleanup)
        runtime->ops->cleanup(runtime);
    module_free(runtime->module);
    free(runtime->memory_read.items);
    free(runtime);
}

struct runtime *runtime_of(struct space *space, struct space_file *file, bool runtime_frames)
{
    const struct runtime_ops *const *kinds = space->options.runtimes;
    for (uint32_t i = 0; !file->runtime && kinds[i]; i++) {
        if (file->runtimes_asked >> i & 1 || (kinds[i]->is_only_for_frames && !runtime_frames))
            continue;
        file->runtimes_asked |= 1U << i;
        file->runtime = open_runtime(kinds[i], space, file->module);
        if (file->runtime)
            space_load_bias(space, file, &file->runtime->bias);
    }
    return file->runtime;
}

struct runtime *runtime_of_process(struct space *space, const struct runtime_ops *kind)
{
    vector_each(runtime, &space->runtimes) {
        if ((*runtime)->ops == kind && !(*runtime)->module)
            return *runtime;
    }
    return open_runtime(kind, space, NULL);
}

bool runtime_is_marked(const struct runtime_ops *kind, const struct module *module)
{
    return module && kind->marker && module_export(module, kind->marker, &(struct range){0});
}

struct runtime *runtime_that_dispatches(struct space *space)
{
    space_each_file(file, space) {
        const struct module *module = space_code_module(space, file);
        for (const struct runtime_ops *const *kind = space->options.runtimes; *kind; kind++) {
            if (!(*kind)->dispatch || !runtime_is_marked(*kind, module))
                continue;
            struct runtime *runtime = runtime_of(space, file, true);
            if (runtime && runtime->ops == *kind)
                return runtime;
        }
    }
    return NULL;
}

void runtime_note_left_out(const struct runtime_ops *kind, struct space *space,
                           const struct module *module, struct error *why)
{
    OWNED(heap)
    char *note =
        format("%s: %s's frames are left out: %s", module->path, kind->title, why->message);
    notify(space->options.notifier, "%s", note);
    if (why->code == ENOTSUP && !space->unknown_runtime)
        space->unknown_runtime = TAKE(note);
    error_free(why);
}

struct runtime *runtime_claim(struct space *space, uint64_t address, struct claim *claim)
{
    struct runtime *runtime = NULL;
    for (const struct runtime_ops *const *kind = space->options.runtimes; !runtime && *kind; kind++)
        runtime = (*kind)->claim ? (*kind)->claim(space, address, claim) : NULL;
    return runtime;
}

struct error *runtime_examine_site(struct space *space, const struct site_key *key,
                                   struct ranges *used, struct site_rules *out)
{
    struct runtime *runtime = runtime_claim(space, key->address, &(struct claim){0});
    *out = (struct site_rules){0};
    if (!runtime || !runtime->ops->examine_site)
        return NULL;
    runtime->used = used;
    struct error *error = runtime->ops->examine_site(runtime, key, out);
    runtime->used = NULL;
    return error;
}

void runtimes_reread(struct space *space, struct ranges *used)
{
    vector_each(each, &space->runtimes) {
        struct runtime *runtime = *each;
        if (!runtime->ops->reread || !runtime->ops->examine_site)
            continue;
        runtime->used = used;
        runtime->ops->reread(runtime);
        runtime->used = NULL;
    }
}

static bool note_read(struct runtime *runtime, uint64_t address, size_t size)
{
    if (!runtime->space->snapshot->is_live)
        ranges_add(&runtime->memory_read, address, address + size);
    if (runtime->used)
        ranges_add(runtime->used, address, address + size);
    return true;
}

bool runtime_read(struct runtime *runtime, uint64_t address, void *out, size_t size)
{
    return space_read(runtime->space, address, out, size) && note_read(runtime, address, size);
}

bool runtime_read_lasting(struct runtime *runtime, uint64_t address, void *out, size_t size)
{
    return space_read_lasting(runtime->space, address, out, size) &&
           note_read(runtime, address, size);
}

bool runtime_has_frames(const struct runtime_ops *kind)
{
    return kind->interpret || kind->place;
}
