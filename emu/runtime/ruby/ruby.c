// Ruby: finds its loop, its threads' execution contexts and its table of IDs, and spells its frames
// as Ruby 3.4 does.

#include "base/text.h"
#include "runtime/interpreter.h"
#include "runtime/ruby/ids.h"
#include "runtime/runtime.h"
#include "runtime/threads.h"

#define SMALLEST_CORE 8192 // In bytes: of the function that has the code of every instruction.

// What the module alone tells. Addresses are those of the ELF file.
struct build {
    const struct ruby_layout *layout;
    struct thread_variable context;
    struct ranges loop; // vm_exec, which runs frames by calling the next, or code of YJIT's.
    struct range core;  // vm_exec_core
    struct numbers id_variables;
    uint64_t machine;       // In 3.2: the variable that points to the VM,
    uint64_t shapes_offset; // and where that has its shapes.
};

struct ruby {
    struct interpreter interpreter;
    struct build build;
    struct dispatch dispatch;
};

static void build_cleanup(struct build *build)
{
    free(build->loop.items);
    free(build->id_variables.items);
}

// rb_thread_current goes on from the context to its thread, and to that one's object.
static struct error *find_context(const struct anatomy *anatomy, struct build *out)
{
    struct range getter;
    TRY(anatomy_export(anatomy, "rb_thread_current", &getter));
    return accessor_find_variable(anatomy->code, getter.start, &out->context) &&
                   out->context.path.count == 3
               ? NULL
               : error_new("the code of rb_thread_current is not understood");
}

// rb_iseq_eval pushes a frame and calls the loop, whose core is by far the largest function in
// reach.
static struct error *find_loop(const struct anatomy *anatomy, struct build *out)
{
    struct range evaluator;
    struct range loop = {0};
    OWNED(vector) struct ranges candidates = {0};
    TRY(anatomy_export(anatomy, "rb_iseq_eval", &evaluator));
    anatomy_add_callees(anatomy, evaluator, &candidates);
    vector_each(candidate, &candidates) {
        OWNED(vector) struct ranges callees = {0};
        anatomy_add_callees(anatomy, *candidate, &callees);
        vector_each(callee, &callees) {
            if (callee->end - callee->start > out->core.end - out->core.start) {
                loop = *candidate;
                out->core = *callee;
            }
        }
    }
    if (out->core.end - out->core.start < SMALLEST_CORE)
        return error_new("the code of rb_iseq_eval is not understood");
    anatomy_add_whole(anatomy, loop, &out->loop);
    ranges_normalize(&out->loop);
    return NULL;
}

static struct error *find_shapes(const struct anatomy *anatomy, struct build *out)
{
    struct range machine;
    struct range getter;
    OWNED(uses) struct uses uses = {0};
    TRY(anatomy_export(anatomy, "ruby_current_vm_ptr", &machine));
    TRY(anatomy_export(anatomy, "rb_shape_get_shape_by_id", &getter));
    uses_list(anatomy->code, getter, &uses);
    out->machine = machine.start;
    out->shapes_offset = uses.farthest_field;
    return NULL;
}

static struct error *examine(struct module *module, struct build *out)
{
    OWNED(anatomy) struct anatomy anatomy = {0};
    TRY(ruby_layout_of(module, &out->layout));
    TRY(anatomy_open(module, &anatomy));
    TRY(find_context(&anatomy, out));
    TRY(find_loop(&anatomy, out));
    if (out->layout->offsets.shape_size)
        TRY(find_shapes(&anatomy, out));
    return ruby_list_id_variables(&anatomy, &out->id_variables);
}

// The class goes before the name of the method, which ends a label such as "block in each".
static enum end read_function(struct runtime *runtime, struct reader *description,
                              struct known_function *out)
{
    (void)runtime;
    const uint64_t kind = read_u64(description);
    OWNED(heap) char *owner = description_string(description);
    OWNED(heap) char *label = description_string(description);
    OWNED(heap) char *method = description_string(description);
    OWNED(heap) char *path = description_string(description);
    const size_t start = *method ? strlen(label) - strlen(method) : 0;
    out->name = kind == RUBY_NO_OWNER || !text_ends_with(label, method)
                    ? TAKE(label)
                    : format("%.*s%s%c%s", (int)start, label, owner,
                             kind == RUBY_OF_MODULE ? '.' : '#', label + start);
    out->file = copy_text(*method ? path : "<cfunc>");
    out->first_line = NO_FIRST_LINE;
    return END_NONE;
}

// YJIT's code saves the registers that it keeps its frame, its context and its stack in, and on
// arm64 a frame record before them. It leaves a method through that frame, and a stub through the
// address of the code that the stub has had compiled.
static struct dispatch yjit_dispatch(const struct arch *arch)
{
    static const struct {
        uint8_t saved[3];
        int32_t record_size;
        int32_t push_size;
    } forms[] = {[ARCH_AMD64] = {{13, 12, 3}, 8, 8}, [ARCH_ARM64] = {{19, 20, 21}, 16, 16}};
    const __auto_type form = &forms[arch->id];
    struct dispatch dispatch = {form->saved[0], .jumps_to_result = true,
                                .frame = rule_at_entry(arch)};
    struct rule *frame = &dispatch.frame;
    frame->return_address = (struct location){.kind = LOCATION_SLOT, BASE_CFA, .offset = -8};
    frame->cfa.offset = form->record_size;
    if (!pushes_return_address(arch))
        rule_save(frame, (struct location){arch->calls.frame_pointer, LOCATION_SLOT, BASE_CFA,
                                           .offset = -16});
    for (size_t i = 0; i < COUNT_OF(form->saved); i++) {
        frame->cfa.offset += form->push_size;
        rule_save(frame, (struct location){form->saved[i], LOCATION_SLOT, BASE_CFA,
                                           .offset = -frame->cfa.offset});
    }
    return dispatch;
}

static struct runtime *ruby_open(struct space *space, struct module *module)
{
    if (!runtime_is_marked(&ruby_runtime, module))
        return NULL;
    struct build build = {0};
    struct error *error = examine(module, &build);
    if (error) {
        build_cleanup(&build);
        runtime_note_left_out(&ruby_runtime, space, module, error);
        return NULL;
    }
    struct ruby *ruby = NEW(struct ruby);
    interpreter_init(&ruby->interpreter, read_function);
    ruby->build = build;
    ruby->dispatch = yjit_dispatch(space->arch);
    return &ruby->interpreter.runtime;
}

static bool load_shapes(struct runtime *runtime, uint64_t bias, uint64_t *out)
{
    const struct build *build = &((struct ruby *)runtime)->build;
    uint64_t machine = 0;
    return runtime_read_lasting(runtime, build->machine + bias, &machine, sizeof machine) &&
           runtime_read_lasting(runtime, machine + build->shapes_offset, out, sizeof *out) && *out;
}

static bool ruby_load(struct runtime *runtime, uint64_t bias, struct runtime_data *out)
{
    const struct build *build = &((struct ruby *)runtime)->build;
    const struct ruby_layout *layout = build->layout;
    struct ruby_data *data = &out->ruby;
    *data = (struct ruby_data){.merges_clauses = layout->major > 3 || layout->minor >= 4,
                               .fills_frames_late = layout->major == 3 && layout->minor == 1,
                               .attached_id = layout->attached_id,
                               .offsets = layout->offsets};
    return thread_loads_of_variable(runtime, bias, &build->context, &data->thread) &&
           ruby_find_ids(runtime, bias, &build->id_variables, data) &&
           (!build->machine || load_shapes(runtime, bias, &data->shapes));
}

static void ruby_reread(struct runtime *runtime)
{
    OWNED(build) struct build build = {0};
    error_free(examine(runtime->module, &build));
}

static enum loop_role ruby_role(const struct runtime *runtime, struct seen_frame frame,
                                struct seen_frame caller)
{
    const struct build *build = &((const struct ruby *)runtime)->build;
    if (frame.where != SEEN_IN_MODULE)
        return caller.where == SEEN_IN_MODULE ? LOOP_INNER : LOOP_NONE;
    return ranges_cover(&build->loop, frame.address, 1) ? LOOP_COUNTED
           : range_contains(build->core, frame.address) ? LOOP_INNER
                                                        : LOOP_NONE;
}

static const struct dispatch *ruby_dispatch(struct runtime *runtime)
{
    return &((struct ruby *)runtime)->dispatch;
}

static void ruby_cleanup(struct runtime *runtime)
{
    build_cleanup(&((struct ruby *)runtime)->build);
    interpreter_cleanup(runtime);
}

const struct runtime_ops ruby_runtime = {
    .name = "ruby",
    .kind = RUNTIME_RUBY,
    .title = "Ruby",
    .marker = "ruby_run_node",
    .suffix = ".rb",
    .program = PROGRAM_RUBY,
    .is_only_for_frames = true,
    .open = ruby_open,
    .dispatch = ruby_dispatch,
    .load = ruby_load,
    .interpret = interpreter_interpret,
    .learn = interpreter_learn,
    .role = ruby_role,
    .reread = ruby_reread,
    .cleanup = ruby_cleanup,
};
