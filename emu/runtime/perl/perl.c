// Perl: finds its loops and its interpreters, and spells its frames.

#include "base/text.h"
#include "module/dynamic.h"
#include "runtime/anatomy.h"
#include "runtime/interpreter.h"
#include "runtime/perl/versions.h"
#include "runtime/runtime.h"
#include "runtime/threads.h"

// What the module alone tells. Addresses are those of the ELF file.
struct build {
    const struct perl_layout *layout;
    uint64_t key_address; // With threads; and else the next.
    uint64_t variables[PERL_VARIABLE_COUNT];
    struct ranges loops;
    struct ranges resumers; // They start a loop that no context is marked for.
};

struct perl {
    struct interpreter interpreter;
    struct build build;
    bool has_noted_libc;
};

static void build_cleanup(struct build *build)
{
    free(build->loops.items);
    free(build->resumers.items);
}

static struct error *find_variables(const struct anatomy *anatomy, struct build *out)
{
    static const char *const names[PERL_VARIABLE_COUNT] = {[PERL_OP] = "PL_op",
                                                           [PERL_STATEMENT] = "PL_curcop",
                                                           [PERL_STACK] = "PL_curstackinfo",
                                                           [PERL_HANDLER] = "PL_top_env"};
    struct range symbol;
    if (out->layout->has_threads) {
        TRY(anatomy_export(anatomy, "PL_thr_key", &symbol));
        out->key_address = symbol.start;
        return NULL;
    }
    for (size_t i = 0; i < PERL_VARIABLE_COUNT; i++) {
        TRY(anatomy_export(anatomy, names[i], &symbol));
        out->variables[i] = symbol.start;
    }
    return NULL;
}

// The function that runs an op. Only a table has it, which the loader may fill in.
static struct error *find_op(const struct anatomy *anatomy, uint16_t type, struct range *out)
{
    const struct module *module = anatomy->code->module;
    struct binding binding = {0};
    TRY(anatomy_export(anatomy, "PL_ppaddr", out));
    const uint64_t slot = out->start + type * sizeof(uint64_t);
    struct reader stored = elf_file_bytes(module->file, slot, sizeof(uint64_t));
    uint64_t address = read_u64(&stored);
    if (!address) {
        module_binding(module, slot, &binding);
        address = binding.address;
    }
    *out = anatomy_function(anatomy, address);
    return out->end ? NULL : error_new("its table of ops is not understood");
}

// The program's loop has no call. Nor has the one that goes on with a sub after an eval, where the
// C code that called the sub is not ready for it to die.
static struct error *find_loops(const struct anatomy *anatomy, struct build *out)
{
    struct range function;
    TRY(anatomy_export(anatomy, perl_runtime.marker, &function));
    vector_push(&out->loops, function);
    if (module_export(anatomy->code->module, "Perl_runops_debug", &function))
        vector_push(&out->loops, function);
    TRY(anatomy_export(anatomy, "perl_run", &function));
    vector_push(&out->resumers, function);
    anatomy_add_callees(anatomy, function, &out->resumers);
    TRY(find_op(anatomy, out->layout->enter_try, &function));
    anatomy_add_callees(anatomy, function, &out->resumers);
    ranges_normalize(&out->loops);
    ranges_normalize(&out->resumers);
    return NULL;
}

static struct error *examine(struct module *module, struct build *out)
{
    OWNED(anatomy) struct anatomy anatomy = {0};
    TRY(perl_layout_of(module, &out->layout));
    TRY(anatomy_open(module, &anatomy));
    TRY(find_variables(&anatomy, out));
    return find_loops(&anatomy, out);
}

// A key is in Latin-1 unless its flags say otherwise.
static char *read_key(struct reader *description)
{
    struct reader key = description_text(description);
    if (key.size < 2)
        return copy_text("__ANON__");
    const bool is_utf8 = key.bytes[key.size - 1] & PERL_KEY_IS_UTF8;
    struct buffer text = {0};
    while (reader_left(&key) > 2) {
        const uint8_t byte = read_u8(&key);
        if (is_utf8)
            vector_push(&text, byte);
        else
            text_append_character(&text, byte);
    }
    vector_push(&text, '\0');
    return (char *)text.items;
}

static enum end read_function(struct runtime *runtime, struct reader *description,
                              struct known_function *out)
{
    (void)runtime;
    const uint64_t kind = read_u64(description);
    if (kind <= PERL_IN_EVAL) {
        out->name = copy_text(kind == PERL_IN_EVAL ? "(eval)" : "<top-level>");
    } else {
        OWNED(heap) char *package = read_key(description);
        OWNED(heap) char *name = read_key(description);
        out->name = kind == PERL_IN_SUB ? format("%s::%s", package, name) : TAKE(name);
    }
    out->file = description_string(description);
    out->first_line = NO_FIRST_LINE;
    return END_NONE;
}

static struct runtime *perl_open(struct space *space, struct module *module)
{
    if (!runtime_is_marked(&perl_runtime, module))
        return NULL;
    struct build build = {0};
    struct error *error = examine(module, &build);
    if (error) {
        build_cleanup(&build);
        runtime_note_left_out(&perl_runtime, space, module, error);
        return NULL;
    }
    struct perl *perl = NEW(struct perl);
    interpreter_init(&perl->interpreter, read_function);
    perl->build = build;
    return &perl->interpreter.runtime;
}

// A key that is not made yet reads as 0, which it often turns out to be. If not, the unwinder asks
// again.
static bool perl_load(struct runtime *runtime, uint64_t bias, struct runtime_data *out)
{
    static const uint64_t stat_sizes[] = {[ARCH_AMD64] = 144, [ARCH_ARM64] = 128};
    struct perl *perl = (struct perl *)runtime;
    const struct build *build = &perl->build;
    struct perl_data *data = &out->perl;
    data->offsets = build->layout->offsets;
    for (size_t i = 0; i < PERL_VARIABLE_COUNT; i++)
        data->variables[i] =
            build->key_address ? build->layout->variables[i] : build->variables[i] + bias;
    if (!build->key_address)
        return true;
    data->variables[PERL_HANDLER] += stat_sizes[runtime->space->arch->id];
    data->key_address = build->key_address + bias;
    runtime_read(runtime, data->key_address, &data->key, sizeof data->key);
    return thread_loads_of_key(runtime, data->key, &perl->has_noted_libc, &data->thread);
}

static void perl_reread(struct runtime *runtime)
{
    OWNED(build) struct build build = {0};
    error_free(examine(runtime->module, &build));
    perl_load(runtime, runtime->bias, &(struct runtime_data){0});
}

static enum loop_role perl_role(const struct runtime *runtime, struct seen_frame frame,
                                struct seen_frame caller)
{
    const struct build *build = &((const struct perl *)runtime)->build;
    if (frame.where != SEEN_IN_MODULE || !ranges_cover(&build->loops, frame.address, 1))
        return LOOP_NONE;
    return caller.where == SEEN_IN_MODULE && ranges_cover(&build->resumers, caller.address, 1)
               ? LOOP_INNER
               : LOOP_COUNTED;
}

static void perl_cleanup(struct runtime *runtime)
{
    build_cleanup(&((struct perl *)runtime)->build);
    interpreter_cleanup(runtime);
}

const struct runtime_ops perl_runtime = {
    .name = "perl",
    .kind = RUNTIME_PERL,
    .title = "Perl",
    .marker = "Perl_runops_standard",
    .suffix = ".pl",
    .program = PROGRAM_PERL,
    .is_only_for_frames = true,
    .has_frames_outside_loops = true,
    .open = perl_open,
    .load = perl_load,
    .interpret = interpreter_interpret,
    .learn = interpreter_learn,
    .role = perl_role,
    .reread = perl_reread,
    .cleanup = perl_cleanup,
};
