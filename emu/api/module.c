#include <inttypes.h>

#include "api/handle.h"
#include "table/entry_verdict.h"

_Static_assert(COREWIND_CFA == BASE_CFA, "a base is passed on as it is");

struct corewind_module {
    struct handle handle;
    struct finder *finder;
    struct module *module;
    struct table *table;
    struct ranges code;

    struct corewind_rule rule; // The last.
    char *rule_text;
    struct VECTOR_OF(struct corewind_range) stubs;
};

static struct error *open_module(struct handle *handle, const void *path)
{
    struct corewind_module *self = (struct corewind_module *)handle;
    TRY(finder_new(&handle->options.finder, &self->finder));
    TRY(module_open_path(path, &self->module));
    self->module->finder = self->finder;
    self->table = table_with_runtime(self->module);
    if (handle->options.trusts_cfi)
        table_trust_cfi(self->table);
    module_code_ranges(self->module, &self->code);
    return NULL;
}

static void cleanup(struct handle *handle)
{
    struct corewind_module *self = (struct corewind_module *)handle;
    free(self->stubs.items);
    free(self->rule_text);
    free(self->code.items);
    table_free(self->table);
    module_free(self->module);
    finder_free(self->finder);
}

struct corewind_error *corewind_module_open(const char *path,
                                            const struct corewind_options *options,
                                            struct corewind_module **module)
{
    static const struct handle_kind kind = {sizeof **module, open_module, .cleanup = cleanup};
    return HANDLE_OPEN(&kind, path, options, module);
}

static enum corewind_rule_kind kind_of(const struct rule *rule)
{
    const struct cfa *cfa = &rule->cfa;
    const bool has_plain_cfa =
        cfa->kind == CFA_REGISTER || (cfa->kind == CFA_DEREF && !cfa->scale && !cfa->addend);
    if (rule->kind < RULE_STEP)
        return rule->end == END_COMPLETE ? COREWIND_BOTTOM : COREWIND_STOP;
    if (rule->flags & RULE_SIGCONTEXT)
        return COREWIND_SIGNAL;
    return rule->kind == RULE_STEP && has_plain_cfa && !rule_is_scalable(rule) &&
                   !(rule->flags & (RULE_INTERRUPTS | RULE_AFTER_CLONE))
               ? COREWIND_STEP
               : COREWIND_SPECIAL;
}

static struct corewind_location location_of(const struct location *location)
{
    if (location->kind != LOCATION_VALUE && location->kind != LOCATION_SLOT)
        return (struct corewind_location){.kind = COREWIND_UNKNOWN};
    return (struct corewind_location){location->kind == LOCATION_SLOT ? COREWIND_SAVED
                                                                      : COREWIND_VALUE,
                                      location->base, location->offset};
}

static void set_locations(const struct rule *rule, const struct arch *arch,
                          struct corewind_rule *out)
{
    out->cfa =
        (struct corewind_location){rule->cfa.kind == CFA_DEREF ? COREWIND_SAVED : COREWIND_VALUE,
                                   rule->cfa.base, rule->cfa.offset};
    out->return_address = location_of(&rule->return_address);
    for (uint8_t number = 0; number < COREWIND_REGISTERS; number++) {
        const struct location *saved = rule_saved(rule, number);
        if (saved)
            out->registers[number] = location_of(saved);
        else if (number == arch->sp)
            out->registers[number] = (struct corewind_location){COREWIND_VALUE, COREWIND_CFA, 0};
        else if (arch->callee_saved >> number & 1)
            out->registers[number].kind = COREWIND_UNCHANGED;
    }
}

// Only the function at the address has been audited, so the range stays within that.
static struct error *find_range(struct table *table, uint64_t address, struct corewind_range *out)
{
    OWNED(rule_set) struct rule_set *rules = rule_set_new();
    OWNED(rows) struct rows rows = {.rules = rules};
    struct span span = {.range = {address, address + 1}};
    struct described_function function;
    struct range bounds;
    TRY(table_build(table, span.range, &rows));
    rows_find(&rows, address, &span);
    if (table_find(table, address, &function, &bounds))
        bounds = function.range;
    *out = (struct corewind_range){larger(span.range.start, bounds.start),
                                   smaller(span.range.end, bounds.end)};
    return NULL;
}

static struct error *find_rule(struct corewind_module *self, uint64_t address,
                               const struct corewind_rule **out)
{
    const struct arch *arch = self->module->file->arch;
    if (!ranges_cover(&self->code, address, 1))
        return error_coded(ENOENT, "%s: 0x%" PRIx64 " is in no executable segment",
                           self->module->path, address);
    struct rule rule;
    TRY(table_rule_at(self->table, address, &rule));
    free(TAKE(self->rule_text));
    self->rule_text = rule_text(&rule, arch);
    self->rule = (struct corewind_rule){
        .kind = kind_of(&rule), .text = self->rule_text, .source = rule_origin(&rule)};
    TRY(find_range(self->table, address, &self->rule.range));
    if (self->rule.kind == COREWIND_STEP)
        set_locations(&rule, arch, &self->rule);
    *out = &self->rule;
    return NULL;
}

struct corewind_error *corewind_module_rule(struct corewind_module *module, uint64_t address,
                                            const struct corewind_rule **rule)
{
    RETURN_GUARDED(&module->handle, find_rule(module, address, rule));
}

static struct error *find_stubs(struct corewind_module *self, const struct corewind_range **ranges,
                                size_t *count)
{
    OWNED(entry_report) struct entry_report report = {0};
    if (self->stubs.count == 0)
        TRY(entry_report(self->table, &report));
    vector_each(range, &report.ranges)
        vector_push(&self->stubs, (struct corewind_range){range->start, range->end});
    *ranges = self->stubs.items;
    *count = self->stubs.count;
    return NULL;
}

struct corewind_error *corewind_module_entry_stubs(struct corewind_module *module,
                                                   const struct corewind_range **ranges,
                                                   size_t *count)
{
    RETURN_GUARDED(&module->handle, find_stubs(module, ranges, count));
}

void corewind_module_close(struct corewind_module *module)
{
    handle_close((struct handle *)module);
}
