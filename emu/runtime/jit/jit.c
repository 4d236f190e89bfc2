// Generated code: executable memory that no other runtime claims.

#include "runtime/jit/jit.h"

#include "engine/engine.h"
#include "runtime/jit/perf_map.h"
#include "runtime/jit/sites.h"
#include "runtime/runtime.h"
#include "space/files.h"

// In nanoseconds: how long a name may outlive its code.
#define PERF_MAP_INTERVAL UINT64_C(200000000)

struct jit {
    struct runtime runtime;
    struct site_examiner sites;
    struct perf_map names;
    uint64_t names_read_at;
};

// The rule has the unwinder ask for those of each site. It leads to no caller by itself.
static struct runtime *claim_any_code(struct space *space, uint64_t address, struct claim *claim)
{
    (void)address;
    claim->rule = (struct rule){RULE_JIT, .end = END_ANONYMOUS_CODE};
    return runtime_of_process(space, &jit_runtime);
}

static struct runtime *open_jit(struct space *space, struct module *module)
{
    (void)space;
    if (module)
        return NULL;
    struct jit *jit = NEW(struct jit);
    jit->sites = site_examiner_new();
    return &jit->runtime;
}

static void cleanup_jit(struct runtime *runtime)
{
    struct jit *jit = (struct jit *)runtime;
    site_examiner_cleanup(&jit->sites);
    perf_map_cleanup(&jit->names);
}

static void read_names(struct jit *jit, struct space *space)
{
    if (!perf_map_has_changed(&jit->names, space->perf_map_path))
        return;
    lifetime_narrow(&space->lifetime, (pid_t)space->snapshot->pid);
    const enum perf_map_age age =
        perf_map_update(&jit->names, space->perf_map_path, space->lifetime);
    if (age != PERF_MAP_CURRENT)
        notify(space->options.notifier, "%s is not used: it was last written %s",
               space->perf_map_path,
               age == PERF_MAP_TOO_OLD ? "before the process began" : "after the process ended");
}

const char *jit_name(struct space *space, uint64_t address, bool is_in_module)
{
    struct jit *jit = (struct jit *)runtime_of_process(space, &jit_runtime);
    if (!space->perf_map_path)
        return NULL;
    const uint64_t now = engine_clock();
    const char *name = perf_map_name(&jit->names, address);
    if ((name || is_in_module) && now - jit->names_read_at < PERF_MAP_INTERVAL)
        return name;
    jit->names_read_at = now;
    read_names(jit, space);
    return perf_map_name(&jit->names, address);
}

static const char *name_function(struct runtime *runtime, uint64_t address)
{
    return jit_name(runtime->space, address, false);
}

// hotspot/ leaves a JVM's code to this only if that keeps frame pointers, for all that is known.
static struct error *examine_site(struct runtime *runtime, const struct site_key *key,
                                  struct site_rules *out)
{
    bool is_jvm = false;
    space_each_file(file, runtime->space)
        is_jvm |= strcmp(file->label, "libjvm.so") == 0;
    struct runtime *interpreter = runtime_that_dispatches(runtime->space);
    const struct site_hints hints = {
        is_jvm, .dispatch = interpreter ? interpreter->ops->dispatch(interpreter) : NULL};
    return site_examine(&((struct jit *)runtime)->sites, runtime, key, hints, out);
}

const struct runtime_ops jit_runtime = {
    .kind = RUNTIME_JIT,
    .name = "jit",
    .has_changing_names = true,
    .open = open_jit,
    .claim = claim_any_code,
    .examine_site = examine_site,
    .function = name_function,
    .cleanup = cleanup_jit,
};
