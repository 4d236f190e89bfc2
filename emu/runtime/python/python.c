// CPython: finds its version, its loop and its threads' states.

#include "module/dynamic.h"
#include "runtime/python/function.h"
#include "runtime/python/greenlet.h"
#include "runtime/python/versions.h"
#include "runtime/runtime.h"
#include "runtime/threads.h"

#define STATE_GETTER "PyGILState_GetThisThreadState"
#define FIRST_WITHOUT_KEY 15

// What the module alone tells. Addresses are those of the ELF file.
struct build {
    struct python_layout layout;
    struct range loop;
    struct range opening;         // See struct python_data.
    uint64_t key_address;         // Of the key under which each thread keeps its state,
    struct thread_variable state; // or else where it does.
};

struct python {
    struct interpreter interpreter;
    struct build build;
    bool has_noted_libc;
};

// Before 3.6 it had the second name.
static bool find_loop(const struct module *module, struct build *out)
{
    return module_export(module, python_runtime.marker, &out->loop) ||
           module_export(module, "PyEval_EvalFrameEx", &out->loop);
}

// Unlike the state that a thread is running, this one is kept while it waits without the GIL.
static bool find_state(struct code *code, struct build *out)
{
    struct range getter;
    if (!module_export(code->module, STATE_GETTER, &getter))
        return false;
    return out->layout.minor < FIRST_WITHOUT_KEY
               ? accessor_find_argument(code, getter.start, KEY_GETTER, &out->key_address)
               : accessor_find_variable(code, getter.start, &out->state) &&
                     out->state.path.count == 1;
}

static struct error *examine(struct module *module, struct build *out)
{
    TRY(python_layout_of(module, &out->layout));
    OWNED(code) struct code *code = NULL;
    TRY(code_new(module, &code));
    if (!find_state(code, out))
        return error_new("the code of " STATE_GETTER " is not understood");

    // Only then do cframes say which frames are whose.
    const struct python_offsets *offsets = &out->layout.offsets;
    if (offsets->thread_cframe && !offsets->thread_frame)
        out->opening = accessor_find_store(code, out->loop.start, offsets->thread_cframe);
    return NULL;
}

static struct runtime *python_open(struct space *space, struct module *module)
{
    struct build build = {0};
    if (!find_loop(module, &build))
        return NULL;
    struct error *error = examine(module, &build);
    if (error) {
        runtime_note_left_out(&python_runtime, space, module, error);
        return NULL;
    }
    struct python *python = NEW(struct python);
    interpreter_init(&python->interpreter, python_read_function);
    python->build = build;
    return &python->interpreter.runtime;
}

// A key that is not made yet reads as 0, which it often turns out to be. If not, the unwinder asks
// again.
static bool python_load(struct runtime *runtime, uint64_t bias, struct runtime_data *out)
{
    struct python *python = (struct python *)runtime;
    const struct build *build = &python->build;
    struct python_data *data = &out->python;
    *data = (struct python_data){.minor_version = build->layout.minor,
                                 .opening = build->opening.start + bias,
                                 .opening_size = build->opening.end - build->opening.start,
                                 .offsets = build->layout.offsets};
    if (!build->key_address)
        return thread_loads_of_variable(runtime, bias, &build->state, &data->thread);
    data->key_address = build->key_address + bias;
    runtime_read(runtime, data->key_address, &data->key, sizeof data->key);
    return thread_loads_of_key(runtime, data->key, &python->has_noted_libc, &data->thread);
}

static void python_reread(struct runtime *runtime)
{
    struct build build = {0};
    if (find_loop(runtime->module, &build))
        error_free(examine(runtime->module, &build));
    python_load(runtime, runtime->bias, &(struct runtime_data){0});
}

// The loop calls the code that its JIT has made.
static enum loop_role python_role(const struct runtime *runtime, struct seen_frame frame,
                                  struct seen_frame caller)
{
    const struct range loop = ((const struct python *)runtime)->build.loop;
    if (frame.where == SEEN_IN_MODULE)
        return range_contains(loop, frame.address) ? LOOP_ANCHORED : LOOP_NONE;
    return caller.where == SEEN_IN_MODULE && range_contains(loop, caller.address) ? LOOP_INNER
                                                                                  : LOOP_NONE;
}

const struct runtime_ops python_runtime = {
    .name = "python",
    .kind = RUNTIME_PYTHON,
    .title = "CPython",
    .marker = "_PyEval_EvalFrameDefault",
    .suffix = ".py",
    .program = PROGRAM_PYTHON,
    .is_only_for_frames = true,
    .open = python_open,
    .rows = greenlet_provider,
    .load = python_load,
    .interpret = interpreter_interpret,
    .learn = interpreter_learn,
    .role = python_role,
    .reread = python_reread,
    .cleanup = interpreter_cleanup,
};
