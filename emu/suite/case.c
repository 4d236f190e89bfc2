#include "suite/case.h"

#include "base/text.h"
#include "module/judge.h"
#include "suite/case_writer.h"
#include "suite/otel.h"

#define MAX_MODULES 65536

struct test_case *test_case_new(const char *path)
{
    struct test_case *test_case = NEW(struct test_case);
    test_case->path = copy_text(path);
    test_case->json = json_object();
    return test_case;
}

void test_case_free(struct test_case *test_case)
{
    if (!test_case)
        return;
    vector_each(module, &test_case->modules)
        free(module->path);
    free(test_case->modules.items);
    free(test_case->faults.items);
    text_stacks_cleanup(&test_case->expected);
    strings_cleanup(&test_case->runtimes);
    strings_cleanup(&test_case->withheld);
    free(test_case->text.items);
    json_decref(test_case->json);
    bundle_free(test_case->bundle);
    free(test_case->description);
    free(test_case->checked_by);
    free(test_case->made_with);
    free(test_case->skip);
    free(test_case->known_failure);
    free(test_case->path);
    free(test_case);
}

// Null counts as absent. `out` is NULL for an optional key that is absent.
static struct error *member(const json_t *object, const char *key, json_type type, bool is_required,
                            json_t **out)
{
    *out = json_object_get(object, key);
    if (json_is_null(*out))
        *out = NULL;
    if (!*out)
        return is_required ? error_new("\"%s\" is missing", key) : NULL;
    if (json_typeof(*out) == type)
        return NULL;
    return error_new("\"%s\" must be %s", key,
                     type == JSON_STRING  ? "a string"
                     : type == JSON_ARRAY ? "an array"
                                          : "a whole number, without quotes or a point");
}

static struct error *read_text(const json_t *object, const char *key, char **out)
{
    json_t *value = NULL;
    TRY(member(object, key, JSON_STRING, false, &value));
    if (json_string_length(value) > 0)
        *out = copy_text(json_string_value(value));
    return NULL;
}

static struct error *read_flag(const json_t *object, const char *key, bool *out)
{
    const json_t *value = json_object_get(object, key);
    *out = json_is_true(value);
    return !value || json_is_null(value) || json_is_boolean(value)
               ? NULL
               : error_new("\"%s\" must be true or false", key);
}

static struct error *read_ref(const json_t *object, const char *key, struct ref *out)
{
    json_t *value = NULL;
    TRY(member(object, key, JSON_STRING, true, &value));
    if (!ref_parse(json_string_value(value), out))
        return error_new("\"%s\" must be a SHA-256, as 64 hex digits", key);
    return NULL;
}

typedef struct error *item_reader(struct test_case *test_case, const json_t *item);

static struct error *read_array(struct test_case *test_case, const json_t *object, const char *key,
                                bool is_required, item_reader *read_item)
{
    json_t *array = NULL;
    TRY(member(object, key, JSON_ARRAY, is_required, &array));
    for (size_t i = 0; i < json_array_size(array); i++)
        TRY(error_wrap(read_item(test_case, json_array_get(array, i)), "%s[%zu]", key, i));
    return NULL;
}

static struct error *read_frame(struct test_case *test_case, const json_t *item)
{
    if (!json_is_string(item))
        return error_new("must be a string");
    vector_push(&vector_last(&test_case->expected)->lines, text_printable(json_string_value(item)));
    return NULL;
}

static struct error *read_thread(struct test_case *test_case, const json_t *item)
{
    json_t *lwp = NULL;
    TRY(member(item, "lwp", JSON_INTEGER, true, &lwp));
    if (json_integer_value(lwp) < 0 || json_integer_value(lwp) > UINT32_MAX)
        return error_new("\"lwp\" is out of range");
    vector_push(&test_case->expected,
                (struct text_stack){.lwp = (uint32_t)json_integer_value(lwp),
                                    .is_of_adapter = test_case->made_with != NULL});
    return read_array(test_case, item, "frames", false, read_frame);
}

static struct error *read_module(struct test_case *test_case, const json_t *item)
{
    struct case_module module;
    json_t *path = NULL;
    if (test_case->modules.count == MAX_MODULES)
        return error_new("more than %u modules, which is the limit", MAX_MODULES);
    TRY(read_ref(item, "ref", &module.ref));
    TRY(member(item, "local-path", JSON_STRING, true, &path));
    module.path = text_printable(json_string_value(path));
    vector_push(&test_case->modules, module);
    return NULL;
}

static struct error *read_fault(struct test_case *test_case, const json_t *item)
{
    uint64_t address = 0;
    if (!json_is_string(item) || !text_to_number(json_string_value(item), &address))
        return error_new("must be a string with a decimal address, or a hex one after 0x");
    vector_push(&test_case->faults, address);
    return NULL;
}

static struct error *read_name(const json_t *item, struct strings *names)
{
    if (!json_is_string(item))
        return error_new("must be a string");
    vector_push(names, text_printable(json_string_value(item)));
    return NULL;
}

static struct error *read_runtime(struct test_case *test_case, const json_t *item)
{
    return read_name(item, &test_case->runtimes);
}

static struct error *read_withheld(struct test_case *test_case, const json_t *item)
{
    return read_name(item, &test_case->withheld);
}

static struct error *read_members(struct test_case *test_case)
{
    const json_t *json = test_case->json;
    if (!json_is_object(json))
        return error_new("a case is a JSON object");
    if (json_object_get(json, "baseline-version"))
        return error_new("a baseline, not a case; keep it outside the directory of cases");
    TRY(read_text(json, "description", &test_case->description));
    TRY(read_text(json, "checked-by", &test_case->checked_by));
    TRY(read_text(json, "made-with", &test_case->made_with));
    TRY(read_text(json, "skip", &test_case->skip));
    TRY(read_text(json, "known-failure", &test_case->known_failure));
    TRY(read_flag(json, "trust-cfi", &test_case->trusts_cfi));
    TRY(read_ref(json, "coredump-ref", &test_case->core));
    TRY(read_array(test_case, json, "threads", !test_case->skip, read_thread));
    TRY(read_array(test_case, json, "modules", false, read_module));
    TRY(read_array(test_case, json, "withheld-modules", false, read_withheld));
    TRY(read_array(test_case, json, "runtimes", false, read_runtime));
    return read_array(test_case, json, "fault-addresses", false, read_fault);
}

struct error *test_case_read(struct source *source, struct test_case **out)
{
    OWNED(test_case) struct test_case *test_case = NEW(struct test_case);
    test_case->path = copy_text(source->name);
    if (source_starts_with(source, ELFMAG, SELFMAG))
        return error_new("%s: an ELF file, not a case; `corewind new` makes a case from a core",
                         source->name);
    if (source_unpacker(source))
        return error_new("%s: compressed, not a case; unpack it with `%s`", source->name,
                         source_unpacker(source));
    TRY(json_file_read(source, &test_case->json));
    struct reader text;
    TRY(source_view(source, 0, source->size, &text));
    buffer_append(&test_case->text, text.bytes, text.size);
    TRY(error_wrap(read_members(test_case), "%s", source->name));
    *out = TAKE(test_case);
    return NULL;
}

struct error *test_case_read_bundle(struct source *file, struct test_case **out)
{
    OWNED(bundle) struct bundle *bundle = NULL;
    TRY(bundle_open(file, &bundle));
    TRY(error_wrap(test_case_read(bundle->case_file, out), "%s", bundle->file->name));
    free((*out)->path);
    (*out)->path = copy_text(bundle->file->name);
    (*out)->bundle = TAKE(bundle);
    return NULL;
}

struct error *test_case_load(const char *path, struct test_case **out)
{
    OWNED(source) struct source *source = NULL;
    TRY(source_open(path, &source));
    if (tar_detect(source))
        return test_case_read_bundle(TAKE(source), out);
    return test_case_read(source, out);
}

struct error *test_case_check_writable(const struct test_case *test_case)
{
    if (!test_case->bundle)
        return NULL;
    return error_new("%s: a bundle is not rewritten; `corewind import` it first", test_case->path);
}

static void write_text(json_t *object, const char *key, const char *text)
{
    json_t *value = text ? json_string(text) : NULL;
    if (text)
        json_object_set_new(object, key, value ? value : json_text(text));
    else
        json_object_del(object, key);
}

// An object from the spelling of each item's `key` to the first such item.
static json_t *index_by(const json_t *items, const char *key)
{
    json_t *index = json_object();
    for (size_t i = json_array_size(items); i-- > 0;) {
        json_t *item = json_array_get(items, i);
        OWNED(heap) char *spelling = json_dumps(json_object_get(item, key), JSON_ENCODE_ANY);
        json_object_set(index, spelling, item);
    }
    return index;
}

// A copy of the old item that has the same `key`, so that its unknown keys survive; else a new
// object with just that key. Takes over the value.
static json_t *item_with(const json_t *index, const char *key, json_t *value)
{
    OWNED(heap) char *spelling = json_dumps(value, JSON_ENCODE_ANY);
    json_t *old = json_object_get(index, spelling);
    json_t *item = old ? json_copy(old) : json_object();
    json_object_set_new(item, key, value);
    return item;
}

static void write_threads(struct test_case *test_case)
{
    OWNED(json) json_t *old = index_by(json_object_get(test_case->json, "threads"), "lwp");
    json_t *threads = json_array();
    vector_each(thread, &test_case->expected) {
        json_t *item = item_with(old, "lwp", json_integer(thread->lwp));
        json_t *frames = json_array();
        vector_each(line, &thread->lines)
            json_array_append_new(frames, json_string(*line));
        json_object_set_new(item, "frames", frames);
        json_array_append_new(threads, item);
    }
    json_object_set_new(test_case->json, "threads", threads);
}

static int compare_modules(const void *a, const void *b)
{
    return strcmp(((const struct case_module *)a)->path, ((const struct case_module *)b)->path);
}

static void write_modules(struct test_case *test_case)
{
    const json_t *old = json_object_get(test_case->json, "modules");
    if (json_is_null(old) && test_case->modules.count == 0)
        return;
    OWNED(json) json_t *index = index_by(old, "local-path");
    json_t *modules = json_array();
    vector_sort(&test_case->modules, compare_modules);
    vector_each(module, &test_case->modules) {
        json_t *item = json_pack("{ss}", "ref", module->ref.hex);
        json_object_update_missing_new(item,
                                       item_with(index, "local-path", json_string(module->path)));
        json_array_append_new(modules, item);
    }
    json_object_set_new(test_case->json, "modules", modules);
}

static void write_faults(struct test_case *test_case)
{
    if (test_case->faults.count == 0)
        return;
    json_t *faults = json_array();
    vector_each(address, &test_case->faults)
        json_array_append_new(faults, json_address(*address));
    json_object_set_new(test_case->json, "fault-addresses", faults);
}

static void write_names(struct test_case *test_case, const char *key, const struct strings *names)
{
    if (names->count == 0)
        return;
    json_t *items = json_array();
    vector_each(name, names)
        json_array_append_new(items, json_string(*name));
    json_object_set_new(test_case->json, key, items);
}

static struct error *write_file(struct test_case *test_case, enum if_exists if_exists)
{
    OWNED(vector) struct buffer text = {0};
    TRY(error_wrap(json_file_format(test_case->json, &text), "%s", test_case->path));
    const struct buffer *old_text = test_case->text.count ? &test_case->text : NULL;
    TRY(write_case_file(test_case->path, old_text, &text, if_exists));
    test_case->text.count = 0;
    buffer_append(&test_case->text, text.items, text.count);
    return NULL;
}

struct error *test_case_save(struct test_case *test_case, enum if_exists if_exists)
{
    TRY(test_case_check_writable(test_case));
    write_text(test_case->json, "description", test_case->description);
    write_text(test_case->json, "checked-by", test_case->checked_by);
    write_text(test_case->json, "made-with", test_case->made_with);
    write_text(test_case->json, "skip", test_case->skip);
    write_text(test_case->json, "known-failure", test_case->known_failure);
    if (test_case->trusts_cfi)
        json_object_set_new(test_case->json, "trust-cfi", json_true());
    write_text(test_case->json, "coredump-ref", test_case->core.hex);
    write_names(test_case, "runtimes", &test_case->runtimes);
    write_faults(test_case);
    write_threads(test_case);
    write_modules(test_case);
    json_object_del(test_case->json, "withheld-modules");
    write_names(test_case, "withheld-modules", &test_case->withheld);
    return write_file(test_case, if_exists);
}

struct error *test_case_lacks_module(const struct test_case *test_case, const char *name)
{
    OWNED(heap) char *printable = text_printable(name);
    vector_each(withheld, &test_case->withheld) {
        if (strcmp(*withheld, printable) == 0)
            return error_coded(MODULE_REWRITTEN, "it was in doubt when the case was made");
    }
    return error_coded(ENOENT, "%s: not in the case", name);
}

static void add_runtime(struct test_case *test_case, const char *name)
{
    vector_each(listed, &test_case->runtimes) {
        if (strcmp(*listed, name) == 0)
            return;
    }
    vector_push(&test_case->runtimes, copy_text(name));
}

// The runtime that a line's source file suggests, or NULL.
static const char *runtime_of_line(const char *line)
{
    OWNED(heap) char *file = line_source_file(line);
    const struct runtime_ops *ours = file ? runtime_for_source(file) : NULL;
    return ours ? ours->name : file ? otel_runtime_for_source(file) : NULL;
}

static const char *runtime_name(const struct frame *frame)
{
    if (frame->kind == FRAME_TEXT)
        return runtime_of_line(frame->text);
    return frame->kind == FRAME_NATIVE ? NULL : frame->runtime->ops->name;
}

void test_case_expect(struct test_case *test_case, const struct stack *stack)
{
    text_stacks_add(&test_case->expected, stack);
    vector_each(frame, &stack->frames) {
        const char *runtime = runtime_name(frame);
        if (runtime)
            add_runtime(test_case, runtime);
    }
    if (stack->may_lack_bottom && stack->end == END_COMPLETE)
        vector_push(&vector_last(&test_case->expected)->lines, copy_text(OMITTED_BOTTOM));
}

bool test_case_has_runtimes(const struct test_case *test_case)
{
    return test_case->runtimes.count > 0 || text_stacks_have_runtime_frames(&test_case->expected);
}

bool test_case_is_otels(const struct test_case *test_case)
{
    return !test_case->runtimes.count && !test_case->description && !test_case->checked_by &&
           !test_case->made_with;
}

const char *test_case_implied_runtime(const struct test_case *test_case)
{
    vector_each(thread, &test_case->expected) {
        vector_each(line, &thread->lines) {
            const char *name = runtime_of_line(*line);
            if (name)
                return name;
        }
    }
    return NULL;
}

static bool unwinds(const struct hello *adapter, const char *runtime)
{
    return adapter ? hello_has_runtime(adapter, runtime) : runtime_named(runtime) != NULL;
}

static char *listed_unknown_runtime(const struct test_case *test_case, const struct hello *adapter)
{
    vector_each(name, &test_case->runtimes) {
        if (!unwinds(adapter, *name))
            return copy_text(*name);
    }
    return NULL;
}

// otel does not list the runtimes of a case, so its source files have to tell. Go and Python can
// name any file, as they do for a template, so one file of a runtime that is unwound outweighs all
// others.
static char *implied_unknown_runtime(const struct test_case *test_case, const struct hello *adapter)
{
    OWNED(heap) char *found = NULL;
    vector_each(thread, &test_case->expected) {
        vector_each(line, &thread->lines) {
            const char *name = runtime_of_line(*line);
            if (name && unwinds(adapter, adapter ? name : otel_our_name(name)))
                return NULL;
            if (!name && adapter && adapter->runtimes.count == 0 && line_is_runtime_frame(*line))
                name = "one that is not named";
            if (name && !found)
                found = format("%s, as in %s", name, *line);
        }
    }
    return TAKE(found);
}

static char *otels_omission(const struct test_case *test_case)
{
    if (json_object_get(test_case->json, "interpreters"))
        return copy_text("it sets options of otel's own, under \"interpreters\"");
    vector_each(thread, &test_case->expected) {
        vector_each(line, &thread->lines) {
            if (otel_omission(*line))
                return format("otel has left out %s", otel_omission(*line));
        }
    }
    return NULL;
}

char *test_case_skip_reason(const struct test_case *test_case, const struct hello *adapter)
{
    if (test_case->skip)
        return copy_text(test_case->skip);
    if (adapter && test_case->made_with && strcmp(test_case->made_with, adapter->name) == 0)
        return NULL;
    char *omission = !adapter && test_case_is_otels(test_case) ? otels_omission(test_case) : NULL;
    if (omission)
        return omission;
    OWNED(heap)
    char *runtime = test_case->runtimes.count ? listed_unknown_runtime(test_case, adapter)
                                              : implied_unknown_runtime(test_case, adapter);
    return runtime ? format("it has frames of a runtime that %s does not unwind: %s",
                            adapter ? adapter->name : "corewind", runtime)
                   : NULL;
}
