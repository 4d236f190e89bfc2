// V8: claims the code that it generates, and the builtins that it embeds in its module. jit/ works
// out their rules. The runtime of the process has the frames; that of the module only names.

#include "runtime/jit/jit.h"
#include "runtime/jit/sites.h"
#include "runtime/runtime.h"
#include "runtime/v8/code.h"
#include "runtime/v8/frames.h"
#include "space/files.h"
#include "table/rules.h"

// V8's builtins are one block of a megabyte or more. No other gap in its module comes near this.
#define SMALLEST_BUILTINS (UINT64_C(256) << 10)
#define LARGEST_BUILTINS (UINT64_C(64) << 20)

struct v8 {
    struct runtime runtime;
    struct module *library; // The process's runtime shares it, once it has claimed anything.
    struct site_examiner sites;
    struct v8_frames frames;
};

struct builtins {
    struct provider provider;
    struct rule rule;
};

// Has the unwinder ask for the rules of each site. It leads to no caller by itself.
static struct rule by_site(const struct v8_layout *at)
{
    const uint16_t offsets = v8_argument(at->function_shared, at->shared_script);
    return (struct rule){RULE_V8, .end = END_ANONYMOUS_CODE,
                         .runtime.argument = at->node ? offsets : 0};
}

// The builtins were generated when V8 was built. They have no unwind data, and do not keep to the C
// ABI, which inference counts on.
static bool claim_builtins(const struct provider *provider, struct range gap, struct rule *out)
{
    const uint64_t size = gap.end - gap.start;
    *out = ((const struct builtins *)provider)->rule;
    return size >= SMALLEST_BUILTINS && size <= LARGEST_BUILTINS;
}

static struct provider *builtins_provider(struct module *module)
{
    static const struct provider_ops ops = {.claim_gap = claim_builtins};
    if (!runtime_is_marked(&v8_runtime, module))
        return NULL;
    struct v8_layout at;
    v8_layout_read(module, &at);
    struct builtins *builtins = NEW(struct builtins);
    builtins->provider.ops = &ops;
    builtins->rule = by_site(&at);
    return &builtins->provider;
}

static struct v8 *of_process(struct space *space)
{
    return (struct v8 *)runtime_of_process(space, &v8_runtime);
}

// A recording is of the past, when the heap held other things, so no version counts as known.
static struct v8 *adopt(struct space *space, struct module *module)
{
    struct v8 *v8 = of_process(space);
    if (v8->library)
        return v8;
    v8->library = module_share(module);
    if (space->options.is_recording)
        return v8;
    v8_layout_read(module, &v8->frames.heap.at);
    if (!v8->frames.heap.at.node && v8_version(module))
        runtime_note_left_out(&v8_runtime, space, module,
                              error_coded(ENOTSUP,
                                          "only the V8 of node 18, 20, 22 and 24 is known; "
                                          "a perf map can name compiled code"));
    return v8;
}

static struct runtime *open_v8(struct space *space, struct module *module)
{
    if (module && !runtime_is_marked(&v8_runtime, module))
        return NULL;
    struct v8 *v8 = NEW(struct v8);
    v8->sites = site_examiner_new();
    v8_frames_init(&v8->frames, &v8->runtime);
    if (module)
        adopt(space, module);
    return &v8->runtime;
}

static void cleanup_v8(struct runtime *runtime)
{
    struct v8 *v8 = (struct v8 *)runtime;
    site_examiner_cleanup(&v8->sites);
    v8_frames_cleanup(&v8->frames);
    module_free(v8->library);
}

static struct runtime *claim_code(struct space *space, uint64_t address, struct claim *claim)
{
    (void)address;
    space_each_file(file, space) {
        struct module *module = space_code_module(space, file);
        if (runtime_is_marked(&v8_runtime, module)) {
            struct v8 *v8 = adopt(space, module);
            claim->rule = by_site(&v8->frames.heap.at);
            return &v8->runtime;
        }
    }
    return NULL;
}

// Baseline code has a builtin build the rest of its frame, and never takes that down by itself.
static void mend_baseline(const struct arch *arch, struct site_rules *rules)
{
    if (rules->rule.kind != RULE_STOP)
        return;
    rules->rule =
        rules->site.condition == SITE_IF_FRAMELESS ? rule_at_entry(arch) : rules->chain_rule;
    rules->site.gives_exact_sp = rules->site.condition == SITE_IF_FRAMELESS;
}

static void set_action(struct rule *rule, struct runtime_step step)
{
    if (rule->kind == RULE_STEP) {
        rule->kind = RULE_V8;
        rule->runtime = step;
    }
}

static struct error *examine_site(struct runtime *runtime, const struct site_key *key,
                                  struct site_rules *out)
{
    struct v8 *v8 = (struct v8 *)runtime;
    struct v8_heap *heap = &v8->frames.heap;
    struct v8_code code = {0};
    heap_begin(heap);
    const bool is_builtin = site_is_in_builtin(runtime->space, key->address);
    const bool is_found = heap->at.node && !is_builtin && v8_code_find(heap, key->address, &code);
    if (!is_found)
        code = (struct v8_code){0};
    TRY(site_examine(&v8->sites, runtime, key, (struct site_hints){true, .stamp = code.stamp},
                     out));
    if (code.tier == TIER_BASELINE)
        mend_baseline(runtime->space->arch, out);
    if (!heap->at.node || code.tier == TIER_REGEXP)
        return NULL;

    struct runtime_step step = {.action = is_builtin || is_found ? V8_BUILTIN : V8_UNSTAMPED};
    if (code.tier != TIER_OTHER) {
        step = (struct runtime_step){V8_COMPILED, v8_stamp_offsets(&heap->at)};
        out->site.offset = (int32_t)(code.stamp_address - key->address - !key->is_exact);
        out->site.stamp = code.stamp;
    }
    set_action(&out->rule, step);
    set_action(&out->chain_rule, step);
    return NULL;
}

// V8 lists its builtins in a perf map too, which a stripped module has no symbols for.
static const char *name_function(struct runtime *runtime, uint64_t address)
{
    return jit_name(runtime->space, address + runtime->bias, runtime->module);
}

static void foresee(struct runtime *runtime, const struct interpreted_frame *frame)
{
    v8_copies_foresee(&of_process(runtime->space)->frames.copies, frame);
}

static enum end expand(struct runtime *runtime, const struct generated_frame *frame,
                       struct interpreted_frames *out)
{
    return frame->noted ? v8_frames_expand(&of_process(runtime->space)->frames, frame, out)
                        : END_NONE;
}

static enum end interpret(struct runtime *runtime, const struct interpreted_frame *frame,
                          const struct source_place **out)
{
    return v8_frames_place(&of_process(runtime->space)->frames, frame, out);
}

// otel calls it "v8". Its cases are of other versions too.
const struct runtime_ops v8_runtime = {
    .name = "javascript",
    .kind = RUNTIME_V8,
    .title = "JavaScript",
    .marker = "_ZN2v82V810GetVersionEv",
    .has_changing_names = true,
    .open = open_v8,
    .claim = claim_code,
    .examine_site = examine_site,
    .rows = builtins_provider,
    .function = name_function,
    .foresee = foresee,
    .expand = expand,
    .interpret = interpret,
    .cleanup = cleanup_v8,
};
