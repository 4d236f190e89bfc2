// HotSpot: claims the JVM's code cache, and gives the rules and the Java frames of its addresses.

#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/rules.h"
#include "runtime/runtime.h"
#include "space/files.h"
#include "table/rules.h"

struct hotspot {
    struct runtime runtime;
    bool has_tables;
    bool keeps_frame_pointers; // Known only of a version that is not.
    struct vm vm;
    struct rule_maker rules;
    struct java_frames frames;
};

static struct runtime *open_hotspot(struct space *space, struct module *module)
{
    (void)space;
    if (module)
        return NULL;
    struct hotspot *hotspot = NEW(struct hotspot);
    hotspot->rules.vm = &hotspot->vm;
    hotspot->frames = java_frames_of(&hotspot->vm);
    return &hotspot->runtime;
}

static void cleanup_hotspot(struct runtime *runtime)
{
    struct hotspot *hotspot = (struct hotspot *)runtime;
    decoder_free(hotspot->rules.decoder);
    java_frames_cleanup(&hotspot->frames);
}

static struct space_file *find_libjvm(struct space *space)
{
    space_each_file(file, space) {
        if (strcmp(file->label, "libjvm.so") == 0 && space_code_module(space, file))
            return file;
    }
    return NULL;
}

// A profile may know of no mapping but that of the code.
static bool find_bias(struct space *space, const struct space_file *file, uint64_t *out)
{
    vector_each(region, &file->mapped->regions) {
        struct placement placement;
        const uint64_t middle = region->range.start + (region->range.end - region->range.start) / 2;
        if (space_place(space, middle, &placement) && placement.is_code) {
            *out = placement.bias;
            return true;
        }
    }
    return false;
}

static bool read_tables(struct vm *vm, const struct space_file *libjvm)
{
    uint64_t bias = 0;
    return find_bias(vm->runtime->space, libjvm, &bias) && vm_read_tables(vm, libjvm->module, bias);
}

// Empty until the JVM has set it up.
static struct range code_cache(struct vm *vm)
{
    vm->has_failed = false;
    const struct range cache = {vm_get(vm, 0, CODE_LOW), vm_get(vm, 0, CODE_HIGH)};
    return vm->has_failed || cache.start > cache.end ? (struct range){0} : cache;
}

// A recording is of the past, when the code cache held other code, so no version counts as known.
// Java 8 calls its table of options otherwise, so its frame pointers are taken on trust.
static void learn_version(struct hotspot *hotspot, const struct space_file *libjvm)
{
    const struct space_options *options = &hotspot->runtime.space->options;
    struct vm *vm = &hotspot->vm;
    *vm = (struct vm){.runtime = &hotspot->runtime};
    hotspot->has_tables = read_tables(vm, libjvm);
    if (options->is_recording)
        vm->version = 0;
    if (!hotspot->has_tables || vm->version)
        return;
    const uint64_t flag = vm_find_flag(vm, "PreserveFramePointer");
    hotspot->keeps_frame_pointers = !flag || vm_read(vm, flag, 1);
    if (!options->is_recording)
        runtime_note_left_out(&hotspot_runtime, hotspot->runtime.space, libjvm->module,
                              error_coded(ENOTSUP, "only Java 17, 21 and 25 are known; others need "
                                                   "-XX:+PreserveFramePointer and a perf map"));
}

// The code of an unknown version is a stop, unless it keeps frame pointers. Then it is left to
// jit/, as is that of a case which was trimmed without the tables.
static struct runtime *claim_code_cache(struct space *space, uint64_t address, struct claim *claim)
{
    const struct space_file *libjvm = find_libjvm(space);
    if (!libjvm)
        return NULL;
    struct hotspot *hotspot = (struct hotspot *)runtime_of_process(space, &hotspot_runtime);
    struct vm *vm = &hotspot->vm;
    if (!hotspot->has_tables)
        learn_version(hotspot, libjvm);
    if (hotspot->keeps_frame_pointers || (!hotspot->has_tables && !space->snapshot->is_live))
        return NULL;
    const struct range cache = code_cache(vm);
    if (range_contains(cache, address))
        claim->range = (struct range){larger(claim->range.start, cache.start),
                                      smaller(claim->range.end, cache.end)};
    else if (cache.start < cache.end)
        return NULL;
    else if (!space->options.is_recording) // It may yet be set up.
        claim->range = (struct range){address, address + 1};
    if (vm->version)
        claim->rule = (struct rule){RULE_HOTSPOT, .end = END_ANONYMOUS_CODE};
    return &hotspot->runtime;
}

static struct error *examine_site(struct runtime *runtime, const struct site_key *key,
                                  struct site_rules *out)
{
    struct hotspot *hotspot = (struct hotspot *)runtime;
    struct vm *vm = &hotspot->vm;
    if (!hotspot->rules.decoder)
        TRY(decoder_new(runtime->space->arch, &hotspot->rules.decoder));
    const uint64_t pc = key->address + !key->is_exact;
    struct blob blob;
    vm->has_failed = false;
    const uint64_t code = vm_read(vm, pc, sizeof code);
    const bool is_found =
        vm->version && (!key->code || code == key->code) && blob_find(vm, key->address, &blob);
    *out = hotspot_rules(&hotspot->rules, is_found ? &blob : NULL, pc, key->is_exact);
    return NULL;
}

static void reread(struct runtime *runtime)
{
    struct hotspot *hotspot = (struct hotspot *)runtime;
    const struct space_file *libjvm = find_libjvm(runtime->space);
    if (!libjvm || !hotspot->vm.version)
        return;
    struct vm again = {.runtime = runtime};
    read_tables(&again, libjvm);
    code_cache(&again);
    hotspot->rules.code_alignment = 0;
}

static enum end expand(struct runtime *runtime, const struct generated_frame *frame,
                       struct interpreted_frames *out)
{
    return java_frames_expand(&((struct hotspot *)runtime)->frames, frame, out);
}

static enum end interpret(struct runtime *runtime, const struct interpreted_frame *frame,
                          const struct source_place **out)
{
    return java_frames_place(&((struct hotspot *)runtime)->frames, frame, out);
}

// otel calls it "hotspot". Its cases are of other versions too, and spell stubs otherwise.
const struct runtime_ops hotspot_runtime = {
    .name = "java",
    .kind = RUNTIME_HOTSPOT,
    .title = "Java",
    .marker = "gHotSpotVMStructs",
    .has_changing_names = true,
    .open = open_hotspot,
    .claim = claim_code_cache,
    .examine_site = examine_site,
    .expand = expand,
    .interpret = interpret,
    .reread = reread,
    .cleanup = cleanup_hotspot,
};
