#include "runtime/foreign.h"

#include "module/dynamic.h"
#include "runtime/runtime.h"

// Each is known by a symbol that it exports. LuaJIT exports Lua's too, so it comes first.
static const struct {
    const char *name;
    const char *symbol;
    bool generates_code; // Which jit/ walks.
} known[] = {
    {"LuaJIT", "luaJIT_setmode", false},  {"Lua", "lua_newstate", false},
    {"Erlang", "enif_make_atom", false},  {".NET", "coreclr_initialize", true},
    {"Mono", "mono_jit_init", true},      {"PyPy", "pypy_execute_source", false},
    {"Julia", "ijl_apply_generic", true}, {"R", "Rf_eval", false},
    {"Tcl", "Tcl_EvalObjEx", false},      {"Guile", "scm_with_guile", false},
};

static struct runtime *note_foreign(struct space *space, struct module *module)
{
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (!module_export(module, known[i].symbol, &(struct range){0}))
            continue;
        notify(space->options.notifier, "%s: %s's frames are left out%s", module->path,
               known[i].name,
               known[i].generates_code ? ", but for compiled code, which only a perf map names"
                                       : ": corewind does not unwind this runtime");
        break;
    }
    return NULL;
}

static struct runtime *note_unrecorded(struct space *space, struct module *module)
{
    for (const struct runtime_ops *const *kind = all_runtimes; *kind; kind++) {
        if (runtime_is_marked(*kind, module))
            runtime_note_left_out(
                *kind, space, module,
                error_new("a recording lacks them, and `corewind record` has them"));
    }
    return note_foreign(space, module);
}

const struct runtime_ops foreign_runtimes = {"foreign", .is_only_for_frames = true,
                                             .open = note_foreign};
const struct runtime_ops unrecorded_runtimes = {"unrecorded", .open = note_unrecorded};
