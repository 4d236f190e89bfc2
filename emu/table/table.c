#include "table/table.h"

#include "code/sigreturn.h"
#include "table/cfi_index.h"
#include "table/cfi_program.h"

#define MAX_LAYERS 3

struct learned {
    struct range range;
    struct rule rule;
};

struct table {
    struct module *module;
    struct cfi_index *layers[MAX_LAYERS];
    size_t layer_count;
    struct VECTOR_OF(struct learned) learned; // Sorted and disjoint.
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

struct table *table_new(struct module *module)
{
    struct table *table = NEW(struct table);
    table->module = module;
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
    free(table->learned.items);
    free(table);
}

static bool read_code(void *context, uint64_t address, void *out, size_t size)
{
    const struct module *module = context;
    struct reader code;
    if (failed(elf_file_view(module->file, address, size, &code)))
        return false;
    memcpy(out, code.bytes, size);
    return true;
}

static struct rule rule_for_loss(enum cfi_record loss, enum rule_source source)
{
    return loss == CFI_ABSENT ? rule_stop(END_MISSING_DATA, source)
                              : rule_unsupported(REASON_DAMAGED, source);
}

static void extend_from_learned(const struct table *table, uint64_t end, struct rows *rows)
{
    const size_t rank = vector_rank(&table->learned, rows->cursor);
    for (size_t i = rank ? rank - 1 : 0; i < table->learned.count && rows->cursor < end; i++) {
        const struct learned *learned = &table->learned.items[i];
        rows_extend(rows, smaller(learned->range.start, end), NULL);
        rows_extend(rows, smaller(learned->range.end, end), &learned->rule);
    }
    rows_extend(rows, end, NULL);
}

// One entry of an index. If its FDE cannot be read, it covers all up to the next.
struct function {
    enum cfi_record kind;
    struct fde fde;
};

static struct function read_function(struct cfi_index *index, struct cfi_entry entry)
{
    struct function function;
    uint64_t next = 0;
    function.kind = cfi_read_record(&index->section, entry.position, &function.fde, &next);
    if (function.kind != CFI_FDE || function.fde.range.start != entry.start)
        function = (struct function){function.kind == CFI_ABSENT ? CFI_ABSENT : CFI_DAMAGED,
                                     {.range = {entry.start, UINT64_MAX}}};
    return function;
}

// Compilers give functions with no code an FDE, at the address of the next function.
static bool is_empty(struct cfi_index *index, uint64_t number)
{
    const struct range range = read_function(index, cfi_index_entry(index, number)).fde.range;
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
           sigreturn_find(arch, read_code, table->module, fde->range.end - 1, &code);
}

// A trampoline's FDE should start a little early, to cover its return address less 1.
static bool is_unpadded_trampoline(struct table *table, const struct fde *fde)
{
    struct range code;
    return fde->cie->is_signal_frame &&
           sigreturn_find(table->module->file->arch, read_code, table->module, fde->range.start,
                          &code) &&
           code.start == fde->range.start;
}

static struct rule rule_from_start_of_sigreturn(const struct arch *arch)
{
    struct rule rule = rule_in_sigreturn(arch);
    rule.flags |= RULE_RETURNED_TO;
    return rule;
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
        extend_from_learned(table, end, rows);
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
        const struct function function = read_function(index, entry);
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

void table_build(struct table *table, struct range range, struct rows *rows)
{
    const uint64_t start = align_down(range.start, PAGE_SPAN);
    rows->cursor = rows->pages.count ? larger(start, rows->cursor) : start;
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
    uint8_t byte;
    return rule_stop(read_code(table->module, address, &byte, 1) ? END_NO_RULE : END_MISSING_DATA,
                     SOURCE_NONE);
}

struct range table_examine(struct table *table, uint64_t address)
{
    const struct arch *arch = table->module->file->arch;
    struct learned learned = {{address, address + 1}, rule_for_gap(table, address)};
    if (sigreturn_find(arch, read_code, table->module, address, &learned.range))
        learned.rule = rule_from_start_of_sigreturn(arch);
    vector_push(&table->learned, learned);
    vector_sort_by_key(&table->learned);
    return learned.range;
}
