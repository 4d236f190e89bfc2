#include "runtime/anatomy.h"

#include "module/dynamic.h"

struct error *anatomy_open(struct module *module, struct anatomy *out)
{
    out->table = table_new(module, NULL);
    table_trust_cfi(out->table);
    return code_new(module, &out->code);
}

void anatomy_cleanup(struct anatomy *anatomy)
{
    code_free(anatomy->code);
    table_free(anatomy->table);
}

struct range anatomy_function(const struct anatomy *anatomy, uint64_t address)
{
    struct described_function function;
    return table_find(anatomy->table, address, &function, &(struct range){0}) ? function.range
                                                                              : (struct range){0};
}

struct error *anatomy_export(const struct anatomy *anatomy, const char *name, struct range *out)
{
    return module_export(anatomy->code->module, name, out)
               ? NULL
               : error_new("it does not export %s", name);
}

static void add_targets(const struct anatomy *anatomy, struct range function, bool with_calls,
                        struct ranges *out)
{
    OWNED(uses) struct uses uses = {0};
    uses_list(anatomy->code, function, &uses);
    vector_each(departure, &uses.departures) {
        if (!departure->target || (departure->flow == FLOW_CALL && !with_calls))
            continue;
        const struct range target = anatomy_function(anatomy, departure->target);
        if (target.end)
            vector_push(out, target);
    }
}

void anatomy_add_callees(const struct anatomy *anatomy, struct range function, struct ranges *out)
{
    add_targets(anatomy, function, true, out);
}

void anatomy_add_whole(const struct anatomy *anatomy, struct range function, struct ranges *out)
{
    vector_push(out, function);
    add_targets(anatomy, function, false, out);
}
