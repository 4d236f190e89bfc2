#include "suite/capture.h"

#include "base/text.h"
#include "replay/replay.h"
#include "snapshot/core.h"
#include "snapshot/files.h"
#include "suite/trim_core.h"
#include "suite/trim_module.h"
#include "table/table.h"

struct modules VECTOR_OF(struct module *);

// A module that exists only in memory is part of the core.
static void list_modules(struct snapshot *snapshot, struct modules *out)
{
    vector_each(file, &snapshot->files) {
        struct module *module = snapshot_code_module(snapshot, *file);
        if (module && (*file)->state == FILE_FOUND)
            vector_push(out, module);
        if (module && table_debug_file(module))
            vector_push(out, module->debug_file);
    }
}

static struct error *add_module(const char *path, struct source *content, struct store *store,
                                struct test_case *test_case)
{
    struct case_module entry;
    TRY(store_put(store, content, &entry.ref));
    entry.path = text_printable(path);
    vector_push(&test_case->modules, entry);
    return NULL;
}

struct error *capture_snapshot(struct snapshot *snapshot, struct store *store,
                               struct test_case *test_case)
{
    OWNED(vector) struct modules modules = {0};
    list_modules(snapshot, &modules);
    TRY(snapshot_check_reads(snapshot));
    TRY(store_put(store, core_file(snapshot)->source, &test_case->core));
    vector_each(module, &modules)
        TRY(add_module((*module)->path, (*module)->file->source, store, test_case));
    return NULL;
}

static uint64_t real_size(const struct source *source)
{
    uint64_t size = source->kept.count ? 0 : source->size;
    vector_each(range, &source->kept)
        size += range->end - range->start;
    return size;
}

static void add_expected_frames(struct snapshot *snapshot, const struct transcript *expected,
                                struct stacks *stacks)
{
    struct stack stack = {0};
    vector_each(thread, expected) {
        vector_each(line, &thread->lines) {
            struct frame frame;
            if (line_to_frame(*line, snapshot, &frame))
                vector_push(&stack.frames, frame);
        }
    }
    vector_push(stacks, stack);
}

// The trimmed files, each named by its path in the process, before any is in a store.
struct trimmed {
    struct source *core;
    struct VECTOR_OF(struct source *) modules;
};

static void trimmed_cleanup(struct trimmed *trimmed)
{
    source_free(trimmed->core);
    vector_each(module, &trimmed->modules)
        source_free(*module);
    free(trimmed->modules.items);
}

static struct error *trim_all(struct snapshot *snapshot, const struct transcript *expected,
                              struct trimmed *out, struct capture_sizes *sizes)
{
    TRY(trim_core(snapshot, &out->core));
    sizes->core_before = core_file(snapshot)->source->size;
    sizes->core_after = out->core->size;

    OWNED(stacks) struct stacks stacks = {0};
    OWNED(vector) struct modules modules = {0};
    TRY(replay_snapshot(snapshot, &(struct replay_options){0}, &stacks));
    add_expected_frames(snapshot, expected, &stacks);
    list_modules(snapshot, &modules);
    vector_each(module, &modules) {
        struct source *trimmed = NULL;
        TRY(trim_module(*module, &stacks, &trimmed));
        vector_push(&out->modules, trimmed);
        sizes->modules_before += real_size((*module)->file->source);
        sizes->modules_after += real_size(trimmed);
    }
    return NULL;
}

static void release_nothing(struct source *source)
{
    (void)source;
}

// A second source of a scratch file's bytes, for an opener to take over.
static struct source *borrow(const struct source *file)
{
    static const struct source_ops ops = {.release = release_nothing};
    struct source *source = NEW(struct source);
    *source = (struct source){copy_text(file->name), file->size, file->image, .ops = &ops};
    return source;
}

static struct error *open_trimmed_module(void *context, const char *path, struct source **out)
{
    const struct trimmed *trimmed = context;
    vector_each(module, &trimmed->modules) {
        if (strcmp((*module)->name, path) == 0) {
            *out = borrow(*module);
            return NULL;
        }
    }
    return error_coded(ENOENT, "%s: not in the case", path);
}

static bool is_same_frame(const struct frame *a, const struct frame *b)
{
    if (!a->runtime && !b->runtime)
        return a->elf_address == b->elf_address;
    OWNED(heap) char *of_a = frame_text(a);
    OWNED(heap) char *of_b = frame_text(b);
    return a->elf_address == b->elf_address && strcmp(of_a, of_b) == 0;
}

static struct error *compare_stacks(struct snapshot *original, struct snapshot *trimmed,
                                    const struct numbers *faults)
{
    OWNED(stacks) struct stacks before = {0};
    OWNED(stacks) struct stacks after = {0};
    TRY(replay_snapshot(original, &(struct replay_options){.faults = faults}, &before));
    TRY(replay_snapshot(trimmed, &(struct replay_options){.faults = faults}, &after));
    for (size_t i = 0; i < before.count; i++) {
        const struct stack *was = &before.items[i];
        const struct stack *is = &after.items[i];
        size_t same = stack_common_frames(was, is);
        for (size_t j = same; j-- > 0;) {
            if (!is_same_frame(&was->frames.items[j], &is->frames.items[j]))
                same = j;
        }
        if (same != was->frames.count || same != is->frames.count || was->end != is->end)
            return error_new(
                "trimming would change thread %u from frame %zu on, so it was not done", was->lwp,
                same);
    }
    return NULL;
}

static struct error *prove_unchanged(struct snapshot *original, struct trimmed *trimmed,
                                     const struct numbers *faults)
{
    const struct finder_options options = {.open = open_trimmed_module, .open_context = trimmed};
    OWNED(finder) struct finder *finder = NULL;
    OWNED(snapshot) struct snapshot *snapshot = NULL;
    TRY(finder_new(&options, &finder));
    TRY(core_open(borrow(trimmed->core), finder, &snapshot));
    snapshot->shows_runtime_frames = original->shows_runtime_frames;
    return compare_stacks(original, snapshot, faults);
}

struct error *capture_trimmed(struct snapshot *snapshot, struct store *store,
                              struct test_case *test_case, struct capture_sizes *sizes)
{
    OWNED(trimmed) struct trimmed trimmed = {0};
    TRY(error_wrap(trim_all(snapshot, &test_case->expected, &trimmed, sizes), "%s",
                   test_case->path));
    TRY(error_wrap(prove_unchanged(snapshot, &trimmed, &test_case->faults), "%s", test_case->path));
    TRY(snapshot_check_reads(snapshot));

    vector_each(module, &test_case->modules)
        free(module->path);
    test_case->modules.count = 0;
    TRY(store_put(store, trimmed.core, &test_case->core));
    vector_each(module, &trimmed.modules)
        TRY(add_module((*module)->name, *module, store, test_case));
    return NULL;
}
