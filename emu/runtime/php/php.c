// PHP: finds its version, its loop and its globals, and spells its frames.

#include "base/text.h"
#include "runtime/anatomy.h"
#include "runtime/interpreter.h"
#include "runtime/runtime.h"

#define LONGEST_BUILD_ID 64
#define HYBRID_VM 4 // Its loop keeps its state in registers, and its JIT's code runs in that frame.

// Each has one layout on both architectures.
static const struct layout {
    const char *build_id; // What an extension has to match, which is why the layout is fixed.
    struct php_offsets offsets;
} layouts[] = {
#include "runtime/php/versions.inc"
};

// What the module alone tells. Addresses are those of the ELF file.
struct build {
    const struct layout *layout;
    uint64_t globals;
    struct range loop;
    struct ranges whole_loop;
    bool is_hybrid;
    struct dispatch dispatch; // Its frame is a stop unless it is known.
};

struct php {
    struct interpreter interpreter;
    struct build build;
};

static void build_cleanup(struct build *build)
{
    free(build->whole_loop.items);
}

// The function that loads an extension compares that one's build id with its own.
static struct error *find_layout(const struct anatomy *anatomy, const struct layout **out)
{
    struct range loader;
    OWNED(uses) struct uses uses = {0};
    TRY(anatomy_export(anatomy, "php_load_extension", &loader));
    uses_list(anatomy->code, loader, &uses);
    vector_each(address, &uses.addresses) {
        struct reader text =
            elf_file_bytes(anatomy->code->module->file, *address, LONGEST_BUILD_ID);
        const char *id = read_string(&text);
        if (!text_starts_with(id, "API") || !text_is_word(id, ","))
            continue;
        for (*out = layouts; *out < layouts + COUNT_OF(layouts); ++*out) {
            if (strcmp((*out)->build_id, id) == 0)
                return NULL;
        }
        return strstr(id, ",TS") ? error_coded(ENOTSUP, "it is a thread-safe build")
                                 : error_coded(ENOTSUP, "the version %s is not known", id);
    }
    return error_new("the code of php_load_extension is not understood");
}

static struct error *find_kind(const struct anatomy *anatomy, bool *is_hybrid)
{
    struct range getter;
    OWNED(uses) struct uses uses = {0};
    TRY(anatomy_export(anatomy, "zend_vm_kind", &getter));
    uses_list(anatomy->code, getter, &uses);
    *is_hybrid = numbers_contain(&uses.addresses, HYBRID_VM);
    return NULL;
}

// The loop has the same frame wherever it goes on to the next opcode, as it does once it has begun.
// What its pinned registers held for its caller is lost.
static struct error *find_dispatch(const struct anatomy *anatomy, struct build *out)
{
    static const uint8_t first_pinned[] = {[ARCH_AMD64] = 14, [ARCH_ARM64] = 27};
    const uint8_t pinned = first_pinned[anatomy->code->arch->id];
    const struct instruction *at = code_at(anatomy->code, out->loop.start);
    while (at && at->address < out->loop.end && !(at->flow == FLOW_JUMP && at->is_indirect))
        at = code_at(anatomy->code, instruction_end(at));
    struct rule *frame = &out->dispatch.frame;
    if (at)
        TRY(table_rule_at(anatomy->table, at->address, frame));
    for (uint8_t number = pinned; number <= pinned + 1; number++)
        rule_save(frame, (struct location){number, .kind = LOCATION_UNDEFINED});
    out->dispatch.base = pinned + 1;
    return NULL;
}

static struct error *examine(struct module *module, struct build *out)
{
    struct range globals;
    OWNED(anatomy) struct anatomy anatomy = {0};
    TRY(anatomy_open(module, &anatomy));
    TRY(find_layout(&anatomy, &out->layout));
    TRY(anatomy_export(&anatomy, "executor_globals", &globals));
    TRY(anatomy_export(&anatomy, "execute_ex", &out->loop));
    TRY(find_kind(&anatomy, &out->is_hybrid));
    out->globals = globals.start;
    anatomy_add_whole(&anatomy, out->loop, &out->whole_loop);
    ranges_normalize(&out->whole_loop);
    return out->is_hybrid ? find_dispatch(&anatomy, out) : NULL;
}

// The name of an anonymous class goes on after a NUL, which PHP does not print either.
static enum end read_function(struct runtime *runtime, struct reader *description,
                              struct known_function *out)
{
    (void)runtime;
    const uint64_t type = read_u64(description);
    OWNED(heap) char *class = description_string(description);
    OWNED(heap) char *name = description_string(description);
    const char *unnamed = type == PHP_EVAL_CODE ? "<eval'd code>" : "<top-level>";
    out->name = format("%s%s%s", class, *class ? "::" : "", *name ? name : unnamed);
    out->file = description_string(description);
    out->first_line = (uint32_t)read_u64(description);
    return END_NONE;
}

static struct runtime *php_open(struct space *space, struct module *module)
{
    if (!runtime_is_marked(&php_runtime, module))
        return NULL;
    struct build build = {0};
    struct error *error = examine(module, &build);
    if (error) {
        build_cleanup(&build);
        runtime_note_left_out(&php_runtime, space, module, error);
        return NULL;
    }
    struct php *php = NEW(struct php);
    interpreter_init(&php->interpreter, read_function);
    php->build = build;
    return &php->interpreter.runtime;
}

static bool php_load(struct runtime *runtime, uint64_t bias, struct runtime_data *out)
{
    const struct build *build = &((struct php *)runtime)->build;
    out->php = (struct php_data){build->globals + bias, build->layout->offsets};
    return true;
}

static void php_reread(struct runtime *runtime)
{
    OWNED(build) struct build build = {0};
    error_free(examine(runtime->module, &build));
}

static struct range php_pinning(const struct runtime *runtime)
{
    const struct build *build = &((const struct php *)runtime)->build;
    return build->is_hybrid ? build->loop : (struct range){0};
}

static const struct dispatch *php_dispatch(struct runtime *runtime)
{
    struct build *build = &((struct php *)runtime)->build;
    const struct rule *frame = &build->dispatch.frame;
    build->dispatch.loop =
        (struct range){build->loop.start + runtime->bias, build->loop.end + runtime->bias};
    return frame->kind == RULE_STEP && frame->cfa.kind == CFA_REGISTER ? &build->dispatch : NULL;
}

static enum loop_role php_role(const struct runtime *runtime, struct seen_frame frame,
                               struct seen_frame caller)
{
    const struct ranges *loop = &((const struct php *)runtime)->build.whole_loop;
    if (frame.where == SEEN_IN_MODULE)
        return ranges_cover(loop, frame.address, 1) ? LOOP_COUNTED : LOOP_NONE;
    if (frame.where == SEEN_AS_LOOP)
        return LOOP_COUNTED;
    // Any other kind of loop calls the code of its JIT.
    return caller.where == SEEN_IN_MODULE && ranges_cover(loop, caller.address, 1) ? LOOP_INNER
                                                                                   : LOOP_NONE;
}

static void php_cleanup(struct runtime *runtime)
{
    build_cleanup(&((struct php *)runtime)->build);
    interpreter_cleanup(runtime);
}

const struct runtime_ops php_runtime = {
    .name = "php",
    .kind = RUNTIME_PHP,
    .title = "PHP",
    .marker = "zend_execute",
    .suffix = ".php",
    .program = PROGRAM_PHP,
    .is_only_for_frames = true,
    .open = php_open,
    .pinning = php_pinning,
    .dispatch = php_dispatch,
    .load = php_load,
    .interpret = interpreter_interpret,
    .learn = interpreter_learn,
    .role = php_role,
    .reread = php_reread,
    .cleanup = php_cleanup,
};
