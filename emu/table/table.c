#include "table/table.h"

#include "code/sigreturn.h"
#include "table/audit.h"
#include "table/corrections.h"
#include "table/infer.h"
#include "table/sframe.h"

// The providers that follow a runtime's own, in order. The machine code comes after them all.
static struct provider *(*const provider_kinds[])(struct module *module) = {
    eh_frame_provider,
    debug_frame_provider,
    sframe_provider,
};

struct table {
    struct module *module;
    struct provider *providers[1 + COUNT_OF(provider_kinds) + 1]; // Up to a NULL.
    struct corrections corrections;
    struct code *code; // For audits; made on first use.
    struct learned learned;
    struct inference *inference; // Made on first use.
    size_t other_owners;
};

struct table *table_without_cfi(struct module *module)
{
    struct table *table = NEW(struct table);
    table->module = module;
    table->corrections.table = table;
    return table;
}

struct table *table_of_provider(struct module *module, struct provider *provider)
{
    struct table *table = table_without_cfi(module);
    table->providers[0] = provider;
    table_trust_cfi(table);
    return table;
}

struct table *table_new(struct module *module, struct provider *first)
{
    struct table *table = table_without_cfi(module);
    struct provider **last = table->providers;
    *last = first;
    for (size_t i = 0; i < COUNT_OF(provider_kinds); i++) {
        last += *last != NULL;
        *last = provider_kinds[i](module);
    }
    return table;
}

struct table *table_share(struct table *table)
{
    table->other_owners++;
    return table;
}

void table_free(struct table *table)
{
    if (!table || table->other_owners-- > 0)
        return;
    for (struct provider **provider = table->providers; *provider; provider++) {
        if ((*provider)->ops->cleanup)
            (*provider)->ops->cleanup(*provider);
        error_free((*provider)->problem);
        free(*provider);
    }
    corrections_cleanup(&table->corrections);
    code_free(table->code);
    inference_free(table->inference);
    learned_cleanup(&table->learned);
    free(table);
}

void table_trust_cfi(struct table *table)
{
    table->corrections.are_off = true;
}

struct module *table_module(const struct table *table)
{
    return table->module;
}

static void open_provider(struct provider *provider)
{
    if (provider->open)
        TAKE(provider->open)(provider);
}

const struct error *table_problem(const struct table *table)
{
    for (struct provider *const *provider = table->providers; *provider; provider++)
        open_provider(*provider);
    return table_problem_so_far(table);
}

const struct error *table_problem_so_far(const struct table *table)
{
    for (struct provider *const *provider = table->providers; *provider; provider++) {
        if ((*provider)->problem)
            return (*provider)->problem;
    }
    return NULL;
}

// How many of the provider's functions start at or before the address.
static uint64_t rank_of(struct provider *provider, uint64_t address)
{
    open_provider(provider);
    uint64_t low = 0;
    for (uint64_t high = provider->count; low < high;) {
        const uint64_t middle = low + (high - low) / 2;
        if (provider->ops->start(provider, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// False if the function is empty. Compilers give a function with no code an FDE, at the address of
// the next function.
static bool read_function(struct provider *provider, uint64_t number,
                          struct described_function *out)
{
    // Zeroing the FDE too would take a string instruction, which is slow to start.
    memset(out, 0, offsetof(struct described_function, fde));
    out->provider = provider;
    out->number = number;
    out->fde.cie = NULL;
    provider->ops->read(out);
    return out->range.start != out->range.end;
}

bool table_find(const struct table *table, uint64_t address, struct described_function *function,
                struct range *gap)
{
    *gap = (struct range){0, UINT64_MAX};
    for (struct provider *const *provider = table->providers; *provider; provider++) {
        uint64_t number = rank_of(*provider, address);
        if (number < (*provider)->count)
            gap->end = smaller(gap->end, (*provider)->ops->start(*provider, number));
        for (bool is_empty = true; is_empty && number > 0;) {
            is_empty = !read_function(*provider, --number, function);
            if (range_contains(function->range, address))
                return true;
            gap->start = larger(gap->start, smaller(function->range.end, address));
        }
    }
    return false;
}

static bool find_described(void *context, uint64_t address, struct range *out)
{
    struct described_function function;
    const bool found = table_find(context, address, &function, out);
    if (found)
        *out = function.range;
    return found;
}

struct error *table_inference(struct table *table, struct inference **out)
{
    if (!table->inference)
        TRY(inference_new(table->module, &table->learned, find_described, table,
                          &table->inference));
    *out = table->inference;
    return NULL;
}

struct error *table_find_faults(struct table *table, const struct described_function *function,
                                struct cfi_faults *out, struct ranges *read)
{
    const struct range range = listing_range(function);
    if (elf_file_bytes(table->module->file, range.start, range.end - range.start).size == 0)
        return NULL;
    if (!table->code) {
        TRY(code_new(table->module, &table->code));
        table->code->find_described = find_described;
        table->code->context = table;
    }
    audit_function(table->code, function, out, read);
    code_forget(table->code);
    return NULL;
}

struct error *table_audit(struct table *table, const struct described_function *function,
                          const struct cfi_faults **out)
{
    return corrections_audit(&table->corrections, function, out);
}

// Where functions overlap, the later one holds from its start, as in a binary search.
static uint64_t clip_at_next(struct provider *provider, uint64_t number, uint64_t end)
{
    for (struct described_function next; ++number < provider->count;) {
        const uint64_t start = provider->ops->start(provider, number);
        if (start >= end || read_function(provider, number, &next))
            return smaller(start, end);
    }
    return end;
}

static struct error *extend_over_function(struct table *table,
                                          const struct described_function *function, uint64_t end,
                                          struct rows *rows)
{
    if (function->needs_code)
        learned_extend(&table->learned, end, rows);
    else if (corrections_apply_to(&table->corrections, table->module, function))
        return corrections_extend(&table->corrections, function, end, rows);
    else
        function->provider->ops->extend(function, end, rows);
    return NULL;
}

// Extends the rows to `end` from the first of a list of providers, and from the rest in its gaps.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than the list is long.
static struct error *extend(struct table *table, struct provider *const *providers, uint64_t end,
                            struct rows *rows)
{
    struct provider *provider = providers[0];
    if (!provider) {
        learned_extend(&table->learned, end, rows);
        return NULL;
    }
    struct described_function function;
    uint64_t number = rank_of(provider, rows->cursor);
    while (number > 0 && !read_function(provider, --number, &function)) {
    }
    for (; number < provider->count && rows->cursor < end; number++) {
        if (!read_function(provider, number, &function))
            continue;
        if (rows->cursor < function.range.start)
            TRY(extend(table, providers + 1, smaller(function.range.start, end), rows));
        const uint64_t stop = clip_at_next(provider, number, smaller(function.range.end, end));
        if (rows->cursor < stop)
            TRY(extend_over_function(table, &function, stop, rows));
    }
    return rows->cursor < end ? extend(table, providers + 1, end, rows) : NULL;
}

static struct error *check_libraries(const struct table *table)
{
    const struct error *problem = table_problem_so_far(table);
    return problem && problem->code == ELIBACC ? error_coded(ELIBACC, "%s", problem->message)
                                               : NULL;
}

struct error *table_build(struct table *table, struct range range, struct rows *rows)
{
    const uint64_t start = align_down(range.start, PAGE_SPAN);
    rows->cursor = rows->pages.count ? larger(start, rows->cursor) : start;
    TRY(extend(table, table->providers, align_up(range.end, PAGE_SPAN), rows));
    return check_libraries(table);
}

struct error *table_build_parts(struct table *table, uint64_t page_start,
                                const struct ranges *parts, struct rows *rows)
{
    rows->cursor = page_start;
    vector_each(part, parts) {
        rows_extend(rows, part->start, NULL);
        TRY(extend(table, table->providers, part->end, rows));
    }
    rows_extend(rows, page_start + PAGE_SPAN, NULL);
    return check_libraries(table);
}

struct error *table_build_all(struct table *table, struct rows *rows)
{
    OWNED(vector) struct ranges code = {0};
    module_code_ranges(table->module, &code);
    vector_each(range, &code)
        TRY(table_build(table, *range, rows));
    return NULL;
}

// Why an address has no rule, as far as can be told.
static struct rule rule_for_gap(const struct table *table, uint64_t address)
{
    for (struct provider *const *provider = table->providers; *provider; provider++) {
        if ((*provider)->loss.kind != RULE_GAP)
            return (*provider)->loss;
    }
    const bool is_absent = elf_file_bytes(table->module->file, address, 1).size == 0;
    return rule_stop(is_absent ? END_MISSING_DATA : END_NO_RULE, SOURCE_NONE);
}

static bool may_follow_call(const struct elf_file *file, uint64_t address)
{
    struct reader code = elf_file_bytes(file, address - sizeof(uint64_t), sizeof(uint64_t));
    return code.size > 0 && file->arch->call_at_end_of(read_u64(&code)) != CALL_NONE;
}

// The unwinder looks past every call that ends a function, and mostly finds the nops that align the
// next. Saying so here spares ordinary cores the loading of a decoder. Nops that follow anything
// but a call may be run.
static bool is_alignment(const struct table *table, struct range gap)
{
    const struct elf_file *file = table->module->file;
    struct reader bytes;
    if (gap.end % 8 != 0 || gap.end - gap.start >= 16 ||
        failed(elf_file_view(file, gap.start, gap.end - gap.start, &bytes)) ||
        !may_follow_call(file, gap.start))
        return false;
    for (const char *const *start = file->arch->padding_starts; *start; start++) {
        if (strlen(*start) <= bytes.size && memcmp(bytes.bytes, *start, strlen(*start)) == 0)
            return true;
    }
    return false;
}

static bool offer_gap(struct table *table, struct range gap)
{
    struct rule rule;
    for (struct provider **provider = table->providers; *provider; provider++) {
        if ((*provider)->ops->claim_gap && (*provider)->ops->claim_gap(*provider, gap, &rule)) {
            learned_add(&table->learned, gap, &rule);
            return true;
        }
    }
    return false;
}

// While the kernel runs rt_sigreturn, the program counter is just past the trampoline.
static void learn_past_trampoline(struct table *table, uint64_t address)
{
    const struct rule rule = rule_in_sigreturn(table->module->file->arch);
    struct range trampoline;
    if (sigreturn_find_in_module(table->module, address - 1, &trampoline))
        learned_add(&table->learned, (struct range){address, address + 1}, &rule);
}

struct error *table_examine(struct table *table, uint64_t address)
{
    struct described_function function;
    struct range gap;
    const bool is_listed = table_find(table, address, &function, &gap);
    if ((is_listed && !function.needs_code) || learned_find(&table->learned, address) ||
        (!is_listed && offer_gap(table, gap)) ||
        infer_trampoline(table->module, &table->learned, address))
        return NULL;
    struct inference *inference = NULL;
    if (is_listed) {
        TRY(table_inference(table, &inference));
        function.provider->ops->learn(&function, inference->code, &table->learned);
    } else if (!is_alignment(table, gap)) {
        TRY(table_inference(table, &inference));
        infer_range(inference, (struct range){address, address + 1});
    }
    learn_past_trampoline(table, address);
    const struct rule none = rule_for_gap(table, address);
    learned_add(&table->learned, (struct range){address, address + 1}, &none);
    return NULL;
}

struct error *table_rule_at(struct table *table, uint64_t address, struct rule *out)
{
    struct described_function function;
    if (table_find(table, address, &function, &(struct range){0}))
        TRY(table_audit(table, &function, &(const struct cfi_faults *){0}));
    TRY(table_examine(table, address));
    OWNED(rule_set) struct rule_set *rules = rule_set_new();
    OWNED(rows) struct rows rows = {.rules = rules};
    struct span span = {0};
    TRY(table_build(table, (struct range){address, address + 1}, &rows));
    rows_find(&rows, address, &span);
    *out = rules->rules.items[span.rule];
    return NULL;
}

void table_list_needing_code(const struct table *table, struct ranges *out)
{
    struct described_function function;
    for (struct provider *const *provider = table->providers; *provider; provider++) {
        for (uint64_t i = 0; (*provider)->ops->learn && i < (*provider)->count; i++) {
            if (read_function(*provider, i, &function) && function.needs_code)
                vector_push(out, function.range);
        }
    }
}

struct error *table_examine_listed(struct table *table)
{
    OWNED(vector) struct ranges functions = {0};
    table_list_needing_code(table, &functions);
    vector_each(function, &functions)
        TRY(table_examine(table, function->start));
    return NULL;
}

// Examines every gap in the pages that a range touches.
static struct error *examine_pages(struct table *table, struct range range)
{
    struct inference *inference = NULL;
    OWNED(rule_set) struct rule_set *rules = rule_set_new();
    OWNED(rows) struct rows rows = {.rules = rules};
    TRY(table_build(table, range, &rows));
    TRY(table_inference(table, &inference));
    struct span_iterator iterator = {0};
    for (struct span span; rows_next_span(&rows, &iterator, &span);) {
        struct described_function function;
        struct range gap;
        if (span.rule == 0 && !table_find(table, span.range.start, &function, &gap) &&
            !offer_gap(table, gap) && !is_alignment(table, gap))
            infer_range(inference, span.range);
    }
    return NULL;
}

struct error *table_examine_all(struct table *table)
{
    OWNED(vector) struct ranges code = {0};
    TRY(table_examine_listed(table));
    module_code_ranges(table->module, &code);
    vector_each(range, &code)
        TRY(examine_pages(table, *range));
    return NULL;
}
