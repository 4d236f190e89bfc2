#include "suite/capture.h"

#include "base/text.h"
#include "replay/replay.h"
#include "snapshot/core.h"
#include "snapshot/files.h"
#include "suite/input.h"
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

static struct error *add_module(const struct module *module, struct source *content,
                                struct store *store, struct test_case *test_case)
{
    struct case_module entry;
    TRY(store_put(store, content, &entry.ref));
    entry.path = text_printable(module->path);
    vector_push(&test_case->modules, entry);
    return NULL;
}

struct error *capture_snapshot(struct snapshot *snapshot, struct store *store,
                               struct test_case *test_case)
{
    OWNED(vector) struct modules modules = {0};
    list_modules(snapshot, &modules);
    TRY(store_put(store, core_file(snapshot)->source, &test_case->core));
    vector_each(module, &modules)
        TRY(add_module(*module, (*module)->file->source, store, test_case));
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

static struct error *store_trimmed(struct snapshot *snapshot, struct store *store,
                                   struct test_case *test_case, const struct transcript *expected,
                                   struct capture_sizes *sizes)
{
    OWNED(source) struct source *core = NULL;
    TRY(trim_core(snapshot, &core));
    TRY(store_put(store, core, &test_case->core));
    sizes->core_before = core_file(snapshot)->source->size;
    sizes->core_after = core->size;

    OWNED(stacks) struct stacks stacks = {0};
    OWNED(vector) struct modules modules = {0};
    TRY(replay_snapshot(snapshot, &(struct replay_options){0}, &stacks));
    add_expected_frames(snapshot, expected, &stacks);
    list_modules(snapshot, &modules);
    vector_each(module, &modules) {
        OWNED(source) struct source *trimmed = NULL;
        TRY(trim_module(*module, &stacks, &trimmed));
        TRY(add_module(*module, trimmed, store, test_case));
        sizes->modules_before += real_size((*module)->file->source);
        sizes->modules_after += real_size(trimmed);
    }
    return NULL;
}

static struct error *prove_unchanged(struct snapshot *original, struct snapshot *trimmed,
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
            if (was->frames.items[j].elf_address != is->frames.items[j].elf_address)
                same = j;
        }
        if (same != was->frames.count || same != is->frames.count || was->end != is->end)
            return error_new(
                "trimming would change thread %u from frame %zu on, so it was not done", was->lwp,
                same);
    }
    return NULL;
}

struct error *capture_trimmed(struct snapshot *snapshot, struct store *store,
                              struct test_case *test_case, struct capture_sizes *sizes)
{
    OWNED(test_case) struct test_case *trial = test_case_new(test_case->path);
    TRY(store_trimmed(snapshot, store, trial, &test_case->expected, sizes));

    const struct input_options options = {.store.directory = store->directory};
    OWNED(input) struct input *input = NULL;
    TRY(input_open_case(TAKE(trial), &options, &input));
    TRY(error_wrap(prove_unchanged(snapshot, input->snapshot, &test_case->faults), "%s",
                   test_case->path));

    vector_each(module, &test_case->modules)
        free(module->path);
    test_case->modules.count = 0;
    test_case->core = input->test_case->core;
    vector_each(module, &input->test_case->modules)
        vector_push(&test_case->modules,
                    (struct case_module){copy_text(module->path), module->ref});
    return NULL;
}
