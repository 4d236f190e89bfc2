#include "suite/input.h"

#include "base/clock.h"
#include "base/text.h"
#include "replay/minidump.h"
#include "runtime/runtime.h"
#include "snapshot/compressed.h"
#include "space/dump.h"
#include "space/files.h"
#include "suite/case_stores.h"

static struct input *input_new(const struct input_options *options)
{
    struct input *input = NEW(struct input);
    input->finder_options = options->finder;
    input->space_options = (struct space_options){NULL, all_runtimes, notifier_into(&input->notes),
                                                  .trusts_cfi = options->trusts_cfi};
    return input;
}

void input_free(struct input *input)
{
    if (!input)
        return;
    space_free(input->space);
    finder_free(input->space_options.finder);
    strings_cleanup(&input->notes);
    for (size_t i = 0; input->blobs && i < input->test_case->modules.count; i++)
        source_free(input->blobs[i]);
    free(input->blobs);
    hash_map_cleanup(&input->places);
    store_free(input->store);
    test_case_free(input->test_case);
    free(input);
}

bool input_has_runtime_frames(const struct input *input)
{
    return !input->test_case || test_case_has_runtimes(input->test_case);
}

struct replay_options input_replay_options(const struct input *input, struct numbers *faults)
{
    if (input->test_case)
        vector_append(faults, &input->test_case->faults);
    return (struct replay_options){.faults = faults,
                                   .runtime_frames = input_has_runtime_frames(input)};
}

void input_list_notes(const struct input *input, struct strings *out)
{
    struct space_file *executable = space_executable(input->space);
    if (executable) // It gets its note even if no stack has reached it.
        space_find_file(input->space, executable);
    vector_each(note, &input->notes)
        vector_push(out, copy_text(*note));
    vector_each(file, &input->space->files) {
        if ((*file)->problem)
            vector_push(out, copy_text((*file)->problem));
    }
}

static struct error *open_blob(struct input *input, const struct ref *ref, const char *name,
                               struct source **out)
{
    struct bundle *bundle = input->test_case->bundle;
    TRY(error_wrap(bundle ? bundle_get(bundle, ref, out) : store_get(input->store, ref, out), "%s",
                   name));
    free((*out)->name);
    (*out)->name = copy_text(name);
    return NULL;
}

static struct error *open_case_module(void *context, const char *path, struct source **out)
{
    struct input *input = context;
    OWNED(heap) char *printable = text_printable(path);
    const size_t *place = hash_map_find(&input->places, printable, strlen(printable));
    if (!place)
        return test_case_lacks_module(input->test_case, path);
    const struct case_module *module = &input->test_case->modules.items[*place];
    *out = TAKE(input->blobs[*place]);
    return *out ? NULL : open_blob(input, &module->ref, module->path, out);
}

// Of two with one path, the first counts; to otel, the last.
static void index_modules(struct input *input)
{
    const size_t count = input->test_case->modules.count;
    const bool is_otels = test_case_is_otels(input->test_case);
    input->places.value_size = sizeof(size_t);
    for (size_t turn = 0; turn < count; turn++) {
        const size_t i = is_otels ? turn : count - 1 - turn;
        const char *path = input->test_case->modules.items[i].path;
        *(size_t *)hash_map_insert(&input->places, path, strlen(path)) = i;
    }
}

static struct error *open_case(struct input *input, const struct input_options *options)
{
    const struct test_case *test_case = input->test_case;
    input->store = store_for_case(&options->store, test_case->path);
    input->blobs = allocate(test_case->modules.count, sizeof(struct source *));
    index_modules(input);
    input->finder_options.open = open_case_module;
    input->finder_options.open_context = input;
    TRY(finder_new(&input->finder_options, &input->space_options.finder));

    OWNED(vector) struct refs refs = refs_of_case(test_case);
    if (!test_case->bundle)
        TRY(store_fetch(input->store, &refs));
    OWNED(source) struct source *core = NULL;
    TRY(open_blob(input, &test_case->core, "the core", &core));
    OWNED(hash_map) struct hash_map checked = {0};
    for (size_t i = 0; i < test_case->modules.count; i++) {
        const struct case_module *module = &test_case->modules.items[i];
        if (hash_map_add(&checked, module->ref.hex, REF_DIGITS))
            TRY(open_blob(input, &module->ref, module->path, &input->blobs[i]));
    }
    return space_open_core(TAKE(core), &input->space_options, &input->space);
}

struct error *input_open_case(struct test_case *test_case, const struct input_options *options,
                              struct input **out)
{
    OWNED(input) struct input *input = input_new(options);
    input->test_case = test_case;
    input->space_options.trusts_cfi = test_case->trusts_cfi |= options->trusts_cfi;
    TRY(error_wrap(open_case(input, options), "%s", test_case->path));
    *out = TAKE(input);
    return NULL;
}

static bool holds_case(struct source *source)
{
    if (source_starts_with(source, ELFMAG, SELFMAG))
        return false;
    return (text_ends_with(source->name, ".json") && !is_zstd(source)) ||
           json_file_detect(source) || tar_detect(source);
}

// Archives keep only the seconds of a file's time.
static int64_t core_time(const char *path)
{
    const int64_t time = file_status_of(path).modified;
    return time && time % NANOSECONDS_A_SECOND == 0 ? time + NANOSECONDS_A_SECOND : time;
}

struct error *input_open(const char *path, const struct input_options *options, struct input **out)
{
    OWNED(source) struct source *source = NULL;
    TRY(source_open(path, &source));
    if (holds_case(source)) {
        struct test_case *test_case = NULL;
        TRY(test_case_load(path, &test_case));
        return input_open_case(test_case, options, out);
    }
    if (is_zstd(source)) {
        OWNED(source) struct source *packed = TAKE(source);
        TRY(unpack_core(packed, &source));
    }

    OWNED(input) struct input *input = input_new(options);
    TRY(finder_new(&input->finder_options, &input->space_options.finder));
    TRY(space_open_dated_core(TAKE(source), core_time(path), &input->space_options, &input->space));
    input->space->lifetime = lifetime_of_core(input->space, path);
    space_use_perf_map(input->space, format(LOCAL_PERF_MAP, input->space->snapshot->pid));
    *out = TAKE(input);
    return NULL;
}

struct error *input_open_process(pid_t pid, bool is_whole, const struct input_options *options,
                                 struct input **out)
{
    OWNED(input) struct input *input = input_new(options);
    TRY(finder_new(&input->finder_options, &input->space_options.finder));
    input->is_process = true;
    TRY((is_whole ? dump_process : minidump_process)(pid, &input->space_options, &input->space));
    *out = TAKE(input);
    return NULL;
}
