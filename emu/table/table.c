#include "table/table.h"

#include "code/sigreturn.h"
#include "table/cfi_index.h"
#include "table/cfi_program.h"
#include "table/go_assembly.h"
#include "table/go_rules.h"
#include "table/infer.h"
#include "table/v8.h"

#define MAX_LAYERS 3

struct table {
    struct module *module;
    const struct gopclntab *go; // May be NULL.
    struct cfi_index *layers[MAX_LAYERS];
    size_t layer_count;
    struct learned learned;
    struct inference *inference; // Made on first use.
};

struct module *table_debug_file(struct module *module)
{
    struct module *debug_file = debug_frame_section(module) ? NULL : module_debug_file(module);
    return debug_file && debug_frame_section(debug_file) ? debug_file : NULL;
}

static void add_layer(struct table *table, struct cfi_index *index)
{
    if (index)
        table->layers[table->layer_count++] = index;
}

struct table *table_without_cfi(struct module *module)
{
    struct table *table = NEW(struct table);
    table->module = module;
    return table;
}

struct table *table_new(struct module *module)
{
    struct table *table = table_without_cfi(module);
    table->go = module_gopclntab(module);
    add_layer(table, cfi_index_eh_frame(module));
    add_layer(table, cfi_index_debug_frame(module));
    if (table_debug_file(module))
        add_layer(table, cfi_index_debug_frame(module->debug_file));
    return table;
}

void table_free(struct table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->layer_count; i++)
        cfi_index_free(table->layers[i]);
    inference_free(table->inference);
    learned_cleanup(&table->learned);
    free(table);
}

const char *table_problem(const struct table *table)
{
    for (size_t i = 0; i < table->layer_count; i++) {
        if (table->layers[i]->problem)
            return table->layers[i]->problem->message;
    }
    return NULL;
}

static struct rule rule_for_loss(enum cfi_record loss, enum rule_source source)
{
    return loss == CFI_ABSENT ? rule_stop(END_MISSING_DATA, source)
                              : rule_unsupported(REASON_DAMAGED, source);
}

// One entry of an index. If its FDE cannot be read, it covers all up to the next.
struct function {
    enum cfi_record kind;
    struct fde fde;
};

static void read_function(struct cfi_index *index, struct cfi_entry entry, struct function *out)
{
    uint64_t next = 0;
    out->kind = cfi_read_record(&index->section, entry.position, &out->fde, &next);
    if (out->kind != CFI_FDE || out->fde.range.start != entry.start)
        *out = (struct function){out->kind == CFI_ABSENT ? CFI_ABSENT : CFI_DAMAGED,
                                 {.range = {entry.start, UINT64_MAX}}};
}

static struct range range_of(struct cfi_index *index, uint64_t number)
{
    struct function function;
    read_function(index, cfi_index_entry(index, number), &function);
    return function.fde.range;
}

// Compilers give functions with no code an FDE, at the address of the next function.
static bool is_empty(struct cfi_index *index, uint64_t number)
{
    const struct range range = range_of(index, number);
    return range.start == range.end;
}

// Where FDEs overlap, the later one holds from its start, as in a binary search.
static uint64_t clip_at_next(struct cfi_index *index, uint64_t number, uint64_t end)
{
    while (++number < index->count) {
        const uint64_t start = cfi_index_entry(index, number).start;
        if (start >= end || !is_empty(index, number))
            return smaller(start, end);
    }
    return end;
}

static bool is_lossy_trampoline(struct table *table, const struct fde *fde)
{
    const struct arch *arch = table->module->file->arch;
    struct range code;
    return fde->cie->is_signal_frame && arch->distrusts_trampoline_cfi &&
           sigreturn_find_in_module(table->module, fde->range.end - 1, &code);
}

// A trampoline's FDE should start a little early, to cover its return address less 1.
static bool is_unpadded_trampoline(struct table *table, const struct fde *fde)
{
    struct range code;
    return fde->cie->is_signal_frame &&
           sigreturn_find_in_module(table->module, fde->range.start, &code) &&
           code.start == fde->range.start;
}

// Finds the FDE that covers an address, and the stretch around it that none does.
static bool locate(const struct table *table, uint64_t address, struct range *function,
                   struct range *gap)
{
    *gap = (struct range){0, UINT64_MAX};
    for (size_t layer = 0; layer < table->layer_count; layer++) {
        struct cfi_index *index = table->layers[layer];
        uint64_t number = cfi_index_rank(index, address);
        if (number < index->count)
            gap->end = smaller(gap->end, cfi_index_entry(index, number).start);
        while (number > 0 && is_empty(index, number - 1))
            number--;
        if (number == 0)
            continue;
        *function = range_of(index, number - 1);
        if (range_contains(*function, address))
            return true;
        gap->start = larger(gap->start, smaller(function->end, address));
    }
    return false;
}

static bool find_go_function(const struct table *table, uint64_t address, struct go_function *out)
{
    return table->go && gopclntab_function_at(table->go, address, out);
}

static bool find_described(void *context, uint64_t address, struct range *out)
{
    struct go_function go_function;
    if (find_go_function(context, address, &go_function)) {
        *out = go_function.range;
        return true;
    }
    struct range function;
    struct range gap;
    const bool found = locate(context, address, &function, &gap);
    if (found)
        *out = function;
    return found;
}

bool table_describes(struct table *table, uint64_t address, struct range *gap)
{
    struct go_function go_function;
    if (find_go_function(table, address, &go_function)) {
        *gap = go_function.range;
        return !go_needs_code(table->module, &go_function);
    }
    struct range function;
    if (locate(table, address, &function, gap))
        return true;
    const uint64_t rank = table->go ? gopclntab_rank(table->go, address) : 0;
    if (rank > 0)
        gap->start = larger(gap->start, gopclntab_function(table->go, rank - 1).range.end);
    if (table->go && rank < table->go->count)
        gap->end = smaller(gap->end, gopclntab_function(table->go, rank).range.start);
    return false;
}

struct error *table_inference(struct table *table, struct inference **out)
{
    if (!table->inference)
        TRY(inference_new(table->module, &table->learned, find_described, table,
                          &table->inference));
    *out = table->inference;
    return NULL;
}

static bool cfi_says_bottom(const struct cfi_index *index, const struct fde *fde, uint64_t address)
{
    OWNED(rule_set) struct rule_set *rules = rule_set_new();
    OWNED(rows) struct rows rows = {.rules = rules, .cursor = align_down(address, PAGE_SPAN)};
    if (address >= fde->range.end)
        return false;
    rows_extend(&rows, address, NULL);
    cfi_run(&index->section, fde, address + 1, &rows);
    return rules->rules.items[row_rule(*vector_last(&rows.packed))].end == END_COMPLETE;
}

// An entry stub has no caller, whatever its FDE says. Most FDEs say so only after a first
// instruction that is a landing pad, which takes no decoder to put right; a few never do.
static void extend_over_entry(struct table *table, const struct cfi_index *index,
                              const struct fde *fde, uint64_t end, struct rows *rows)
{
    const uint64_t entry = table->module->file->header.e_entry;
    if (fde->range.start != entry || cfi_says_bottom(index, fde, entry))
        return;
    const struct rule bottom = rule_stop(END_COMPLETE, SOURCE_CODE);
    struct inference *inference = NULL;
    if (cfi_says_bottom(index, fde, entry + LANDING_PAD_SIZE))
        rows_extend(rows, smaller(end, entry + LANDING_PAD_SIZE), &bottom);
    else if (module_starts_processes(table->module) &&
             !failed(table_inference(table, &inference)) && inference->stub.is_recognised &&
             inference->stub.bottom.items[0].start == entry)
        rows_extend(rows, smaller(end, inference->stub.bottom.items[0].end), &bottom);
}

static void extend_from_function(struct table *table, const struct cfi_index *index,
                                 const struct function *function, uint64_t end, struct rows *rows)
{
    if (function->kind != CFI_FDE) {
        const struct rule lost = rule_for_loss(function->kind, index->section.kind);
        rows_extend(rows, end, &lost);
    } else if (is_unpadded_trampoline(table, &function->fde)) {
        const struct rule trampoline = rule_from_start_of_sigreturn(table->module->file->arch);
        rows_extend(rows, end, &trampoline);
    } else if (is_lossy_trampoline(table, &function->fde)) {
        const struct rule trampoline = rule_in_sigreturn(table->module->file->arch);
        rows_extend(rows, end, &trampoline);
    } else {
        extend_over_entry(table, index, &function->fde, end, rows);
        if (rows->cursor < end)
            cfi_run(&index->section, &function->fde, end, rows);
    }
}

// Extends the rows to `end` from one layer, and from those below it wherever that has a gap.
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_LAYERS deep.
static void extend_from_layer(struct table *table, size_t layer, uint64_t end, struct rows *rows)
{
    if (rows->cursor >= end)
        return;
    if (layer == table->layer_count) {
        learned_extend(&table->learned, end, rows);
        return;
    }

    struct cfi_index *index = table->layers[layer];
    uint64_t number = cfi_index_rank(index, rows->cursor);
    while (number > 0 && is_empty(index, --number)) {
    }
    for (; number < index->count; number++) {
        const struct cfi_entry entry = cfi_index_entry(index, number);
        if (entry.start >= end)
            break;
        struct function function;
        read_function(index, entry, &function);
        if (function.fde.range.start == function.fde.range.end)
            continue;
        extend_from_layer(table, layer + 1, entry.start, rows);
        const uint64_t function_end =
            clip_at_next(index, number, smaller(function.fde.range.end, end));
        if (rows->cursor < function_end)
            extend_from_function(table, index, &function, function_end, rows);
    }
    extend_from_layer(table, layer + 1, end, rows);
}

// Go's own .debug_frame is made from the same frame sizes, and knows none of their exceptions.
static void extend_from_go(struct table *table, uint64_t end, struct rows *rows)
{
    uint64_t number = larger(gopclntab_rank(table->go, rows->cursor), 1) - 1;
    for (; number < table->go->count && rows->cursor < end; number++) {
        const struct go_function function = gopclntab_function(table->go, number);
        extend_from_layer(table, 0, smaller(function.range.start, end), rows);
        if (rows->cursor >= smaller(function.range.end, end))
            continue;
        if (go_needs_code(table->module, &function))
            learned_extend(&table->learned, smaller(function.range.end, end), rows);
        else
            go_extend(table->module, &function, end, rows);
    }
}

void table_build(struct table *table, struct range range, struct rows *rows)
{
    const uint64_t start = align_down(range.start, PAGE_SPAN);
    rows->cursor = rows->pages.count ? larger(start, rows->cursor) : start;
    if (table->go)
        extend_from_go(table, align_up(range.end, PAGE_SPAN), rows);
    extend_from_layer(table, 0, align_up(range.end, PAGE_SPAN), rows);
}

void table_build_all(struct table *table, struct rows *rows)
{
    OWNED(vector) struct ranges code = {0};
    module_code_ranges(table->module, &code);
    vector_each(range, &code)
        table_build(table, *range, rows);
}

// Why an address has no rule, as far as can be told.
static struct rule rule_for_gap(const struct table *table, uint64_t address)
{
    for (size_t i = 0; i < table->layer_count; i++) {
        const struct cfi_index *index = table->layers[i];
        if (index->loss != CFI_FDE)
            return rule_for_loss(index->loss, index->section.kind);
    }
    struct reader byte;
    const bool is_absent = failed(elf_file_view(table->module->file, address, 1, &byte));
    return rule_stop(is_absent ? END_MISSING_DATA : END_NO_RULE, SOURCE_NONE);
}

// The unwinder looks past every call that ends a function, and mostly finds the nops that align the
// next. Saying so here spares ordinary cores the loading of a decoder.
static bool is_alignment(const struct table *table, uint64_t address, struct range gap)
{
    // How x86-64's nops and int3 begin, and arm64's nop. `syscall` begins like one of them.
    static const uint8_t nop_starts[] = {0x90, 0x66, 0x0f, 0xcc, 0x1f};
    const uint8_t syscall_second_byte = 0x05;
    struct reader bytes;
    return address == gap.start && gap.end % 8 == 0 && gap.end - gap.start < 16 &&
           !failed(elf_file_view(table->module->file, address, gap.end - address, &bytes)) &&
           memchr(nop_starts, read_u8(&bytes), sizeof nop_starts) &&
           read_u8(&bytes) != syscall_second_byte;
}

// They do not keep to the C ABI, which inference counts on.
static bool learn_builtins(struct table *table, struct range gap)
{
    if (gap.end - gap.start < SMALLEST_V8_BUILTINS || gap.end - gap.start > LARGEST_V8_BUILTINS ||
        !module_is_v8(table->module))
        return false;
    const struct rule generated = rule_generated();
    learned_add(&table->learned, gap, &generated);
    return true;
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
    struct range gap;
    if (table_describes(table, address, &gap) || learned_find(&table->learned, address) ||
        learn_builtins(table, gap) || infer_trampoline(table->module, &table->learned, address))
        return NULL;
    struct inference *inference = NULL;
    struct go_function function;
    if (find_go_function(table, address, &function)) {
        TRY(table_inference(table, &inference));
        go_learn(inference->code, &function, &table->learned);
    } else if (!is_alignment(table, address, gap)) {
        TRY(table_inference(table, &inference));
        infer_at(inference, address, gap);
    }
    learn_past_trampoline(table, address);
    const struct rule none = rule_for_gap(table, address);
    learned_add(&table->learned, (struct range){address, address + 1}, &none);
    return NULL;
}

struct error *table_examine_go(struct table *table)
{
    for (uint64_t i = 0; table->go && i < table->go->count; i++) {
        const struct go_function function = gopclntab_function(table->go, i);
        if (function.range.start < function.range.end && go_needs_code(table->module, &function))
            TRY(table_examine(table, function.range.start));
    }
    return NULL;
}

struct error *table_examine_all(struct table *table)
{
    struct inference *inference = NULL;
    OWNED(rule_set) struct rule_set *rules = rule_set_new();
    OWNED(rows) struct rows rows = {.rules = rules};
    TRY(table_examine_go(table));
    table_build_all(table, &rows);
    TRY(table_inference(table, &inference));
    struct span_iterator iterator = {0};
    for (struct span span; rows_next_span(&rows, &iterator, &span);) {
        if (span.rule == 0 && !learn_builtins(table, span.range))
            infer_gap(inference, span.range);
    }
    return NULL;
}
