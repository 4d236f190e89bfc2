// Go: frames are told by function, file and line, as the runtime's own tracebacks tell them.
// Their rules come from rules.h.

#include "base/aging_map.h"
#include "base/text.h"
#include "runtime/go/inlined.h"
#include "runtime/go/labels.h"
#include "runtime/go/rules.h"
#include "runtime/runtime.h"

#define PLACES_A_GENERATION 8192

struct go {
    struct runtime runtime;
    struct gopclntab table;
    struct aging_map places; // Address -> struct source_place, with NULL for what is not known.
    struct hash_map texts;   // A string of the table, by its address -> one of `owned_texts`.
    struct strings owned_texts;
    bool has_sought_function_data;
    uint64_t function_data;
    struct go_data data; // Only what is of labels.
};

static struct runtime *open_go(struct space *space, struct module *module)
{
    struct gopclntab table;
    if (!gopclntab_open(module, &table)) {
        if (module_is_go(module) && !module->file->source->kept.count)
            runtime_note_left_out(
                &go_runtime, space, module,
                error_coded(ENOTSUP, "its table is damaged, or of a version that is not known"));
        return NULL;
    }
    struct go *go = NEW(struct go);
    go->table = table;
    go->places = aging_map_of(sizeof(struct source_place), PLACES_A_GENERATION, NULL);
    go->texts.value_size = sizeof(char *);
    if (space->options.seeks_labels)
        go_find_labels(module, &table, &go->data);
    return &go->runtime;
}

// Steps over these bytes, if they come next.
static bool read_if(struct reader *code, const uint8_t *bytes, size_t size)
{
    struct reader ahead = *code;
    const uint8_t *next = read_bytes(&ahead, size);
    if (!next || memcmp(next, bytes, size) != 0)
        return false;
    *code = ahead;
    return true;
}

// systemstack starts by loading the goroutine, in one of the psABI's three ways:
//
//     mov %fs:OFFSET, %rax
//     mov $OFFSET, %rcx;     mov %fs:(%rcx), %rax
//     mov SLOT(%rip), %rcx;  mov %fs:(%rcx), %rax
static struct go_data find_thread_local(struct reader code, uint64_t bias)
{
    static const uint8_t absolute[] = {0x64, 0x48, 0x8b, 0x04, 0x25};
    static const uint8_t through_rcx[] = {0x64, 0x48, 0x8b, 0x01};
    static const uint8_t from_constant[] = {0x48, 0xc7, 0xc1};
    static const uint8_t from_slot[] = {0x48, 0x8b, 0x0d};
    for (; reader_left(&code); code.position++) {
        struct reader here = code;
        if (read_if(&here, absolute, sizeof absolute))
            return (struct go_data){.g_offset = read_signed(&here, 4)};
        const bool is_constant = read_if(&here, from_constant, sizeof from_constant);
        if (!is_constant && !read_if(&here, from_slot, sizeof from_slot))
            continue;
        const int64_t operand = read_signed(&here, 4);
        const uint64_t slot = bias + reader_where(&here) + (uint64_t)operand;
        if (read_if(&here, through_rcx, sizeof through_rcx))
            return is_constant ? (struct go_data){.g_offset = operand}
                               : (struct go_data){.g_offset_address = slot};
    }
    return (struct go_data){0};
}

static bool load_go(struct runtime *runtime, uint64_t bias, struct runtime_data *out)
{
    struct go_function function;
    struct reader code;
    struct go_data found = {0};
    if (gopclntab_function_named(&((struct go *)runtime)->table, "runtime.systemstack", GO_ASSEMBLY,
                                 &function) &&
        !failed(elf_file_view(runtime->module->file, function.range.start,
                              function.range.end - function.range.start, &code)))
        found = find_thread_local(code, bias);
    out->go = ((struct go *)runtime)->data;
    out->go.g_offset = found.g_offset;
    out->go.g_offset_address = found.g_offset_address;
    return true;
}

static bool has_labels(struct runtime *runtime)
{
    return ((struct go *)runtime)->data.g_labels;
}

static struct range all_code(const struct runtime *runtime)
{
    const struct gopclntab *table = &((const struct go *)runtime)->table;
    return (struct range){gopclntab_start(table, 0),
                          gopclntab_record(table, table->count - 1).range.end};
}

// The table spells out the shapes of a generic function's type arguments, at any length.
static char *function_text(const char *name)
{
    const char *open = strchr(name, '[');
    const char *close = open ? strrchr(open, ']') : NULL;
    if (!close)
        return text_printable(name);
    OWNED(heap) char *brief = format("%.*s[...%s", (int)(open - name), name, close);
    return text_printable(brief);
}

static const char *text_for(struct go *go, const char *string, char *(*spell)(const char *))
{
    char **text = hash_map_find(&go->texts, &string, sizeof string);
    if (!text) {
        text = hash_map_insert(&go->texts, &string, sizeof string);
        *text = spell(string);
        vector_push(&go->owned_texts, *text);
    }
    return *text;
}

// The place of an instruction of `function`, under a name that may be an inlined function's.
static struct source_place place_in(struct go *go, const struct go_function *function,
                                    const char *name, uint64_t address)
{
    struct source_place place = {.function = text_for(go, name, function_text)};
    const char *file = NULL;
    if (gopclntab_line(&go->table, function, address, &file, &place.line))
        place.file = text_for(go, file, text_printable);
    return place;
}

static struct source_place find_place(struct go *go, uint64_t address)
{
    struct go_function function;
    return gopclntab_function_at(&go->table, address, &function)
               ? place_in(go, &function, function.name, address)
               : (struct source_place){0};
}

// Without its tree, the line of an inlined instruction would be put down to the wrong function.
static void go_lines(struct runtime *runtime, uint64_t address, struct places *out)
{
    struct go *go = (struct go *)runtime;
    struct go_function function;
    if (!gopclntab_function_at(&go->table, address, &function))
        return;
    if (!go->has_sought_function_data)
        go->function_data = go_find_function_data(runtime->module, &go->table);
    go->has_sought_function_data = true;

    const size_t first = out->count;
    struct go_call call;
    enum go_inlining inlining;
    while ((inlining = go_inlined_call(&go->table, go->function_data, &function, address, &call)) ==
           GO_INLINED) {
        vector_push(out, place_in(go, &function, call.function, address));
        address = call.site;
    }
    if (inlining == GO_TREE_DAMAGED)
        out->count = first;
    else
        vector_push(out, place_in(go, &function, function.name, address));
}

static bool place_go(struct runtime *runtime, uint64_t address, struct source_place *out)
{
    struct go *go = (struct go *)runtime;
    struct source_place *place = aging_map_find(&go->places, &address, sizeof address);
    if (!place) {
        place = aging_map_add(&go->places, &address, sizeof address);
        *place = find_place(go, address);
    }
    *out = *place;
    return place->file != NULL;
}

static const char *go_function_at(struct runtime *runtime, uint64_t address)
{
    struct source_place place;
    place_go(runtime, address, &place);
    return place.function;
}

static bool go_symbol_at(struct runtime *runtime, uint64_t address, struct symbol *out)
{
    struct go_function function;
    if (!gopclntab_function_at(&((struct go *)runtime)->table, address, &function))
        return false;
    *out = (struct symbol){function.name, function.range};
    return true;
}

static bool go_symbol_named(struct runtime *runtime, const char *name, struct symbol *out)
{
    struct go_function function;
    return gopclntab_function_named(&((struct go *)runtime)->table, name, 0, &function) &&
           go_symbol_at(runtime, function.range.start, out);
}

static bool go_is_injected(struct runtime *runtime, uint64_t address)
{
    const struct gopclntab *table = &((struct go *)runtime)->table;
    struct go_function function;
    return gopclntab_function_at(table, address, &function) &&
           go_role_of(table, &function) == ROLE_INJECTED;
}

static void cleanup_go(struct runtime *runtime)
{
    struct go *go = (struct go *)runtime;
    aging_map_cleanup(&go->places);
    hash_map_cleanup(&go->texts);
    strings_cleanup(&go->owned_texts);
}

const struct runtime_ops go_runtime = {
    .name = "go",
    .kind = RUNTIME_GO,
    .title = "Go",
    .suffix = ".go",
    .program = PROGRAM_GO,
    .needs_program = has_labels,
    .pinning = all_code,
    .open = open_go,
    .rows = go_provider,
    .load = load_go,
    .place = place_go,
    .lines = go_lines,
    .function = go_function_at,
    .symbol_at = go_symbol_at,
    .symbol_named = go_symbol_named,
    .is_injected = go_is_injected,
    .cleanup = cleanup_go,
};
