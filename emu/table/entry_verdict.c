#include "table/entry_verdict.h"

#include "table/infer.h"

const char *entry_verdict_name(enum entry_verdict verdict)
{
    static const char *const names[] = {"cfi", "stub", "unrecognised", "none"};
    return names[verdict];
}

static struct rule rule_without_inference(struct table *table, uint64_t address)
{
    OWNED(rule_set) struct rule_set *rules = rule_set_new();
    OWNED(rows) struct rows rows = {.rules = rules};
    table_build(table, (struct range){address, address + 1}, &rows);
    struct span span;
    return rows_find(&rows, address, &span) ? rules->rules.items[span.rule]
                                            : rule_stop(END_NO_RULE, SOURCE_NONE);
}

static bool cfi_ends_stack_at(struct table *table, uint64_t address)
{
    const struct rule rule = rule_without_inference(table, address);
    return rule.end == END_COMPLETE && rule.source != SOURCE_CODE;
}

// Recognition fills gaps in the CFI. A call that the CFI unwinds past stays wrong. 0 if none is.
static uint64_t call_with_caller(struct table *table, const struct entry_stub *stub)
{
    vector_each(call, &stub->calls) {
        if (rule_without_inference(table, *call).kind == RULE_STEP)
            return *call;
    }
    return 0;
}

// It is at the stub's calls that other frames return. One that only jumps is never returned to.
static bool cfi_ends_stack(struct table *table, const struct entry_stub *stub, uint64_t entry)
{
    vector_each(call, &stub->calls) {
        if (!cfi_ends_stack_at(table, *call))
            return false;
    }
    return stub->calls.count > 0 || cfi_ends_stack_at(table, entry + LANDING_PAD_SIZE);
}

struct error *entry_report(struct module *module, struct entry_report *out)
{
    const uint64_t entry = module->file->header.e_entry;
    *out = (struct entry_report){.verdict = ENTRY_NONE};
    if (!entry)
        return NULL;
    struct inference *inference = NULL;
    out->table = table_new(module);
    TRY(table_inference(out->table, &inference));
    out->code = inference->code;
    out->stub = &inference->stub;

    const struct entry_stub *stub = out->stub;
    const uint64_t misdescribed = call_with_caller(out->table, stub);
    out->objection = misdescribed ? "its unwind data gives it a caller" : stub->objection;
    out->objection_address = misdescribed ? misdescribed : *vector_last(&stub->visited);
    if (cfi_ends_stack(out->table, stub, entry))
        out->verdict = ENTRY_CFI;
    else if (!out->objection)
        out->verdict = ENTRY_STUB;
    else if (module_starts_processes(module))
        out->verdict = ENTRY_UNRECOGNISED;

    struct named_function described;
    if (!out->objection) {
        vector_each(range, &stub->ranges)
            vector_push(&out->ranges, *range);
    } else if (out->verdict == ENTRY_CFI && code_named_function(out->code, entry, &described)) {
        vector_push(&out->ranges, described.range);
    }
    return NULL;
}

void entry_report_cleanup(struct entry_report *report)
{
    table_free(report->table);
    free(report->ranges.items);
}
