#include "runtime/python/greenlet.h"

#include "code/explorer.h"
#include "module/dynamic.h"
#include "runtime/anatomy.h"

#define MAX_STEPS 4096

struct stop {
    struct range range;
    enum end end;
};

struct greenlet {
    struct provider provider;
    struct module *module;
    struct VECTOR_OF(struct stop) stops; // Sorted and disjoint.
};

// Appends the instructions of a function that can run after one of them.
static void add_reachable(struct code *code, struct range function, uint64_t from,
                          struct ranges *out)
{
    OWNED(explorer)
    struct explorer explorer = {code_fetch, code, COVER_INSTRUCTIONS, .steps_left = MAX_STEPS};
    explorer_add(&explorer,
                 &(struct path){instruction_end(code_at(code, from)),
                                .machine = {.arch = code->arch, .tracking = TRACK_STACK}});
    while (explorer_next(&explorer)) {
        if (!explorer.instruction || !range_contains(function, explorer.path.address))
            continue;
        ranges_add(out, explorer.path.address, instruction_end(explorer.instruction));
        explorer_run(&explorer);
    }
}

// The register that an instruction adds to another, or REGISTER_NONE.
static uint8_t added_to(const struct instruction *instruction, uint8_t to)
{
    const struct operation *add = instruction ? instruction->operations : NULL;
    return add && instruction->operation_count && add->kind == OPERATION_ADD && add->to == to &&
                   add->from == to
               ? add->other
               : REGISTER_NONE;
}

// The switch moves the stack pointer and the frame pointer by one amount. 0 if the function has
// none.
static uint64_t find_switch(struct code *code, struct range function)
{
    for (const struct instruction *at = code_at(code, function.start);
         at && at->address < function.end; at = code_at(code, instruction_end(at))) {
        const uint8_t amount = added_to(at, code->arch->sp);
        if (amount != REGISTER_NONE &&
            added_to(code_at(code, instruction_end(at)), code->arch->calls.frame_pointer) == amount)
            return at->address;
    }
    return 0;
}

// A greenlet's function is called from one that never returns, unless that was inlined.
static void add_bottom(struct code *code, struct range function, const struct uses *uses,
                       struct ranges *out)
{
    vector_each(call, &uses->departures) {
        if (call->flow != FLOW_CALL || strcmp(call->symbol, "PyObject_Call") != 0)
            continue;
        if (!uses->returns)
            vector_push(out, function);
        ranges_add(out, call->site, instruction_end(code_at(code, call->site)));
        add_reachable(code, function, call->site, out);
    }
}

// Python's state follows the stack only by the time that the switch's caller returns.
static void find_stops(const struct anatomy *anatomy, struct ranges *bottoms,
                       struct ranges *switching)
{
    struct code *code = anatomy->code;
    OWNED(uses) struct uses all = {0};
    struct range switcher = {0};
    struct described_function function;
    for (struct range gap = {0}; gap.end != UINT64_MAX;) {
        if (!table_find(anatomy->table, gap.end, &function, &gap))
            continue;
        gap = function.range;
        OWNED(uses) struct uses uses = {0};
        uses_list(code, gap, &uses);
        add_bottom(code, gap, &uses, bottoms);
        vector_append(&all.departures, &uses.departures);
        const uint64_t moved = find_switch(code, gap);
        if (moved) {
            switcher = gap;
            add_reachable(code, switcher, moved, switching);
        }
    }
    vector_each(call, &all.departures) {
        if (switcher.start && call->target == switcher.start)
            add_reachable(code, anatomy_function(anatomy, call->site), call->site, switching);
    }
}

static void open_greenlet(struct provider *provider)
{
    struct greenlet *greenlet = (struct greenlet *)provider;
    OWNED(anatomy) struct anatomy anatomy = {0};
    OWNED(vector) struct ranges bottoms = {0};
    OWNED(vector) struct ranges switching = {0};
    provider->problem = anatomy_open(greenlet->module, &anatomy);
    if (provider->problem)
        return;
    find_stops(&anatomy, &bottoms, &switching);
    ranges_normalize(&bottoms);
    ranges_normalize(&switching);
    vector_each(range, &bottoms)
        vector_push(&greenlet->stops, (struct stop){*range, END_COMPLETE});
    vector_each(range, &switching) {
        if (!ranges_cover(&bottoms, range->start, 1) && !ranges_cover(&bottoms, range->end - 1, 1))
            vector_push(&greenlet->stops, (struct stop){*range, END_STACK_SWITCH});
    }
    vector_sort_by_key(&greenlet->stops);
    provider->count = greenlet->stops.count;
}

static const struct stop *stop_of(const struct provider *provider, uint64_t number)
{
    return &((const struct greenlet *)provider)->stops.items[number];
}

static uint64_t start_of_stop(struct provider *provider, uint64_t number)
{
    return stop_of(provider, number)->range.start;
}

static void read_stop(struct described_function *function)
{
    function->range = stop_of(function->provider, function->number)->range;
}

static void extend_over_stop(const struct described_function *function, uint64_t end,
                             struct rows *rows)
{
    const struct rule rule =
        rule_stop(stop_of(function->provider, function->number)->end, SOURCE_PYTHON);
    rows_extend(rows, end, &rule);
}

static void cleanup_greenlet(struct provider *provider)
{
    free(((struct greenlet *)provider)->stops.items);
}

struct provider *greenlet_provider(struct module *module)
{
    static const struct provider_ops ops = {start_of_stop, read_stop, extend_over_stop,
                                            .cleanup = cleanup_greenlet};
    if (!module_export(module, "PyInit__greenlet", &(struct range){0}))
        return NULL;
    struct greenlet *greenlet = NEW(struct greenlet);
    *greenlet = (struct greenlet){{&ops, .open = open_greenlet}, .module = module};
    return &greenlet->provider;
}
